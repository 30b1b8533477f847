"""Lines from measurement reports (TID 1500), where a radiologist's RECIST diameters are stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from pydicom.dataset import Dataset

from lungtexture.errors import InputError
from lungtexture.image import RecistLine, Volume
from lungtexture.io.dicom.frames import Plane
from lungtexture.io.dicom.headers import items, text, value
from lungtexture.io.dicom.series import source_stack
from lungtexture.io.markups import NamedLine

_MEASUREMENT_GROUP = {"125007"}
_TRACKING_IDENTIFIER = {"112039"}
_LONG_AXIS = {"103339001", "G-A185"}
_SHORT_AXIS = {"103340004", "G-A186"}
_MILLIMETRES = {"mm": 1.0, "cm": 10.0}

Planes = Callable[[], dict[tuple[str, int], Plane]]
"""Gives the scan's images by their UID and frame number."""


def report_lines(dataset: Dataset, ct: Volume | None) -> list[NamedLine]:
    """The lines that were drawn on `ct`. A report may also hold lines on other scans, such as the baseline."""
    planes = cache(lambda: _planes(ct))
    groups = groups_with_lines(dataset)
    if not groups:
        raise InputError("The report holds no measured line. Give one with a length or a long axis.")
    lines = [line for place, group in enumerate(groups, 1) for line in _group_lines(group, place, ct, planes)]
    if not lines:
        raise InputError("The report holds no long axis or length on this scan. Give the series that was measured.")
    return lines


def groups_with_lines(dataset: Dataset) -> list[Dataset]:
    return [item for item in _descendants(dataset) if _is(item, _MEASUREMENT_GROUP) and _drawings(item)]


def _descendants(item: Dataset) -> Iterator[Dataset]:
    for child in items(item, "ContentSequence"):
        yield child
        yield from _descendants(child)


def _is(item: Dataset, codes: set[str]) -> bool:
    return any(text(code, "CodeValue") in codes for code in items(item, "ConceptNameCodeSequence"))


def _drawings(group: Dataset) -> list[tuple[Dataset, Dataset]]:
    """Each two-point line, with the measurement that it belongs to. One that belongs to the group stands for itself."""
    children = items(group, "ContentSequence")
    measured = [(child, shape) for child in children for shape in items(child, "ContentSequence") if _is_line(shape)]
    return measured or [(child, child) for child in children if _is_line(child)]


def _is_line(item: Dataset) -> bool:
    numbers = {"SCOORD": 4, "SCOORD3D": 6}.get(value(item, "ValueType"))
    return value(item, "GraphicType") == "POLYLINE" and len(item.GraphicData) == numbers


def _group_lines(group: Dataset, place: int, ct: Volume | None, planes: Planes) -> list[NamedLine]:
    names = [text(item, "TextValue") for item in items(group, "ContentSequence") if _is(item, _TRACKING_IDENTIFIER)]
    name = next(filter(None, names), f"lesion-{place}")
    drawn = [(number, line) for number, shape in _drawings(group) if (line := _line(shape, ct, planes))]
    for number, line in drawn:
        _require_stated_length(number, line, name)
    short = [line for number, line in drawn if _is(number, _SHORT_AXIS)]
    long = [line for number, line in drawn if _is(number, _LONG_AXIS)]
    long = long or [line for number, line in drawn if not _is(number, _SHORT_AXIS)]
    return [NamedLine(name, line, short[0] if len(short) == len(long) == 1 else None) for line in long]


def _line(shape: Dataset, ct: Volume | None, planes: Planes) -> RecistLine | None:
    """`None` if it was drawn on another scan."""
    points = np.array(shape.GraphicData, float).reshape(2, -1)
    if shape.ValueType == "SCOORD3D":
        own_frame = ct and ct.info.frame_of_reference_uid
        return None if own_frame and own_frame != text(shape, "ReferencedFrameOfReferenceUID") else RecistLine(*points)
    image = items(shape, "ContentSequence", "ReferencedSOPSequence")[0]
    plane = planes().get((image.ReferencedSOPInstanceUID, int(value(image, "ReferencedFrameNumber") or 1)))
    return RecistLine(*plane.to_patient(points - 0.5)) if plane else None  # (0, 0) is the first pixel's outer corner


def _planes(ct: Volume | None) -> dict[tuple[str, int], Plane]:
    purpose = "A report that gives its lines in pixels"
    if ct is None:
        raise InputError(f"{purpose} needs the scan's DICOM series. Give that as the CT.")
    frames = (frame for frames in source_stack(ct, purpose).slices for frame in frames)
    return {(frame.header["SOPInstanceUID"], frame.index + 1): frame.plane for frame in frames}


def _require_stated_length(number: Dataset, line: RecistLine, name: str) -> None:
    for measured in items(number, "MeasuredValueSequence"):
        units = [
            _MILLIMETRES.get(text(unit, "CodeValue") or "") for unit in items(measured, "MeasurementUnitsCodeSequence")
        ]
        stated = float(measured.NumericValue) * units[0] if units and units[0] else line.length_mm
        if abs(stated - line.length_mm) > max(1.0, 0.05 * stated):
            raise InputError(
                f"The report gives {stated:.1f} mm for '{name}', but its line is {line.length_mm:.1f} mm long on this "
                "scan. Give the series as it was when measured, or draw the line again."
            )
