"""Resampling as the IBSI prescribes: the new voxels are centred on a box of old ones, and edge values repeat."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import scipy

from lungtexture.errors import InputError
from lungtexture.image.grid import Box, Grid, box_shape, make_box, shifted
from lungtexture.image.volume import Volume
from lungtexture.jit import kernel

Interpolation = Literal["nearest", "linear", "cubic"]

REACH_VOXELS: dict[Interpolation, int] = {"nearest": 1, "linear": 1, "cubic": 18}
"""How far a new voxel reads. A cubic spline's reach has no end, but its weights are below 1e-9 from here on."""
MOST_VOXELS = 300_000_000
_SAME_SPACING = 1e-6


class Resampling:
    """The new voxels within a volume. `spacing` is in millimetres along i, j and k, and `None` leaves an axis as it is.

    They are `centred_on` a box of the volume, whatever lies beyond it; or else on the whole scan, also in a crop.
    """

    def __init__(self, volume: Volume, spacing: Sequence[float | None], centred_on: Box | None = None) -> None:
        old, scan = volume.grid, volume.parent or volume.grid
        anchor = centred_on or shifted(scan.box, np.rint(old.to_index(scan.origin)).astype(int).tolist())
        wanted = [new or step for new, step in zip(spacing, old.spacing, strict=True)]
        steps = [_tidy(new) / _tidy(step) for new, step in zip(wanted, old.spacing, strict=True)][::-1]
        self._axes = [_Axis(*axis, centred_on is None) for axis in zip(anchor, steps, old.shape, strict=True)]
        shape, first = zip(*((len(axis.positions), axis.first) for axis in self._axes), strict=True)
        self.grid = Grid(shape, wanted, old.to_patient(first), old.direction)  # type: ignore[arg-type]

    def covering(self, box: Box) -> Box:
        """The new voxels that a mask within a box of the volume can reach."""
        return make_box(*zip(*(axis.covering(side) for axis, side in zip(self._axes, box, strict=True)), strict=True))

    def values(self, read: Callable[[Box], np.ndarray], box: Box, interpolation: Interpolation) -> np.ndarray:
        """A box of new voxels as float64, from the old ones that `read` gives for a box. A mask is cut at one half."""
        if math.prod(box_shape(box)) > MOST_VOXELS:
            raise InputError(
                f"Resampling would make more than {MOST_VOXELS:,} voxels. Choose larger voxels or a smaller region."
            )
        k, j, i = (axis.source(side, interpolation) for axis, side in zip(self._axes, box, strict=True))
        block = read((k, j, i))
        values = np.ascontiguousarray(block, np.float64)
        # Axes that shrink go first, so that the later passes have less to do.
        for n in sorted(range(3), key=lambda n: -self._axes[n].step):
            values = self._axes[n].interpolate(values, n, box[n], interpolation)
        return values >= 0.5 - 1e-9 if block.dtype == bool else values


class _Axis:
    """Where the new voxels lie along one axis. `positions` count from the anchor, so that crops round alike."""

    def __init__(self, anchor: slice, step: float, size: int, round_up: bool) -> None:
        self.step = 1.0 if abs(step - 1) < _SAME_SPACING else step
        self._start, self._size, length = -anchor.start, size, anchor.stop - anchor.start
        # The IBSI rounds the count up. Around a region, that would add half a voxel to the mean length of its mask.
        count = max(math.ceil(length / self.step - 1e-3), 1) if round_up else round(round(length / self.step, 3))
        centred = (length - 1 - self.step * (count - 1)) / 2
        ends = np.array((-0.5, size - 0.5)) + self._start
        low, high = np.rint((ends - centred) / self.step)
        positions = centred + self.step * np.arange(low, high + 1)
        self.positions = positions[slice(*positions.searchsorted(ends))]
        self.first = centred + self.step * (low + (positions[0] < ends[0])) - self._start

    def covering(self, side: slice) -> np.ndarray:
        return np.searchsorted(self.positions, (self._start + side.start - 0.75, self._start + side.stop - 0.25))

    def source(self, side: slice, interpolation: Interpolation) -> slice:
        positions = self.positions[side]
        reach = 0 if self.step == 1 else REACH_VOXELS[interpolation]
        first, last = math.floor(positions[0]) - self._start, math.ceil(positions[-1]) - self._start
        return slice(max(first - reach, 0), min(last + reach + 1, self._size))

    def interpolate(self, values: np.ndarray, axis: int, side: slice, interpolation: Interpolation) -> np.ndarray:
        if self.step == 1:
            return values
        taps, weights = _taps(self.positions[side], interpolation)
        taps -= self._start + self.source(side, interpolation).start
        if interpolation == "cubic":
            values, taps = _spline_coefficients(values, axis, taps)
        before, size, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
        mixed = _mix(values.reshape(math.prod(before), size, math.prod(after)), taps.clip(0, size - 1), weights)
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
    margin = REACH_VOXELS["cubic"] - 2
    first, last = taps.min() - margin, taps.max() + margin
    extended = values.take(np.arange(first, last + 1), axis, mode="clip")
    return scipy.ndimage.spline_filter1d(extended, 3, axis, output=extended), taps - first


@kernel
def _mix(values: np.ndarray, taps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sums along the middle axis. scipy would slow extraction by 22 to 67% (tools.benchmarks.handwritten)."""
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
