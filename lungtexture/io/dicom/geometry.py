"""From the true positions of a stack's slices to a regular grid."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Grid, ScanInfo
from lungtexture.image.hounsfield import PADDING_HU
from lungtexture.io.dicom.stacks import Stack
from lungtexture.io.files import require_sane_size
from lungtexture.notes import Note

WIDEST_GAP_SLICES = 3.1
"""Up to two missing slices in a row are interpolated."""


def rounding_mm(step_mm: float) -> float:
    """How far a position may be off because a header rounds it, as some do to a tenth of a millimetre."""
    return min(0.101, step_mm / 4)


def was_regridded(info: ScanInfo) -> bool:
    return any(note.code == "regridded" for note in info.notes)


@dataclass(frozen=True, eq=False)
class Layout:
    """The volume's grid, and where on it the first pixel of each slice lies, as fractional `(k, j, i)`."""

    grid: Grid
    corners: np.ndarray
    notes: tuple[Note, ...]
    """Empty if the slices are those of the grid."""


def lay_out(stack: Stack) -> Layout:
    plane = stack.first.plane
    positions = np.array([frames[0].plane.position for frames in stack.slices])
    if not np.isfinite(positions).all() or not min(plane.spacing) > 0:
        raise InputError("The series' positions or pixel spacing are damaged. Export it again.")
    offsets = (positions - plane.position) @ plane.axes
    step, uneven = _slice_step(offsets[:, 2])
    is_tilted = np.abs(offsets[:, :2]).max() > rounding_mm(min(plane.spacing))
    reasons = [uneven] if uneven else []
    if is_tilted:
        degrees = np.degrees(np.arctan2(np.hypot(*offsets[:, :2].T).max(), offsets[-1, 2]))
        reasons.append(f"its slices are shifted against each other, as by a gantry tilt of {degrees:.1f} degrees")
    spacing = (*plane.spacing, step)
    corners = (offsets / spacing)[:, ::-1] * (1, is_tilted, is_tilted)
    slices = corners[:, 0].round()
    corners[:, 0] = np.where(np.abs(corners[:, 0] - slices) * step <= rounding_mm(step), slices, corners[:, 0])
    low, high = np.floor(corners.min(axis=0) + 1e-3), np.floor(corners.max(axis=0) + 1e-3)
    shape = (high - low + (1, stack.first["Rows"], stack.first["Columns"])).astype(int).tolist()
    require_sane_size(shape)
    origin = plane.position + plane.axes @ (low[::-1] * spacing)
    text = f"The scan was regridded from its slices' true positions, which smooths its texture: {'; '.join(reasons)}."
    notes = (Note("regridded", text),) if reasons else ()
    return Layout(Grid(tuple(shape), spacing, origin, plane.axes), corners - low, notes)  # type: ignore[arg-type]


def _slice_step(heights: np.ndarray) -> tuple[float, str | None]:
    """The spacing of the grid's slices and, if the true ones are uneven, a description of that."""
    mean = heights[-1] / (len(heights) - 1)
    if np.abs(heights - mean * np.arange(len(heights))).max() <= rounding_mm(mean):
        return float(mean), None
    gaps = np.diff(heights)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    is_usual = np.abs(gaps - usual) <= 2 * rounding_mm(usual / 2)
    step = float(gaps[is_usual].mean())
    if gaps.max() > WIDEST_GAP_SLICES * step:
        raise InputError(
            f"Slices are missing: there is a gap of {gaps.max():.3g} mm where most are {step:.3g} mm apart. "
            "Copy or export the whole series again."
        )
    if len(gaps) > 5 and np.mean(is_usual[1:] != is_usual[:-1]) > 0.6:
        raise InputError(
            "The distance between slices keeps changing, as when two acquisitions are mixed in one series. "
            "Export each as a series of its own."
        )
    odd = gaps[~is_usual] if not is_usual.all() else gaps
    return step, (
        f"slices are missing or unevenly spaced, with {len(odd)} of {len(gaps)} gaps from {odd.min():.3g} to "
        f"{odd.max():.3g} mm instead of {step:.3g} mm"
    )


def regrid(slices: np.ndarray, layout: Layout) -> np.ndarray:
    """Interpolate linearly. A voxel that would draw on padding becomes padding, never a blend of it with tissue."""
    if not layout.notes:
        return slices

    @lru_cache(maxsize=2)
    def shifted(index: int) -> np.ndarray:
        values = np.where(slices[index] < PADDING_BELOW_HU, np.nan, slices[index].astype(np.float32))
        return _shift(values, layout.corners[index, 1:].round(3).tolist(), layout.grid.shape[1:])

    result = np.empty(layout.grid.shape, slices.dtype)
    places = np.interp(np.arange(len(result)), layout.corners[:, 0], np.arange(len(slices)))
    for k, place in enumerate(places):
        below, weight = int(place), float(place % 1)
        values = (1 - weight) * shifted(below) + weight * shifted(below + 1) if weight else shifted(below)
        result[k] = np.nan_to_num(values if result.dtype.kind == "f" else np.rint(values), nan=PADDING_HU)
    return result


def _shift(values: np.ndarray, pixels: list[float], shape: tuple[int, ...]) -> np.ndarray:
    """An image moved down and right on a canvas of NaN. This is many times faster than scipy's general transform."""
    down, right = (distance % 1 for distance in pixels)
    if down:
        values = down * values[:-1] + (1 - down) * values[1:]
    if right:
        values = right * values[:, :-1] + (1 - right) * values[:, 1:]
    row, column = map(math.ceil, pixels)
    canvas = np.full(shape, np.nan, np.float32)
    canvas[row : row + len(values), column : column + values.shape[1]] = values
    return canvas
