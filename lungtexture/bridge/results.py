"""Results in the scene, and whether they are out of date."""

from __future__ import annotations

from collections.abc import Mapping

import slicer

from lungtexture.bridge import nodes
from lungtexture.bridge.lesions import LesionRecord, same_points
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.records import SOURCE, Record
from lungtexture.bridge.segments import SceneSegment
from lungtexture.worker.lesions import Points

OUT_OF_DATE = " (out of date)"


class Results(Record):
    """A table that was computed from a CT, its segments and their lines, and knows when any of them has changed."""

    @property
    def table(self) -> Node:
        return self.linked("table")

    def own_table(self, name: str) -> Node:
        """The table node, made if need be and named after the CT."""
        if not self.table:
            self.link("table", slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", f"{self.ct.GetName()} {name}"))
        self.mark_table()
        return self.table

    def mark_table(self) -> None:
        """Say in the table's name whether it is out of date."""
        if self.table:
            name = self.table.GetName().removesuffix(OUT_OF_DATE)
            self.table.SetName(name + OUT_OF_DATE if self.changes() else name)

    def role_of(self, node: Node) -> str:
        """A lasting name for any other node. Its ID would not do: IDs change when scenes are merged."""
        sources = self.get("sources", [])
        role = next((role for role in sources if self.linked(role) is node), f"{SOURCE}{len(sources)}")
        if role not in sources:
            self.link(role, node)
            self.set(sources=[*sources, role])
        return role

    def set_segments(self, name: str, fingerprints: Mapping[SceneSegment, str]) -> None:
        """Remember segments, each with the fingerprint that it had when it was read."""
        self.set(**{name: [[self.role_of(each.node), each.id, each.name, seen] for each, seen in fingerprints.items()]})

    def segments(self, name: str) -> list[SceneSegment]:
        """Those of `set_segments` that still exist."""
        stored = [SceneSegment(self.linked(role), segment_id) for role, segment_id, *_ in self.get(name, [])]
        return [segment for segment in stored if segment.exists]

    def set_volumes(self, fingerprints: Mapping[Node, str]) -> None:
        """Remember the CT and any filtered images, each with the fingerprint that it had when it was read."""
        self.set(volumes=[[self.role_of(node), node.GetName(), seen] for node, seen in fingerprints.items()])

    def set_lines(self, ends: Mapping[SceneSegment, Points]) -> None:
        """Remember the RECIST lines with which lesions were measured."""
        self.set(lines=[[self.role_of(each.node), each.id, seen] for each, seen in ends.items()])

    def changes(self) -> list[str]:
        """The names of all that would give other results now. Empty while they are up to date."""
        if not self.get("lesions"):
            return []
        seen = {
            SceneSegment(self.linked(role), segment_id): (label, fingerprint)
            for name in ("lesions", "lung", "others")
            for role, segment_id, label, fingerprint in self.get(name)
        }
        volumes = [label for role, label, then in self.get("volumes") if nodes.fingerprint(self.linked(role)) != then]
        edited = [
            label
            for segment, (label, then) in seen.items()
            if segment.fingerprint(self.ct) != then or segment.name != label
        ]
        added = [
            lesion.name for lesion in LesionRecord.of(self.ct) if lesion.segment.exists and lesion.segment not in seen
        ]
        return list(dict.fromkeys([*volumes, *edited, *added, *self._moved_lines()]))

    def _moved_lines(self) -> list[str]:
        measured = [
            (LesionRecord.owning(SceneSegment(self.linked(role), each)), ends) for role, each, ends in self.get("lines")
        ]
        return [lesion.name for lesion, ends in measured if lesion and not same_points(lesion.ends, ends)]
