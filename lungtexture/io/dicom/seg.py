"""Reading DICOM segmentations: binary, fractional and label map, with any frames left out."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

import numpy as np
from pydicom.dataset import Dataset

from lungtexture.errors import InputError
from lungtexture.image import Box, Grid, ScanInfo, Volume
from lungtexture.image.grid import SAME_PLACE_VOXELS, nonzero_box, shifted
from lungtexture.io.dicom.frames import Plane
from lungtexture.io.dicom.geometry import WIDEST_GAP_SLICES, rounding_mm, was_regridded
from lungtexture.io.dicom.headers import Header, frame_attributes, items, text, value
from lungtexture.io.dicom.pixels import stored_frames
from lungtexture.io.dicom.references import check_same_scan, referenced_series, uids
from lungtexture.io.files import require_sane_size
from lungtexture.io.segments import Segment
from lungtexture.io.voxels import assemble
from lungtexture.notes import Note


def seg_segments(header: Header) -> list[Segment]:
    frames, described = frame_attributes(header.dataset), header.dataset.SegmentSequence
    if len(frames) != int(header["NumberOfFrames"] or 1):
        raise ValueError("not every frame is described")
    is_label_map = header["SegmentationType"] == "LABELMAP"
    numbers = [value(frame, "ReferencedSegmentNumber") for frame in frames]
    only = len(described) == 1 and described[0].SegmentNumber
    segments = []
    for item in described:
        number = int(item.SegmentNumber)
        if is_label_map and number == (header["PixelPaddingValue"] or 0):
            continue
        own = [index for index, of in enumerate(numbers) if is_label_map or (of or only) == number]
        load = partial(_load, header, frames, own, number)
        segments.append(Segment(text(item, "SegmentLabel") or str(number), number, load, None if own else "is empty"))
    return segments


def _load(header: Header, frames: list[Dataset], own: list[int], number: int, ct: Volume) -> Volume:
    dataset, kind = header.dataset, header["SegmentationType"]
    series = referenced_series(dataset)
    images = (image for item in series for image in items(item, "ReferencedInstanceSequence"))
    notes = check_same_scan(text(dataset, "FrameOfReferenceUID"), uids(series), images, ct)
    grid, corners = _frame_grid(dataset, frames, ct)
    pieces, has_fractions = [], False
    for index, pixels in zip(own, stored_frames(header, own), strict=True):
        if kind == "FRACTIONAL":
            full = int(header["MaximumFractionalValue"] or 255)
            has_fractions |= bool(np.any((pixels > 0) & (pixels < full)))
            inside = pixels >= full / 2
        else:
            inside = pixels == number if kind == "LABELMAP" else pixels != 0
        if box := nonzero_box(inside[None]):
            pieces.append((inside[None][box].copy(), shifted(box, corners[index].tolist())))
    if has_fractions:
        notes += (Note("fractions", "The segmentation holds fractions. Voxels of one half or more were taken."),)
    mask = assemble(pieces + (_across_gaps(pieces) if was_regridded(ct.info) else []), grid)
    mask.info = ScanInfo(notes=notes)
    return mask


def _across_gaps(pieces: list[tuple[np.ndarray, Box]]) -> list[tuple[np.ndarray, Box]]:
    """A slice that the scan lacked has no frame. It takes the nearest, as it does of a structure's contours."""
    copies = []
    for below, above in pairwise(sorted(pieces, key=lambda piece: piece[1][0].start)):
        gap = above[1][0].start - below[1][0].start
        for step in range(1, gap if gap <= WIDEST_GAP_SLICES else 0):
            (block, box), shift = (below, step) if step < gap / 2 else (above, step - gap)
            copies.append((block, shifted(box, (shift, 0, 0))))
    return copies


def _frame_grid(dataset: Dataset, frames: list[Dataset], ct: Volume) -> tuple[Grid, np.ndarray]:
    """A grid that holds all frames, and the `(k, j, i)` of each one's first pixel."""
    planes = [plane for frame in frames if (plane := Plane.of(frame))]
    if len(planes) < len(frames) or not all(planes[0].is_like(plane) for plane in planes):
        raise InputError("The segmentation's frames lack positions or are not parallel. Export it as a label image.")
    first, axes = planes[0], planes[0].axes
    offsets = (np.array([plane.position for plane in planes]) - first.position) @ axes
    step, shift = _slice_step(dataset, frames[0], offsets[:, 2], first, ct)
    spacing = np.array([*first.spacing, step])
    corners = np.round(offsets / spacing)
    if np.any(np.abs(offsets - corners * spacing) > 2 * rounding_mm(spacing.min() / 2)):
        raise InputError("The segmentation's frames are unevenly spaced or tilted. Export it as a label image.")
    low = corners.min(axis=0)
    shape = (corners.max(axis=0) - low + (dataset.Columns, dataset.Rows, 1))[::-1].astype(int).tolist()
    require_sane_size(shape)
    origin = first.position + axes @ (low * spacing + (0, 0, shift))
    return Grid(tuple(shape), spacing, origin, axes), (corners - low)[:, ::-1].astype(int)  # type: ignore[arg-type]


def _slice_step(dataset: Dataset, frame: Dataset, heights: np.ndarray, first: Plane, ct: Volume) -> tuple[float, float]:
    """The distance between slices, which sparse frames need not show, and the shift that undoes their rounding."""
    gaps = np.diff(np.sort(heights))
    gaps = gaps[gaps > 0.02]  # the frames of several segments share a height, but for rounding
    declared = abs(float(value(frame, "SpacingBetweenSlices") or 0))
    if gaps.size and gaps.min() < 0.75 * declared:  # some declare the thickness, though their slices overlap
        declared = 0
    thickness = float(value(frame, "SliceThickness") or 0)
    likely = declared or min([*gaps, thickness or np.inf])
    normal = first.axes[:, 2]
    alignment = normal @ ct.grid.axes
    axis = int(np.abs(alignment).argmax())
    step = ct.spacing[axis]
    misses = (heights + (np.subtract(first.position, ct.grid.origin) @ normal) + step / 2) % step - step / 2
    on_slices = abs(alignment[axis]) > 1 - SAME_PLACE_VOXELS**2 and np.abs(misses).max() <= rounding_mm(step)
    is_own_series = ct.info.series_uid in uids(referenced_series(dataset))
    if on_slices and (likely < 1.5 * step or (is_own_series and not declared)):
        return step, -float(misses[0])
    if not declared and gaps.size and gaps.min() < 1.5 * (thickness or np.inf):
        likely = np.ptp(heights) / round(np.ptp(heights) / gaps.min())
    return float(likely if np.isfinite(likely) else step), 0.0
