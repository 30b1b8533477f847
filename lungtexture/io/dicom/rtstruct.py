"""Reading RT structure sets."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import partial

import numpy as np
from pydicom.dataset import Dataset

from lungtexture.errors import InputError
from lungtexture.image import Grid, ScanInfo, Volume
from lungtexture.image.grid import make_box
from lungtexture.io.dicom.geometry import WIDEST_GAP_SLICES, was_regridded
from lungtexture.io.dicom.headers import Header, items, text, value
from lungtexture.io.dicom.polygons import fill
from lungtexture.io.dicom.references import RT_SERIES, check_same_scan, uids
from lungtexture.io.files import require_sane_size
from lungtexture.io.segments import Segment
from lungtexture.notes import Note, Severity

_SAME_PLANE_SLICES = 0.25


def structure_segments(header: Header) -> list[Segment]:
    dataset = header.dataset
    contours: dict[int, list[Dataset]] = defaultdict(list)
    for item in dataset.ROIContourSequence or ():  # a structure may have several
        contours[int(item.ReferencedROINumber)] += filter(_has_points, items(item, "ContourSequence"))
    rois = [(int(roi.ROINumber), roi) for roi in dataset.StructureSetROISequence or ()]
    counts, segments = Counter(number for number, _ in rois), []
    for number, roi in rois:
        drawn = contours[number]
        unusable = None if any(map(_is_closed, drawn)) else "holds only points or open lines" if drawn else "is empty"
        unusable = "shares its number with another" if counts[number] > 1 else unusable
        load = partial(_rasterise, dataset, roi, drawn)
        segments.append(Segment(text(roi, "ROIName") or str(number), number, load, unusable))
    return segments


def _has_points(contour: Dataset) -> bool:
    element = contour.get_item("ContourData")
    return element is not None and bool(element.value)


def _is_closed(contour: Dataset) -> bool:
    """Some planning systems give the contours that they interpolate a type of their own."""
    kind = (text(contour, "ContourGeometricType") or "CLOSED").upper()
    return kind.startswith(("CLOSED", "INTERPOLATED"))


def _rasterise(dataset: Dataset, roi: Dataset, drawn: list[Dataset], ct: Volume) -> Volume:
    """The voxels whose centres lie inside the contours, on the CT's lattice extended as far as they reach."""
    frames = items(dataset, "ReferencedFrameOfReferenceSequence")
    frame = text(roi, "ReferencedFrameOfReferenceUID") or next(iter(uids(frames, "FrameOfReferenceUID")), None)
    frames = [item for item in frames if text(item, "FrameOfReferenceUID") == frame] or frames
    series = [item for parent in frames for item in items(parent, *RT_SERIES)]
    sources = drawn if any("ContourImageSequence" in contour for contour in drawn) else series
    images = (image for source in sources for image in items(source, "ContourImageSequence"))
    notes = check_same_scan(frame, uids(series), images, ct)
    contours = list(filter(_is_closed, drawn))
    if any(len(_points(contour)) > 2 for contour in drawn if not _is_closed(contour)):
        notes += (Note("open-contours", "Some of the structure's contours are open lines, and were left out."),)
    points = [_points(contour) for contour in contours]
    grid = _facing(ct.grid.lps(), points)
    polygons = [grid.to_index(polygon).round(8) for polygon in points]
    heights, plane_of = _planes(np.array([polygon[:, 0].mean() for polygon in polygons]))
    first, nearest, slice_notes = _nearest_planes(heights, ct, ct.info.series_uid in uids(series))
    every = np.concatenate(polygons)[:, 1:]
    low, high = np.floor(every.min(axis=0)), np.ceil(every.max(axis=0)) + 1
    grid = grid.crop(make_box([first, *low], [first + len(nearest), *high]))
    require_sane_size(grid.shape)
    always_xor = any(text(contour, "ContourGeometricType") == "CLOSEDPLANAR_XOR" for contour in contours)
    block = np.zeros(grid.shape, bool)
    for plane in np.unique(nearest[nearest >= 0]):
        in_plane = [polygons[place][:, 1:] - low for place in np.flatnonzero(plane_of == plane)]
        block[nearest == plane] = fill(in_plane, grid.shape[1:], always_xor=always_xor)
    return Volume(block, grid, ScanInfo(notes=(*notes, *slice_notes)))


def _points(contour: Dataset) -> np.ndarray:
    """Parsed from the bytes, since pydicom would make an object of each of a lung's 100,000 numbers."""
    content = contour.get_item("ContourData").value
    numbers = content.rstrip(b"\0 \\").replace(b",", b".").split(b"\\") if isinstance(content, bytes) else content
    points = np.array(numbers, float).reshape(-1, 3)
    if not np.all(np.abs(points) < 10_000):
        raise ValueError("a contour lies over ten metres from the patient")
    if len(points) + 1 < (value(contour, "NumberOfContourPoints") or 0):  # some count the first point twice
        raise ValueError("a contour was cut short, as at the 64 kB that one encoding allows")
    return points


def _facing(grid: Grid, contours: list[np.ndarray]) -> Grid:
    """The same lattice, with its axes ordered so that the contours lie in its slices."""
    depths = np.max([np.ptp(grid.to_index(points), axis=0) for points in contours], axis=0)
    flat = np.flatnonzero(depths <= 2 * _SAME_PLANE_SLICES)
    if not flat.size:
        raise InputError("The contours do not lie in the planes of the scan. Give the series that they were drawn on.")
    order = np.roll(np.arange(3), -flat[0])
    return Grid.from_affine(tuple(np.array(grid.shape)[order]), grid.affine[:, [*order, 3]])


def _planes(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct heights in order, and which of them each contour has."""
    ordered = np.sort(heights)
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > _SAME_PLANE_SLICES / 2]
    return distinct, np.searchsorted(distinct, heights, side="right") - 1


def _nearest_planes(heights: np.ndarray, ct: Volume, is_own_series: bool) -> tuple[int, np.ndarray, tuple[Note, ...]]:
    """The first slice that the contours reach, the plane that each slice from there takes (or -1), and any doubt.

    Contours on the scan's own slices are taken as drawn. Otherwise each stands for a slab as thick as their spacing.
    """
    gaps = np.diff(heights)
    on_slices = np.abs(heights - heights.round()).max() <= _SAME_PLANE_SLICES
    spacing = float(np.median(gaps)) if len(gaps) >= (2 if on_slices else 1) else 1.0
    as_drawn = on_slices and not was_regridded(ct.info) and (is_own_series or round(spacing) == 1)
    thickness = 1.0 if as_drawn else spacing
    is_joined = gaps <= max(1.5 * thickness, WIDEST_GAP_SLICES * was_regridded(ct.info))
    reach = np.concatenate([[thickness], np.where(is_joined, gaps, thickness), [thickness]]) / 2
    starts, stops = np.ceil(heights - reach[:-1] - 1e-3).astype(int), np.ceil(heights + reach[1:] - 1e-3).astype(int)
    if stops[-1] == starts[0]:
        raise InputError("The contours lie between two slices of the scan. Give the series that they were drawn on.")
    nearest = np.full(stops[-1] - starts[0], -1)
    for plane, (start, stop) in enumerate(zip(starts - starts[0], stops - starts[0], strict=True)):
        nearest[start:stop] = plane
    notes: tuple[Note, ...] = ()
    if not as_drawn:
        finding = "The contours do not lie on the scan's slices one for one, so each slice took the nearest contour."
        notes = (Note("contours-off-slices", finding),)
    elif round(spacing) > 1 or np.any(gaps.round() == 2):
        finding = "The contours skip slices, which stay outside the mask. Interpolate them if that was not meant."
        notes = (Note("contours-skip-slices", finding, Severity.SERIOUS if round(spacing) > 1 else Severity.CAUTION),)
    return int(starts[0]), nearest, notes
