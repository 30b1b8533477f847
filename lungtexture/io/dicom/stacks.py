"""Sorting the images of a folder into stacks that can each be one volume, and choosing among them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import TypeVar

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import ScanInfo
from lungtexture.io.dicom.frames import Frame, Plane, frames_of
from lungtexture.io.dicom.headers import Header
from lungtexture.io.dicom.kinds import stray_kind
from lungtexture.io.files import listed
from lungtexture.io.privacy import discreet

T = TypeVar("T")

_SAME_SLICE_MM = 0.01
_FEWEST_SLICES = 3
_PHASE_KEYWORDS = (
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
    "NominalPercentageOfRespiratoryPhase",
    "NominalPercentageOfCardiacPhase",
    "StackID",
    "AcquisitionNumber",
    "ConvolutionKernel",
    "SliceThickness",
    "KVP",
)


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel images of one size from one series. Each of `slices`, in order, holds the frames at one position."""

    slices: list[list[Frame]]
    part: int | None = None
    """Its number within a series that holds several stacks, such as breathing phases."""

    @property
    def first(self) -> Frame:
        return self.slices[0][0]

    @cached_property
    def info(self) -> ScanInfo:
        info = self.first.info()
        return replace(info, series_number=f"{info.series_number or ''}/{self.part}") if self.part else info

    @property
    def uid(self) -> str:
        """The series' UID, followed by the part's number."""
        return f"{self.info.series_uid}/{self.part}" if self.part else str(self.info.series_uid)

    def describe(self, *, with_uid: bool = False) -> str:
        info = self.info
        marks = [f"{key} {self.first[key]}" for key in _PHASE_KEYWORDS if self.part and self.first[key] is not None]
        described = discreet(info.series_description or "")
        facts = [described, info.scan_date, ", ".join(marks) or info.kernel, f"{len(self.slices)} slices"]
        name = info.series_number if info.series_number and not with_uid else self.uid
        return f"{name} ({', '.join(filter(None, facts))})"


def find_stacks(headers: Iterable[Header]) -> tuple[list[Stack], Counter[str]]:
    """The CT stacks, and how many images were strays of which kind."""
    strays: Counter[str] = Counter()
    frames = []
    for header in headers:
        if header["Rows"] and header.modality not in ("SEG", "RTDOSE"):
            found = [] if (stray := _stray_kind(header)) else frames_of(header)
            strays.update([] if found else [stray or "without a position"])
            kinds = {frame: stray_kind(frame.text) for frame in found}
            strays.update(filter(None, kinds.values()))
            frames += [frame for frame in found if not kinds[frame]]
    stacks = []
    for series in grouped(frames, lambda frame: frame.header.series_uid):
        parts = [_by_position(phase) for alike in _by_geometry(series) for phase in _by_phase(alike)]
        whole = [slices for slices in parts if len(slices) >= _FEWEST_SLICES]
        strays["not part of a stack"] += len(series) - sum(len(at) for slices in whole for at in slices)
        stacks += [Stack(slices, part if len(whole) > 1 else None) for part, slices in enumerate(whole, 1)]
    return stacks, +strays


def _stray_kind(header: Header) -> str | None:
    if header.modality != "CT":
        return f"of modality {header.modality or 'unknown'}"
    if "LOCALIZER" in (header["ImageType"] or ()):
        return "localiser"
    return "in colour" if (header["SamplesPerPixel"] or 1) != 1 else None


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def _by_geometry(frames: list[Frame]) -> list[list[Frame]]:
    planes: list[Plane] = []

    def geometry(frame: Frame) -> Hashable:
        known = next((plane for plane in reversed(planes) if plane.is_like(frame.plane)), None)
        if known is None:
            planes.append(known := frame.plane)
        return known, frame["Rows"], frame["Columns"], frame["FrameOfReferenceUID"]

    return grouped(frames, geometry)


def _heights(frames: list[Frame]) -> np.ndarray:
    return np.array([frame.plane.position for frame in frames]) @ frames[0].plane.axes[:, 2]


def _by_phase(frames: list[Frame]) -> list[list[Frame]]:
    """Split by the first attribute whose values cover the same part of the body twice."""
    for keyword in _PHASE_KEYWORDS:
        groups = grouped(frames, itemgetter(keyword))
        spans = sorted(np.sort(_heights(group))[[0, -1]].tolist() for group in groups if len(group) >= _FEWEST_SLICES)
        if any(upper[0] < lower[1] - _SAME_SLICE_MM for lower, upper in pairwise(spans)):
            groups.sort(key=lambda group: str(group[0][keyword]).zfill(16))
            return [phase for group in groups for phase in _by_phase(group)]
    return [frames]


def _by_position(frames: list[Frame]) -> list[list[Frame]]:
    heights = _heights(frames)
    order = np.argsort(heights, kind="stable")
    starts = np.flatnonzero(np.diff(heights[order]) > _SAME_SLICE_MM) + 1
    return [[frames[place] for place in places] for places in np.split(order, starts)]


def choose_stack(stacks: list[Stack], series: str | int | None, strays: str) -> Stack:
    """The only stack, or the one whose number, description or UID is `series`."""
    wanted = None if series is None else str(series).strip().casefold()
    matches = [stack for stack in stacks if wanted is None or wanted in _names(stack)]
    if len(matches) == 1:
        return matches[0]
    offered = matches or stacks
    numbers_repeat = len({stack.info.series_number for stack in offered}) < len(offered)
    problem = (
        f"There are {len(matches)} CT series or phases" if matches else f"No CT series is '{discreet(str(series))}'"
    )
    choices = listed([stack.describe(with_uid=numbers_repeat) for stack in offered])
    left_out = f" Left out are {strays}." if strays and not matches else ""
    raise InputError(f"{problem}.{left_out} Give one of these as `series=`, or a folder with only that one: {choices}.")


def _names(stack: Stack) -> list[str]:
    info, written = stack.info, map(stack.first.text, ("SeriesNumber", "SeriesDescription"))
    names = (info.series_number, info.series_description, info.series_uid, stack.uid, *written)
    return [name.strip().casefold() for name in names if name]
