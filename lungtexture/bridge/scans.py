"""What the engine gets of a CT: the verdict on a thin sample of it, its DICOM facts, and the crop that a job reads."""

from __future__ import annotations

from typing import Any

import slicer

from lungtexture.bridge import nodes
from lungtexture.bridge.engine import interactive
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.steps import Steps
from lungtexture.image import ScanInfo, Volume
from lungtexture.image.grid import make_box

INSTANCES = "DICOM.instanceUIDs"
"""The attribute by which Slicer ties a volume to its DICOM database."""

_SAMPLES_PER_AXIS = 96
_FRAME_OF_REFERENCE = "0020,0052"

_known: dict[int, ScanInfo] = {}
"""By the voxels' time stamp, which is unique to an image and changes with it."""


def remember(ct: Node, info: ScanInfo) -> None:
    """Keep the facts of a CT that the engine has read or checked."""
    _known[ct.GetImageData().GetMTime()] = info


def crop_for(ct: Node, box_task: str, step: str, /, **arguments: Any) -> Steps[Volume]:
    """Check the CT, and cut out the box that the worker's `box_task` names. It gives the whole scan's numbers."""
    scan = nodes.read_ct(ct)
    stamp, grid = ct.GetImageData().GetMTime(), scan.grid
    if stamp not in _known:
        strides = tuple(slice(None, None, max(1, size // _SAMPLES_PER_AXIS)) for size in grid.shape)
        sample = Volume(scan.array[strides])
        _known[stamp] = yield from interactive.call("scans.check", step, sample=sample, dicom_file=dicom_file(ct))
    start, stop = yield from interactive.call(box_task, step, grid=grid, **arguments)
    crop = nodes.read_ct(ct).crop(make_box(start, stop))  # Read again: the view above may have been freed meanwhile.
    return Volume(crop.array.copy(), crop.grid, _known[stamp], grid)


def dicom_source(ct: Node) -> tuple[str, str | None] | None:
    """A path to the CT's DICOM files, and the series' UID if that path may hold others."""
    info = _known.get(ct.GetImageData().GetMTime())
    if info and info.series_uid and info.source:
        return info.source, info.series_uid
    file = dicom_file(ct)
    return (file, None) if file else None


def dicom_file(ct: Node) -> str | None:
    """One file of the series, if the CT came through Slicer's DICOM database."""
    instance = _first_instance(ct)
    return (slicer.dicomDatabase.fileForInstance(instance) or None) if instance else None


def frame_of_reference(volume: Node) -> str | None:
    instance = _first_instance(volume)
    return (slicer.dicomDatabase.instanceValue(instance, _FRAME_OF_REFERENCE) or None) if instance else None


def _first_instance(volume: Node) -> str:
    return str(volume.GetAttribute(INSTANCES) or "").partition(" ")[0]
