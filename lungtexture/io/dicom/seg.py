"""Reading DICOM segmentations: binary, fractional and label map, with any frames left out."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from pydicom.dataset import Dataset
from pydicom.pixels import pixel_array

from lungtexture.errors import InputError
from lungtexture.image import Grid, ScanInfo, Volume
from lungtexture.image.grid import SAME_PLACE_VOXELS, make_box, nonzero_box
from lungtexture.io.dicom.frames import Plane
from lungtexture.io.dicom.geometry import rounding_mm
from lungtexture.io.dicom.headers import Header, frame_attributes, text, value
from lungtexture.io.dicom.references import check_same_scan, referenced_series
from lungtexture.io.files import require_sane_size
from lungtexture.io.segments import Segment
from lungtexture.io.voxels import assemble
from lungtexture.notes import Note


def seg_segments(header: Header) -> list[Segment]:
    frames = frame_attributes(header.dataset)
    is_label_map = header["SegmentationType"] == "LABELMAP"
    numbers = [value(frame, "ReferencedSegmentNumber") for frame in frames]
    whole = cache(header.load)
    segments = []
    for item in header.dataset.SegmentSequence:
        number = int(item.SegmentNumber)
        if is_label_map and number == (header["PixelPaddingValue"] or 0):
            continue
        own = [index for index, of in enumerate(numbers) if is_label_map or of == number]
        load = partial(_load, whole, frames, own, number)
        segments.append(Segment(text(item, "SegmentLabel") or str(number), number, load, None if own else "is empty"))
    return segments


def _load(whole: Callable[[], Dataset], frames: list[Dataset], own: list[int], number: int, ct: Volume) -> Volume:
    dataset = whole()
    notes = check_same_scan(dataset, text(dataset, "FrameOfReferenceUID"), ct)
    grid, corners = _frame_grid(dataset, frames, ct)
    pieces, has_fractions = [], False
    for index in own:
        pixels = _frame(dataset, index)
        if dataset.SegmentationType == "FRACTIONAL":
            full = int(dataset.MaximumFractionalValue)
            has_fractions |= bool(np.any((pixels > 0) & (pixels < full)))
            inside = pixels >= full / 2
        else:
            inside = pixels == (number if dataset.SegmentationType == "LABELMAP" else 1)
        if box := nonzero_box(inside[None]):
            start, stop = corners[index] + [side.start for side in box], corners[index] + [side.stop for side in box]
            pieces.append((inside[None][box].copy(), make_box(start, stop)))
    if has_fractions:
        notes += (Note("fractions", "The segmentation holds fractions. Voxels of one half or more were taken."),)
    mask = assemble(pieces, grid)
    mask.info = ScanInfo(notes=notes)
    return mask


def _frame(dataset: Dataset, index: int) -> np.ndarray:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return pixel_array(dataset, index=index, raw=True)
    size = dataset.Rows * dataset.Columns
    first_byte, skipped = divmod(index * size, 8)  # a frame of bits may start within a byte, which pydicom misreads
    packed = np.frombuffer(dataset.PixelData, np.uint8, -(-(skipped + size) // 8), first_byte)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + size].reshape(dataset.Rows, dataset.Columns)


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
    gaps = np.diff(np.unique(heights.round(2)))
    declared = abs(float(value(frame, "SpacingBetweenSlices") or 0))
    thickness = float(value(frame, "SliceThickness") or 0)
    likely = declared or min([*gaps, thickness or np.inf])
    normal = first.axes[:, 2]
    alignment = normal @ ct.grid.axes
    axis = int(np.abs(alignment).argmax())
    step = ct.spacing[axis]
    misses = (heights + (np.subtract(first.position, ct.grid.origin) @ normal) + step / 2) % step - step / 2
    on_slices = abs(alignment[axis]) > 1 - SAME_PLACE_VOXELS**2 and np.abs(misses).max() <= rounding_mm(step)
    is_own_series = ct.info.series_uid in referenced_series(dataset)
    if on_slices and (likely < 1.5 * step or (is_own_series and not declared)):
        return step, -float(misses[0])
    if not declared and gaps.size and gaps.min() < 1.5 * (thickness or np.inf):
        likely = np.ptp(heights) / round(np.ptp(heights) / gaps.min())
    return float(likely if np.isfinite(likely) else step), 0.0
