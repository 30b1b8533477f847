"""Pits in a smooth pleura, at any site: dense tissue between the aerated lung and the wall that runs on behind it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from lungtexture.jit import kernel
from lungtexture.lung.walls import RING_MM, curvatures, fit_walls, height

_RADII_MM = (14.0, 19.0, 25.0, 32.0, 40.0, 50.0)
_CENTRES_APART, _POINTS_APART = 0.35, 0.13
"""As shares of the ring's radius."""
_POINTS_APART_MM, _BLUR_MM = 3.5, 2.0
_FLAT_PER_MM = 0.003
_LEAST_SHARE, _LEAST_SECTOR = 0.7, 0.4
"""How much of a ring must lie on its wall, and how much of each sector, against the mean sector."""
_LEAST_CONVEX_SHARE, _LEAST_CONVEX_SECTOR, _MOST_CONVEX_GAPS = 0.4, 0.2, 3
"""Less is asked of a convex wall, since the heart, the aorta and the diaphragm make the lung concave."""
_MERIT_PER_MM = 0.003
"""Wide rings are preferred a little: a narrow one may lie on the flank of the lesion itself."""
_FILM_MM = 2.0
"""A pit does not spread through gaps this thin between lung and wall, such as the imprint of a rib."""
_PLEURA_MM = 0.5
_BONE_HU, _MOST_BONE = 200, 0.01
"""A pit with more than this share of bone or contrast is a rib or a vessel, or its wall runs too far out."""


def pits(lung: np.ndarray, hu: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """One lung with its pits filled, each by the best wall that closes it."""
    filled, visits = lung.copy(), np.zeros(lung.shape, np.int32)
    room = np.empty((lung.size, 3), np.int32)
    rings = sorted(_rings(_surface(lung, spacing)), key=lambda ring: -ring[0])
    for visit, (_, centre, reach_mm, wall) in enumerate(rings, 1):
        room[0] = np.round((centre[:3] + _FILM_MM * centre[3:]) / spacing).clip(0, np.subtract(lung.shape, 1))
        if filled[tuple(room[0])]:
            continue
        pit = room[: _flood(lung, spacing, centre, reach_mm, wall, visits, visit, room)]
        if len(pit) > 1 and np.mean(hu[tuple(pit.T)] > _BONE_HU) <= _MOST_BONE:
            _fill(filled, pit, spacing, centre, wall)
    return filled


def _rings(surface: np.ndarray) -> Iterator[tuple[float, np.ndarray, float, np.ndarray]]:
    """The merit, centre, outer radius and wall of each ring that lies on one wall, above its centre."""
    for radius_mm in _RADII_MM:
        points = surface[_thinned(surface[:, :3], _POINTS_APART * radius_mm)]
        centres = points[_thinned(points[:, :3], _CENTRES_APART * radius_mm)]
        walls, sectors = fit_walls(points, centres, radius_mm)
        fitted = sectors.sum(axis=1) >= _LEAST_CONVEX_SHARE
        centres, walls, sectors = centres[fitted], walls[fitted], sectors[fitted]
        shares, evenness, bends = sectors.sum(axis=1), sectors / sectors.mean(axis=1, keepdims=True), curvatures(walls)
        convex = (bends.mean(axis=1) > _FLAT_PER_MM) & (bends.min(axis=1) > -_FLAT_PER_MM)
        closed = (shares >= _LEAST_SHARE) & (evenness.min(axis=1) >= _LEAST_SECTOR)
        nearly_closed = (evenness < _LEAST_CONVEX_SECTOR).sum(axis=1) <= _MOST_CONVEX_GAPS
        for n in np.flatnonzero(closed | convex & nearly_closed):
            yield shares[n] + _MERIT_PER_MM * radius_mm, centres[n], radius_mm + RING_MM, walls[n]


def _surface(lung: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Points on the lung's surface in millimetres, finer than its samples, each followed by its outward normal."""
    edge = np.argwhere(lung & ~ndimage.binary_erosion(lung, border_value=1))
    edge = edge[_thinned(edge * spacing, _POINTS_APART_MM)]
    blurred = np.pad(ndimage.gaussian_filter(lung, _BLUR_MM / spacing, output=np.float32, truncate=2.5), 1, "edge")
    drops = [blurred[tuple((edge + 1 - step).T)] - blurred[tuple((edge + 1 + step).T)] for step in np.eye(3, dtype=int)]
    slopes = np.column_stack(drops) / (2 * spacing)
    steepness = np.linalg.norm(slopes, axis=1, keepdims=True).clip(1e-6)
    depths_mm = ((blurred[tuple((edge + 1).T)][:, None] - 0.5) / steepness).clip(-1, spacing.max())
    return np.hstack([edge * spacing + depths_mm * slopes / steepness, slopes / steepness])


def _thinned(points: np.ndarray, apart_mm: float) -> np.ndarray:
    """The index of the point nearest the middle of each cube."""
    cubes, within = np.divmod(points, apart_mm)
    order = np.argsort(np.linalg.norm(within - apart_mm / 2, axis=1), kind="stable")
    return order[np.unique(cubes[order] @ (2.0**32, 2.0**16, 1), return_index=True)[1]]


@kernel
def _flood(
    lung: np.ndarray,
    spacing: np.ndarray,
    centre: np.ndarray,
    reach_mm: float,
    wall: np.ndarray,
    visits: np.ndarray,
    visit: int,
    pit: np.ndarray,
) -> int:
    """List the samples between lung and wall, from `pit[0]` on. Their count is 0 if they run out through the ring."""
    done, count = 0, 1
    while done < count:
        for dk, dj, di in ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)):
            k, j, i = pit[done, 0] + dk, pit[done, 1] + dj, pit[done, 2] + di
            if not (0 <= k < lung.shape[0] and 0 <= j < lung.shape[1] and 0 <= i < lung.shape[2]):
                return 0
            z, y, x = k * spacing[0] - centre[0], j * spacing[1] - centre[1], i * spacing[2] - centre[2]
            if lung[k, j, i] or visits[k, j, i] == visit or not height(wall, z, y, x) < -_FILM_MM:
                continue
            if z * z + y * y + x * x > reach_mm**2:
                return 0
            visits[k, j, i] = visit
            pit[count, 0], pit[count, 1], pit[count, 2] = k, j, i
            count += 1
        done += 1
    return count


@kernel
def _fill(filled: np.ndarray, pit: np.ndarray, spacing: np.ndarray, centre: np.ndarray, wall: np.ndarray) -> None:
    """Add a pit, and the film between it and the wall."""
    for n in range(len(pit)):
        for k in range(max(pit[n, 0] - 2, 0), min(pit[n, 0] + 3, filled.shape[0])):
            for j in range(max(pit[n, 1] - 2, 0), min(pit[n, 1] + 3, filled.shape[1])):
                for i in range(max(pit[n, 2] - 2, 0), min(pit[n, 2] + 3, filled.shape[2])):
                    if not filled[k, j, i]:
                        z, y, x = k * spacing[0] - centre[0], j * spacing[1] - centre[1], i * spacing[2] - centre[2]
                        filled[k, j, i] = -2 * _FILM_MM < height(wall, z, y, x) < _PLEURA_MM
        filled[pit[n, 0], pit[n, 1], pit[n, 2]] = True
