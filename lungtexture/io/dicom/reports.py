"""Lines from measurement reports (TID 1500), where a radiologist's RECIST diameters are stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from pydicom.dataset import Dataset

from lungtexture.errors import InputError
from lungtexture.image import RecistLine, Volume
from lungtexture.io.dicom.frames import Plane
from lungtexture.io.dicom.headers import Header, items, text, value
from lungtexture.io.dicom.series import source_stack
from lungtexture.io.dicom.stacks import grouped
from lungtexture.io.markups import NamedLine

_MEASUREMENT_GROUP, _TRACKING_IDENTIFIER, _TRACKING_UID = {"125007"}, {"112039"}, {"112040"}
_LONG_AXIS = {"103339001", "G-A185", "131187009", "G-A193"}
_SHORT_AXIS = {"103340004", "G-A186", "131188004", "G-A194", "131189007", "G-A195"}
"""Also the major axis; and the minor and the perpendicular one."""
_MILLIMETRES = {"um": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0}

Planes = Callable[[], dict[tuple[str, int], Plane]]
"""Gives the scan's images by their UID and frame number."""


def report_lines(header: Header, ct: Volume | None) -> list[NamedLine]:
    """The lines that were drawn on `ct`. A report may also hold lines on other scans, such as the baseline."""
    planes = cache(lambda: _planes(ct))
    lesions = grouped(groups_with_lines(header.dataset), lambda group: _said(group, _TRACKING_UID, "UID") or id(group))
    if not lesions:
        raise InputError("The report holds no measured line. Give one with a length or a long axis.")
    lines = []
    for place, groups in enumerate(lesions, 1):
        name = header.unnamed(_said(groups[0], _TRACKING_IDENTIFIER, "TextValue")) or f"lesion-{place}"
        drawn = [one for group in groups for one in _measured(group, header.dataset, name, ct, planes)]
        lines += [NamedLine(name, *axes) for axes in _axes(drawn)]
    if not lines:
        raise InputError("The report holds no long axis or length on this scan. Give the series that was measured.")
    return lines


def groups_with_lines(report: Dataset) -> list[Dataset]:
    groups = (item for item in _descendants(report) if _is(item, _MEASUREMENT_GROUP))
    return [group for group in groups if any(map(_is_line, _descendants(group)))]


def _descendants(item: Dataset) -> Iterator[Dataset]:
    for child in items(item, "ContentSequence"):
        yield child
        yield from _descendants(child)


def _children(item: Dataset, report: Dataset) -> Iterator[Dataset]:
    """A child may stand for an item elsewhere, which it gives by its position in the report."""
    for child in items(item, "ContentSequence"):
        positions = np.atleast_1d(child.get("ReferencedContentItemIdentifier", [])).tolist()
        child = report if positions else child
        for position in positions[1:]:
            child = child.ContentSequence[position - 1]
        yield child


def _is(item: Dataset, codes: set[str], sequence: str = "ConceptNameCodeSequence") -> bool:
    return any(text(code, "CodeValue") in codes for code in items(item, sequence))


def _is_axis(number: Dataset, codes: set[str]) -> bool:
    """By its own name, or by a modifier of a plain length or diameter."""
    return _is(number, codes) or any(_is(one, codes, "ConceptCodeSequence") for one in items(number, "ContentSequence"))


def _said(group: Dataset, codes: set[str], keyword: str) -> str | None:
    return next((text(item, keyword) for item in items(group, "ContentSequence") if _is(item, codes)), None)


def _is_line(item: Dataset) -> bool:
    numbers = {"SCOORD": 4, "SCOORD3D": 6}.get(value(item, "ValueType"))
    return value(item, "GraphicType") in ("POLYLINE", "MULTIPOINT") and len(item.GraphicData) == numbers


def _measured(
    group: Dataset, report: Dataset, name: str, ct: Volume | None, planes: Planes
) -> Iterator[tuple[Dataset, RecistLine]]:
    """Each line with its measurement. One that belongs to the group goes with the measurement of its length."""
    children = items(group, "ContentSequence")
    owned = [(child, shape) for child in children for shape in _children(child, report) if _is_line(shape)]
    for number, shape in owned or [(child, child) for child in children if _is_line(child)]:
        if line := _line(shape, report, ct, planes):
            misses = [(abs(mm - line.length_mm), n) for n, one in enumerate(children) if (mm := _stated_mm(one))]
            if number is shape and misses and _agrees(children[min(misses)[1]], line):
                number = children[min(misses)[1]]
            if not _agrees(number, line):
                raise InputError(
                    f"The report gives {_stated_mm(number):.1f} mm for '{name}', but its line is {line.length_mm:.1f} "
                    "mm long on this scan. Give the series as it was when measured, or draw the line again."
                )
            yield number, line


def _axes(drawn: list[tuple[Dataset, RecistLine]]) -> Iterator[tuple[RecistLine, RecistLine | None]]:
    """Of two lines that cross, the longer is the long axis, whatever they are called: viewers mix their names up."""
    is_named = any(_is_axis(number, _LONG_AXIS) for number, _ in drawn)
    kept = [one for one in drawn if not is_named or _is_axis(one[0], _LONG_AXIS | _SHORT_AXIS)]
    rest = sorted({line: number for number, line in kept}.items(), key=lambda one: -one[0].length_mm)
    while rest:
        line, number = rest.pop(0)
        across = [one for one in rest if _cross(line, one[0])]
        short = min(across, key=lambda one: np.linalg.norm(one[0].midpoint - line.midpoint), default=None)
        rest = [one for one in rest if one is not short]
        if short or not _is_axis(number, _SHORT_AXIS):
            yield line, short and short[0]


def _cross(long: RecistLine, short: RecistLine) -> bool:
    along, across = (np.subtract(line.end, line.start) / line.length_mm for line in (long, short))
    return abs(float(along @ across)) < 0.71 and math.dist(long.midpoint, short.midpoint) < 0.6 * long.length_mm


def _line(shape: Dataset, report: Dataset, ct: Volume | None, planes: Planes) -> RecistLine | None:
    """`None` if it was drawn on another scan."""
    points = np.array(shape.GraphicData, float).reshape(2, -1)
    if shape.ValueType == "SCOORD3D":
        own_frame = ct and ct.info.frame_of_reference_uid
        return None if own_frame and own_frame != text(shape, "ReferencedFrameOfReferenceUID") else RecistLine(*points)
    images = [image for child in _children(shape, report) for image in items(child, "ReferencedSOPSequence")]
    plane = planes().get((images[0].ReferencedSOPInstanceUID, int(value(images[0], "ReferencedFrameNumber") or 1)))
    return RecistLine(*plane.to_patient(points - 0.5)) if plane else None  # (0, 0) is the first pixel's outer corner


def _planes(ct: Volume | None) -> dict[tuple[str, int], Plane]:
    purpose = "A report that gives its lines in pixels"
    if ct is None:
        raise InputError(f"{purpose} needs the scan's DICOM series. Give that as the CT.")
    frames = (frame for frames in source_stack(ct, purpose).slices for frame in frames)
    return {(frame.header["SOPInstanceUID"], frame.index + 1): frame.plane for frame in frames}


def _stated_mm(number: Dataset) -> float | None:
    for measured in items(number, "MeasuredValueSequence"):
        for unit in items(measured, "MeasurementUnitsCodeSequence"):
            return float(value(measured, "NumericValue") or 0) * _MILLIMETRES.get(text(unit, "CodeValue") or "", 0)
    return None


def _agrees(number: Dataset, line: RecistLine) -> bool:
    stated = _stated_mm(number)
    return not stated or abs(stated - line.length_mm) <= max(1.0, 0.05 * stated)
