"""What the three logic classes have in common."""

from __future__ import annotations

from typing import Any

import numpy as np
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from lungtexture.bridge import engine, installer, layers, nodes, scans, segments, views
from lungtexture.bridge.lesions import LINE_CLASS
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.records import Record, remove_with_records
from lungtexture.bridge.segments import SceneSegment
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.bridge.targets import read_mask
from lungtexture.image import Volume
from lungtexture.palette import LINE, colour_of
from lungtexture.worker import demo
from lungtexture.worker.scans import CheckedScan, FilePath, read


class Logic(ScriptedLoadableModuleLogic):
    """Methods take and return scene nodes, block until they are done, and raise `InputError` on bad input.

    A method that fails leaves the scene as it was.
    """

    def is_installed(self) -> bool:
        return installer.is_installed()

    @blocking
    def install(self, wheels: FilePath | None = None) -> Steps[None]:
        """Install the engine's packages into a private folder: from pip's index, or from a folder of wheels."""
        yield from engine.install(wheels)

    @blocking
    def load_ct(self, path: FilePath, series: str | None = None, name: str | None = None) -> Steps[Node]:
        """Read a CT as the command line does: a DICOM folder or zip, NRRD, NIfTI or MetaImage. `name` is the case's."""
        scan = yield from engine.interactive.call("Reading the CT", read, path, series)
        ct = add_ct(scan, name or "CT")
        if name and not scan.info.patient_id:
            scans.name_case(ct, name)
        return ct

    @blocking
    def regrid(self, ct: Node) -> Steps[Node]:
        """The CT to measure in place of one from the DICOM module whose slices are tilted or unevenly spaced.

        Its files are read again into a new node, as the command line reads them. Any other CT is returned as it is.
        """
        nodes.require(ct, "vtkMRMLScalarVolumeNode", "CT")
        file = nodes.has_irregular_slices(ct) and scans.dicom_file(ct)
        if not file:
            return ct
        if not ct.GetNodeReference(layers.REGRIDDED):
            scan = yield from engine.interactive.call("Regridding the slices", read, file)
            nodes.require(ct, "vtkMRMLScalarVolumeNode", "CT")
            copy = add_ct(scan, f"{ct.GetName()} regridded")
            copy.SetAttribute(scans.INSTANCES, ct.GetAttribute(scans.INSTANCES))
            placed = ct.GetParentTransformNode() if nodes.is_under_slice_transform(ct) else ct
            copy.SetAndObserveTransformNodeID(placed.GetTransformNodeID())
            ct.SetNodeReferenceID(layers.REGRIDDED, copy.GetID())
        return ct.GetNodeReference(layers.REGRIDDED)

    @blocking
    def load_demo(self) -> Steps[tuple[Node, Node]]:
        """A synthetic chest, and the RECIST line of its lesion."""
        chest, recist = yield from engine.interactive.call("Making the synthetic chest", demo.chest)
        ct = add_ct(chest, "Synthetic chest")
        line = _belonging_to(ct, nodes.add_markups(LINE_CLASS, "Synthetic RECIST line", ct, LINE))
        nodes.write_points(line, recist.points, ct)
        views.show_ct(ct)
        views.look_at(recist.midpoint, ct)
        return ct, line

    def array_of(self, ct: Node, segment: Any) -> np.ndarray:
        """A segment as booleans, indexed like `slicer.util.arrayFromVolume(ct)`."""
        return read_mask(ct, segments.choose_one(segment)).on_grid(nodes.read_ct(ct).grid).array

    def add_segment(self, ct: Node, array: np.ndarray, name: str) -> SceneSegment:
        """A segment from an array that is indexed like the CT's, such as a custom shell. It goes with `close_ct`."""
        mask = nodes.read_ct(ct).with_array(np.asarray(array) != 0)
        node = _belonging_to(ct, segments.add_segmentation(name, ct))
        return segments.add_segment(node, name, colour_of(name), mask, ct)

    def add_image(self, ct: Node, array: np.ndarray, name: str) -> Node:
        """A volume node from an array that is indexed like the CT's, such as a filtered CT. It goes with `close_ct`."""
        image = nodes.read_ct(ct).with_array(np.asarray(array, np.result_type(array, np.float32)))
        return _belonging_to(ct, add_derived(image, name, ct))

    def close_ct(self, ct: Node) -> None:
        """Remove a CT from the scene, with its lines, lesions, shells, tables and maps."""
        remove_with_records(ct)


class _Belonging(Record):
    KIND = "belonging"


def _belonging_to(ct: Node, node: Node) -> Node:
    _Belonging.create(ct).link("node", node)
    return node


def add_ct(scan: Volume, name: str) -> Node:
    """A node, in a lung window, for a CT that the engine has read."""
    ct = nodes.add_volume(scan, name)
    scans.remember(ct, CheckedScan(scan.info))
    views.use_lung_window(ct)
    return ct


def add_derived(image: Volume, name: str, ct: Node) -> Node:
    """A node for a map or a filtered image. It is not offered as a CT, and the CT's outlines show on it."""
    node = nodes.add_volume(image, name, ct)
    node.SetNodeReferenceID(layers.MADE_FROM, ct.GetID())
    return node
