"""Resampling as the IBSI prescribes: the old and the new grid share their centre, and edge values repeat."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image.grid import Box, Grid, make_box
from lungtexture.image.volume import Volume
from lungtexture.jit import kernel

Interpolation = Literal["nearest", "linear", "cubic"]
Spacing = Sequence[float | None]
"""Millimetres along i, j and k. `None` leaves an axis as it is."""

REACH_VOXELS: dict[Interpolation, int] = {"nearest": 1, "linear": 1, "cubic": 18}
"""How far a new voxel reads. A cubic spline's reach has no end, but its weights are below 1e-9 from here on."""
MOST_VOXELS = 300_000_000
_SAME_SPACING = 1e-6


def resample(volume: Volume, spacing: Spacing, interpolation: Interpolation = "linear") -> Volume:
    """The volume at another spacing, as float64. A mask is cut at one half, and stays a mask.

    A crop gets the voxels that its scan would get, and their values too, except within `REACH_VOXELS` of the cut.
    """
    resampling = Resampling(volume, spacing)
    box = resampling.grid.box
    block = volume.array[resampling.source_box(box, interpolation)]
    values = resampling.interpolate(block, box, interpolation)
    return Volume(values, resampling.grid, volume.info, resampling.parent)


class Resampling:
    """The new voxels within a volume, for callers that want only a box of them."""

    def __init__(self, volume: Volume, spacing: Spacing) -> None:
        scan = volume.parent or volume.grid
        start = np.rint(scan.to_index(volume.grid.origin)).astype(int).tolist()
        wanted = [new or old for new, old in zip(spacing, scan.spacing, strict=True)]
        steps = [_tidy(new) / _tidy(old) for new, old in zip(wanted, scan.spacing, strict=True)][::-1]
        self._axes = [_Axis(scan.shape[n], steps[n], start[n], volume.shape[n]) for n in range(3)]
        shape = tuple(axis.scan_count for axis in self._axes)
        origin = scan.to_patient([axis.scan_first for axis in self._axes])
        self.parent = Grid(shape, wanted, origin, scan.direction)  # type: ignore[arg-type]
        """The new grid of the whole scan."""
        self.grid = self.parent.crop(tuple(axis.kept for axis in self._axes))  # type: ignore[arg-type]

    def covering(self, box: Box) -> Box:
        """The new voxels that a mask within a box of the volume can reach."""
        return make_box(*zip(*(axis.covering(side) for axis, side in zip(self._axes, box, strict=True)), strict=True))

    def source_box(self, box: Box, interpolation: Interpolation) -> Box:
        """The voxels of the volume that a box of new voxels reads."""
        if math.prod(side.stop - side.start for side in box) > MOST_VOXELS:
            raise InputError(
                f"Resampling would make more than {MOST_VOXELS:,} voxels. Choose larger voxels or a smaller region."
            )
        k, j, i = (axis.source(side, interpolation) for axis, side in zip(self._axes, box, strict=True))
        return k, j, i

    def interpolate(self, block: np.ndarray, box: Box, interpolation: Interpolation) -> np.ndarray:
        """The values in a box of new voxels, from the `block` of the volume in its `source_box`."""
        values = np.ascontiguousarray(block, np.float64)
        # Axes that shrink go first, so that the later passes have less to do.
        for n in sorted(range(3), key=lambda n: -self._axes[n].step):
            values = self._axes[n].interpolate(values, n, box[n], interpolation)
        return values >= 0.5 - 1e-9 if block.dtype == bool else values


class _Axis:
    """Where the new voxels lie along one axis. Positions are indices of the scan, so that crops round alike."""

    def __init__(self, scan_size: int, step: float, start: int, size: int) -> None:
        self.step = 1.0 if abs(step - 1) < _SAME_SPACING else step
        self.scan_count = max(math.ceil(scan_size / self.step - 1e-3), 1)
        self.scan_first = (scan_size - 1 - self.step * (self.scan_count - 1)) / 2
        positions = self.scan_first + self.step * np.arange(self.scan_count)
        self.kept = slice(*np.searchsorted(positions, (start - 0.5, start + size - 0.5)).tolist())
        self._positions, self._start, self._size = positions[self.kept], start, size

    def covering(self, side: slice) -> np.ndarray:
        return np.searchsorted(self._positions, (self._start + side.start - 0.75, self._start + side.stop - 0.25))

    def source(self, side: slice, interpolation: Interpolation) -> slice:
        positions = self._positions[side]
        if not positions.size:
            return slice(0, 0)
        reach = 0 if self.step == 1 else REACH_VOXELS[interpolation]
        first, last = math.floor(positions[0]) - self._start, math.ceil(positions[-1]) - self._start
        return slice(max(first - reach, 0), min(last + reach + 1, self._size))

    def interpolate(self, values: np.ndarray, axis: int, side: slice, interpolation: Interpolation) -> np.ndarray:
        if self.step == 1:
            return values
        taps, weights = _taps(self._positions[side], interpolation)
        taps -= self._start + self.source(side, interpolation).start
        if interpolation == "cubic" and values.size:
            values, taps = _spline_coefficients(values, axis, taps)
        before, size, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
        mixed = _mix(
            values.reshape(math.prod(before), size, math.prod(after)),
            np.minimum(np.maximum(taps, 0), size - 1),
            weights,
        )
        return mixed.reshape(*before, len(taps), *after)


def _tidy(spacing: float) -> float:
    """A spacing without the noise that differs between file formats, which would decide how half HU are rounded."""
    return float(str(np.float32(spacing)))


def _taps(positions: np.ndarray, interpolation: Interpolation) -> tuple[np.ndarray, np.ndarray]:
    """For each position, the old voxels that it reads and their weights."""
    if interpolation == "nearest":
        return np.floor(positions + (0.5 + 1e-9)).astype(np.int64)[:, None], np.ones((len(positions), 1))
    taps = np.floor(positions).astype(np.int64)[:, None] + ((0, 1) if interpolation == "linear" else (-1, 0, 1, 2))
    distance = np.abs(taps - positions[:, None])
    if interpolation == "linear":
        return taps, 1 - distance
    return taps, np.where(distance < 1, 2 / 3 - distance**2 + distance**3 / 2, (2 - distance) ** 3 / 6)


def _spline_coefficients(values: np.ndarray, axis: int, taps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The B-spline's coefficients along an axis, with the edge values repeated, and the taps into them."""
    from scipy.ndimage import spline_filter1d

    margin = REACH_VOXELS["cubic"] - 2
    first, last = taps.min() - margin, taps.max() + margin
    extended = values.take(np.arange(first, last + 1), axis, mode="clip")
    return spline_filter1d(extended, 3, axis, output=extended), taps - first


@kernel
def _mix(values: np.ndarray, taps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sums along the middle axis."""
    mixed = np.zeros((values.shape[0], taps.shape[0], values.shape[2]))
    for outer in range(values.shape[0]):
        if values.shape[2] == 1:  # Along the last axis there is no inner loop to vectorise.
            for tap in range(taps.shape[1]):
                for new in range(taps.shape[0]):
                    mixed[outer, new, 0] += weights[new, tap] * values[outer, np.uint64(taps[new, tap]), 0]
            continue
        for new in range(taps.shape[0]):
            for tap in range(taps.shape[1]):
                old, weight = np.uint64(taps[new, tap]), weights[new, tap]
                for inner in range(values.shape[2]):
                    mixed[outer, new, inner] += weight * values[outer, old, inner]
    return mixed
