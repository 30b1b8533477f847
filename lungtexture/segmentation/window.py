"""The part of a scan that the network sees: a ball around the line, sampled alike for lesions of every size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from lungtexture.errors import InputError
from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.segmentation.geometry import heading
from lungtexture.segmentation.network import CELLS, FIELD_CHANNELS, fold
from lungtexture.segmentation.sampling import NEIGHBOURHOOD_VALUES, interpolate, neighbourhoods

WIDE = 1.8
"""How much larger the window is made for a lesion that does not fit the usual one."""
HU_RANGE = (-1000, 400)
LEAST_CONTRAST_HU = 120


def radius_mm(line: RecistLine, zoom: float = 1.0) -> float:
    """The radius of the window."""
    return (0.75 * line.length_mm + 4) * zoom


@dataclass(frozen=True)
class Window:
    """The window's own axes run across the slices, across the line, and along the line, each from -1 to 1.

    `hu` is the box of the scan that holds it, on `grid`. `axes` has those three directions as rows. `samples` are
    the HU at eight points in each cell.
    """

    hu: np.ndarray
    grid: Grid
    line: RecistLine
    axes: np.ndarray
    zoom: float
    samples: np.ndarray

    @classmethod
    def around(cls, ct: Volume, line: RecistLine, zoom: float = 1.0) -> Window:
        """The window on a line. Beyond the scan's bounds it repeats the last voxels, so that no edge is seen there."""
        along = heading(line)
        _, backward, upward = ct.grid.lps().axes.T
        across = np.cross(upward if abs(upward @ along) < 0.9 else backward, along)
        across /= np.linalg.norm(across)
        axes = np.array([np.cross(along, across), across, along])
        near = ct.crop(ct.grid.box_around(line.midpoint, radius_mm(line, zoom) * 1.06 + 2)).to_lps()
        hu = np.clip(near.array.astype(np.float32, order="C"), *HU_RANGE)
        if np.isnan(hu.max()):
            raise InputError("The scan has voxels near the line that are not numbers. Export it again.")
        fine = _lattice(line, axes, zoom, 2 * CELLS)
        samples = _interpolated(hu[..., None], fine.index_map(near.grid), _indices(2 * CELLS))
        return cls(hu, near.grid, line, axes, zoom, samples.reshape(fine.shape))

    def mirrored(self, signs: ArrayLike) -> Window:
        """The same window with the axes reversed whose sign is -1."""
        signs = np.asarray(signs)
        return replace(
            self, axes=self.axes * signs[:, None], samples=self.samples[:: signs[0], :: signs[1], :: signs[2]]
        )

    def facing_tissue(self) -> Window:
        """The mirror image whose axes all point to the denser side. A mirrored scan thus looks just the same."""
        moments = (self.samples.ravel() * (_radii(2 * CELLS).ravel() < 1)) @ _positions(2 * CELLS).reshape(-1, 3)
        return self.mirrored(np.where(moments < 0, -1, 1))

    @property
    def radius_mm(self) -> float:
        return radius_mm(self.line, self.zoom)

    @cached_property
    def cells(self) -> Grid:
        """The centres of the cells."""
        return _lattice(self.line, self.axes, self.zoom, CELLS)

    def position(self, voxels: np.ndarray) -> np.ndarray:
        """Where voxels `(n, 3)` of `grid` lie on the window's axes, `(3, n)`. The window holds norms up to 1."""
        to_window = self.axes / self.radius_mm
        turn, shift = to_window @ self.grid.affine[:3, :3], to_window @ (self.grid.origin - self.line.midpoint)
        return turn.astype(np.float32) @ voxels.T.astype(np.float32) + shift.astype(np.float32)[:, None]

    def at_voxels(self, field: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        """A field over the cells, `(CELLS, CELLS, CELLS, channels)`, at voxels of `grid`."""
        return _interpolated(field, self.grid.index_map(self.cells), voxels)

    def on_grid(self, field: np.ndarray, grid: Grid) -> np.ndarray:
        """A field of one channel at every voxel of a grid. It goes slice by slice, to spare memory."""
        values, mapping = np.empty(grid.shape, np.float32), grid.index_map(self.cells)
        voxels = np.indices((1, *grid.shape[1:]), np.float32).reshape(3, -1).T.copy()
        for k, plane in enumerate(values):
            voxels[:, 0] = k
            interpolate(field, mapping, voxels, plane.reshape(-1, 1))
        return values

    def cell_offsets(self) -> np.ndarray:
        """How far each cell lies from the middle on each axis, in half lengths of the line, `(3, CELLS, ...)`."""
        return np.abs(np.moveaxis(_positions(CELLS), -1, 0)) * (2 * self.radius_mm / self.line.length_mm)

    def cell_inputs(self) -> np.ndarray:
        """What the network is told of each cell, `(CELLS, CELLS, CELLS, channels)`. It is zero outside the window."""
        lung_hu, lesion_hu, rim_hu = self._levels
        hu = np.moveaxis(fold(self.samples[..., None]), -1, 0).copy()
        height, across, along = self.cell_offsets()
        aside = height**2 + across**2
        channels = [
            *self._relative(hu, lesion_hu),
            self._relative(hu, rim_hu).mean(axis=0),
            hu.mean(axis=0) / 500 + 1,
            _soft_tissue(hu).mean(axis=0),
            np.maximum(1 - np.abs(hu - lesion_hu) / 100, 0).mean(axis=0),
            height - 1,
            across - 1,
            along - 1,
            np.sqrt(aside + along**2) - 1,
            2 * np.exp(-30 * (aside + np.maximum(along - 1, 0) ** 2)),
            3 * np.exp(-30 * (aside + (along - 1) ** 2)),
            *self._scales,
            lung_hu / 200 + 4,
            lesion_hu / 400 + 0.5,
            rim_hu / 400 + 0.5,
            self.zoom - 1,
        ]
        inside = CELL_RADII < 1
        return np.moveaxis(np.array([inside * np.float32(channel) for channel in channels]), 0, -1).copy()

    def voxel_inputs(self, field: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        """What the network is told of single voxels, `(n, channels)`: its own field there, then the fine detail."""
        _, lesion_hu, rim_hu = self._levels
        pixel_mm, slice_mm = self.grid.spacing[0], self.grid.spacing[2]
        step = max(1, round(self.line.length_mm / 50 / pixel_mm))
        hu = np.empty((NEIGHBOURHOOD_VALUES, len(voxels)), np.float32)
        neighbourhoods(self.hu, voxels, step, hu)
        height, _, along = np.abs(self.position(voxels)) * self.radius_mm
        detail = [
            *(2 * self._relative(hu, lesion_hu)),
            *(2 * self._relative(hu[:2], rim_hu)),
            hu[0] / 300 + 1.5,
            _soft_tissue(hu[1]),
            np.minimum(height / slice_mm, 2) - 1,
            np.clip((along - self.line.length_mm / 2) / (2 * step * pixel_mm), -1, 1),
            *(np.full(len(voxels), scale, np.float32) for scale in self._scales),
        ]
        inputs = np.empty((len(voxels), FIELD_CHANNELS + len(detail)), np.float32)
        inputs[:, :FIELD_CHANNELS], inputs[:, FIELD_CHANNELS:] = self.at_voxels(field, voxels), np.transpose(detail)
        return inputs

    @cached_property
    def _levels(self) -> tuple[float, float, float]:
        """The HU of the lung in the window, of the lesion along the line, and of the lesion near the line's ends."""
        points = self.line.midpoint + np.outer(np.linspace(-0.42, 0.42, 41), self.axes[2] * self.line.length_mm)
        on_line = _interpolated(self.hu[..., None], np.eye(4), self.grid.to_index(points))
        lung_hu = np.quantile(self.samples[_radii(2 * CELLS) < 1][::7], 0.15)
        return float(lung_hu), float(np.quantile(on_line, 0.65)), float(np.median([on_line[:7], on_line[-7:]]))

    @property
    def _scales(self) -> np.ndarray:
        """The line's length, and the slices' distance relative to it, as logarithms held to the range of training."""
        length_mm = self.line.length_mm
        return np.log(np.clip((length_mm / 20, 10 * self.grid.spacing[2] / length_mm), (0.2, 0.2), (7, 8)))

    def _relative(self, hu: np.ndarray, lesion_hu: float) -> np.ndarray:
        """-0.5 for the lung and 0.5 for the lesion, be it solid or ground glass."""
        lung_hu = self._levels[0]
        return np.clip((hu - lung_hu) / max(lesion_hu - lung_hu, LEAST_CONTRAST_HU), -0.5, 2) - 0.5


def _lattice(line: RecistLine, axes: np.ndarray, zoom: float, size: int) -> Grid:
    steps = np.full(3, 2 * radius_mm(line, zoom) / size)
    origin = line.midpoint - (size - 1) / 2 * steps @ axes
    return Grid((size, size, size), tuple(steps), tuple(origin), tuple(axes[::-1].T.ravel()))


def _soft_tissue(hu: np.ndarray) -> np.ndarray:
    """A mediastinal display window, which tells fat, muscle and enhanced blood apart."""
    return np.clip(hu / 150 + 1, 0, 2.5)


def _interpolated(field: np.ndarray, mapping: np.ndarray, indices: np.ndarray) -> np.ndarray:
    values = np.empty((len(indices), field.shape[-1]), np.float32)
    interpolate(np.ascontiguousarray(field), mapping, np.ascontiguousarray(indices, np.float32), values)
    return values


@cache
def _indices(size: int) -> np.ndarray:
    return np.indices((size, size, size), np.float32).reshape(3, -1).T.copy()


@cache
def _positions(size: int) -> np.ndarray:
    return ((2 * _indices(size) + 1) / size - 1).reshape(size, size, size, 3)


@cache
def _radii(size: int) -> np.ndarray:
    return np.linalg.norm(_positions(size), axis=-1)


CELL_RADII = _radii(CELLS)
"""How far out each cell lies. The window ends at 1."""
