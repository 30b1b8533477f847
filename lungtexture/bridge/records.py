"""What the modules remember about a CT. It lives in hidden nodes, and is saved and closed with the scene."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import slicer

from lungtexture.bridge import nodes
from lungtexture.bridge.nodes import Node
from lungtexture.errors import InputError
from lungtexture.notes import Note

FORMAT_VERSION = 2
SOURCE = "source"
"""Starts the roles of nodes that a record only read."""

_CLASS = "vtkMRMLScriptedModuleNode"
_KIND = "LungTexture.Record"


class Record:
    """Plain values, and links to other nodes. Slicer keeps the links right when scenes are merged."""

    KIND: ClassVar[str]
    _KINDS: ClassVar[dict[str, type[Record]]] = {}

    def __init_subclass__(cls) -> None:
        if "KIND" in vars(cls):
            Record._KINDS[cls.KIND] = cls

    def __init__(self, node: Node) -> None:
        self.node = node
        if node.GetParameter("version") == "1":
            self._migrate_from_1()
        if node.GetParameter("version") != str(FORMAT_VERSION):
            raise InputError("This scene was saved by a newer LungTexture. Update the extension to work with it.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and other.node is self.node

    def __hash__(self) -> int:
        return hash(self.node)

    @classmethod
    def create(cls, ct: Node) -> Self:
        node = slicer.mrmlScene.AddNewNodeByClass(_CLASS, f"LungTexture {cls.KIND}")
        node.SetAttribute(_KIND, cls.KIND)
        node.SetParameter("version", str(FORMAT_VERSION))
        record = cls(node)
        record.link("ct", ct)
        return record

    @classmethod
    def all(cls) -> list[Self]:
        """Those of this class and its subclasses whose CT is in the scene."""
        kinds = [(Record._KINDS.get(node.GetAttribute(_KIND), Record), node) for node in _record_nodes()]
        records = [kind(node) for kind, node in kinds if issubclass(kind, cls)]
        return [record for record in records if record.ct]

    @classmethod
    def of(cls, ct: Node) -> list[Self]:
        return [record for record in cls.all() if record.ct is ct]

    @classmethod
    def first(cls, ct: Node) -> Self | None:
        return next(iter(cls.of(ct)), None)

    @classmethod
    def ensure(cls, ct: Node) -> Self:
        return cls.first(ct) or cls.create(ct)

    @property
    def warnings(self) -> list[Note]:
        return [Note(*fields) for fields in self.get("notes", [])]

    def set_warnings(self, notes: Iterable[Note]) -> None:
        self.set(notes=[note.fields() for note in notes])

    @property
    def ct(self) -> Node:
        return self.linked("ct")

    def linked(self, role: str) -> Node:
        """`None` if there is no such node, or no longer."""
        return self.node.GetNodeReference(role)

    def link(self, role: str, node: Node) -> None:
        self.node.SetNodeReferenceID(role, node.GetID() if node else None)

    def linked_nodes(self, *, sources: bool = False) -> list[Node]:
        """The CT and the nodes that this record looks after. With `sources`, also those that it only read."""
        roles = map(self.node.GetNthNodeReferenceRole, range(self.node.GetNumberOfNodeReferenceRoles()))
        return [self.linked(role) for role in roles if self.linked(role) and (sources or not role.startswith(SOURCE))]

    def get(self, name: str, default: Any = None) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def set(self, **values: Any) -> None:
        with slicer.util.NodeModify(self.node):
            for name, value in values.items():
                self.node.SetParameter(name, json.dumps(value))

    def _migrate_from_1(self) -> None:
        """Version 1 kept warnings as plain text, and hid the work on other scans with the user's own switch."""
        self.set_warnings(Note("stored", text) for text in self.get("warnings", []))
        self.node.UnsetParameter("warnings")
        for node in self.linked_nodes():
            if node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLMarkupsNode"):
                node.SetDisplayVisibility(True)
        self.node.SetParameter("version", "2")


def has_records(ct: Node) -> bool:
    return any(node.GetNodeReference("ct") is ct for node in _record_nodes())


def remove_with_records(ct: Node) -> None:
    """Remove a CT, and the nodes of its records that no other CT's records have."""
    records = Record.all()
    own = [node for record in records if record.ct is ct for node in (*record.linked_nodes(), record.node)]
    shared = [node for record in records if record.ct is not ct for node in record.linked_nodes()]
    for node in dict.fromkeys([*own, ct]):
        if node not in shared:
            nodes.remove(node)


def remove_orphans() -> None:
    """Forget deleted CTs. Their records hold pictures of the patient, which must not linger in a saved scene."""
    for node in _record_nodes():
        if not node.GetNodeReference("ct"):
            slicer.mrmlScene.RemoveNode(node)


def _record_nodes() -> list[Node]:
    return [node for node in slicer.util.getNodesByClass(_CLASS) if node.GetAttribute(_KIND)]
