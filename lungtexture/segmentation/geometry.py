"""Points and straight segments, set against a grid of voxels."""

from __future__ import annotations

import numpy as np

from lungtexture.image import Grid, RecistLine


def heading(line: RecistLine) -> np.ndarray:
    """The line's direction, of length one."""
    return np.diff(line.points, axis=0)[0] / line.length_mm


def voxel_at(grid: Grid, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index of the voxel that holds each position, or else the nearest. Rounding noise does not decide a tie."""
    index = np.floor(grid.to_index(points) + 0.5 + 1e-6).astype(int)
    return tuple(np.clip(index, 0, np.subtract(grid.shape, 1)).T)


def voxels_along(grid: Grid, ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index of the voxels on the segment between two positions, in order and with repeats."""
    steps = 2 * int(np.linalg.norm(ends[1] - ends[0]) / min(grid.spacing)) + 3
    return voxel_at(grid, np.linspace(ends[0], ends[1], steps))


def along_mm(grid: Grid, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """How far each voxel lies from `origin` in a direction."""
    terms = zip(np.ogrid[grid.box], direction @ grid.affine[:3, :3], strict=True)
    return sum((index * step for index, step in terms), (grid.origin - origin) @ direction)


def distance_mm(grid: Grid, ends: np.ndarray) -> np.ndarray:
    """Each voxel's distance from the segment between two positions."""
    length_mm = np.linalg.norm(ends[1] - ends[0]) + 1e-9
    along = along_mm(grid, ends[0], (ends[1] - ends[0]) / length_mm)
    past = along - np.clip(along, 0, length_mm)
    return np.sqrt(np.maximum(grid.distance_mm(ends[0]) ** 2 - along**2, 0) + past**2)
