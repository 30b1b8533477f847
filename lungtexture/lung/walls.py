"""Where the pleura runs behind dense tissue: on the quadric that fits a ring of the lung's surface around it.

A wall is ten coefficients of the terms 1, z, y, x, zz, yy, xx, zy, yx and xz, in millimetres from the ring's centre.
Their sum is about the height above the wall, which is negative on the lung's side.
"""

from __future__ import annotations

import math

import numpy as np

from lungtexture.jit import kernel, summing_kernel

RING_MM = 10.0
"""The width of a ring."""
SECTORS = 12

_SHALLOWEST_MM, _SHALLOWEST_PER_RADIUS = 3.5, 0.2
"""How far below its wall a centre must lie. The wider the ring, the less sure is the wall within it."""
_LEAST_FACING = -0.3
"""The cosine between normals. Below it, a point is on the far side of a thin lung."""
_SUNKEN_MM = (math.inf, 5.0, 2.5, 1.5)
"""Each fit leaves out the points so far below the last one: they are on dense tissue too."""
_SLOPE_WEIGHT_MM2 = 4.0
_STIFFNESS_MM4 = 30.0
"""The cost of the second-order terms. Without it a flat ring also fits any pair of parallel planes."""
_ON_WALL_MM, _ON_WALL_SLOPE = 1.5, 0.5
_SLOPE_TERMS = np.array([(1, 4, 7, 9), (2, 7, 5, 8), (3, 9, 8, 6)])
_SLOPE_FACTORS = np.array([(1.0, 2, 1, 1), (1, 1, 2, 1), (1, 1, 1, 2)])
"""The slope along an axis is the sum of these coefficients, times these factors, times 1, z, y and x."""


def fit_walls(surface: np.ndarray, centres: np.ndarray, radius_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """The wall around each centre, and the share of the ring that lies on it, by sector.

    Rows of `surface` and `centres` are a point and its outward normal. A centre that is not sunken has no shares.
    """
    walls, shares = np.zeros((len(centres), 10)), np.zeros((len(centres), SECTORS))
    _fit_walls(surface, centres, radius_mm, np.empty_like(surface), walls, shares)
    return walls, shares


def curvatures(walls: np.ndarray) -> np.ndarray:
    """Both principal curvatures of each wall above its centre, per millimetre. A convex lung's are positive."""
    bends = walls[:, _SLOPE_TERMS[:, 1:]] * _SLOPE_FACTORS[:, 1:]
    tangents = np.linalg.svd(walls[:, None, 1:4])[2][:, 1:]
    return np.linalg.eigvalsh(tangents @ bends @ tangents.swapaxes(1, 2))


@kernel
def height(wall: np.ndarray, z: float, y: float, x: float) -> float:
    return (
        wall[0]
        + z * (wall[1] + wall[4] * z + wall[7] * y)
        + y * (wall[2] + wall[5] * y + wall[8] * x)
        + x * (wall[3] + wall[6] * x + wall[9] * z)
    )


@kernel
def _fit_walls(
    surface: np.ndarray, centres: np.ndarray, radius_mm: float, room: np.ndarray, walls: np.ndarray, shares: np.ndarray
) -> None:
    depth_mm = max(_SHALLOWEST_MM, _SHALLOWEST_PER_RADIUS * radius_mm)
    for n in range(len(centres)):
        ring = room[: _gather_ring(surface, centres[n], radius_mm, room)]
        if len(ring) < 3 * SECTORS:
            continue
        for sunken_mm in _SUNKEN_MM:
            _solve(_equations(ring, walls[n], sunken_mm), walls[n])
            if walls[n, 0] > -depth_mm / 2:
                break
        if walls[n, 0] <= -depth_mm:
            _add_shares(ring, walls[n], shares[n])


@kernel
def _gather_ring(surface: np.ndarray, centre: np.ndarray, radius_mm: float, ring: np.ndarray) -> int:
    count = 0
    for p in range(len(surface)):
        z, y, x = surface[p, 0] - centre[0], surface[p, 1] - centre[1], surface[p, 2] - centre[2]
        if radius_mm**2 <= z * z + y * y + x * x <= (radius_mm + RING_MM) ** 2:
            facing = 0.0
            for axis in range(3):
                ring[count, axis], ring[count, 3 + axis] = surface[p, axis] - centre[axis], surface[p, 3 + axis]
                facing += surface[p, 3 + axis] * centre[3 + axis]
            count += facing > _LEAST_FACING
    return count


@kernel
def _equations(ring: np.ndarray, last: np.ndarray, sunken_mm: float) -> np.ndarray:
    """The normal equations of least squares: at each point the height is zero, and the slope is the normal."""
    terms, count = np.empty((13, len(ring))), 0
    sums, equations = np.empty((10, 10)), np.zeros((10, 11))
    for p in range(len(ring)):
        z, y, x = ring[p, 0], ring[p, 1], ring[p, 2]
        if height(last, z, y, x) >= -sunken_mm:
            point = (1.0, z, y, x, z * z, y * y, x * x, z * y, y * x, x * z, ring[p, 3], ring[p, 4], ring[p, 5])
            for row in range(13):
                terms[row, count] = point[row]
            count += 1
    for row in range(10):
        for column in range(row + 1):
            sums[row, column] = sums[column, row] = _dot(terms, row, column, count)
            equations[row, column] = equations[column, row] = sums[row, column]
        equations[row, row] += _STIFFNESS_MM4 * count if row > 3 else 1e-6
    for axis in range(3):
        for a in range(4):
            row, weight = _SLOPE_TERMS[axis, a], _SLOPE_WEIGHT_MM2 * _SLOPE_FACTORS[axis, a]
            equations[row, 10] += weight * _dot(terms, a, 10 + axis, count)
            for b in range(4):
                equations[row, _SLOPE_TERMS[axis, b]] += weight * _SLOPE_FACTORS[axis, b] * sums[a, b]
    return equations


@summing_kernel
def _dot(rows: np.ndarray, first: int, second: int, count: int) -> float:
    total = 0.0
    for p in range(count):
        total += rows[first, p] * rows[second, p]
    return total


@kernel
def _solve(equations: np.ndarray, unknowns: np.ndarray) -> None:
    """Gauss-Jordan elimination. numba's own solver would load LAPACK, which takes longer than finding the lung."""
    for pivot in range(10):
        for row in range(10):
            if row != pivot:
                factor = equations[row, pivot] / equations[pivot, pivot]
                for column in range(pivot, 11):
                    equations[row, column] -= factor * equations[pivot, column]
    for row in range(10):
        unknowns[row] = equations[row, 10] / equations[row, row]


@kernel
def _add_shares(ring: np.ndarray, wall: np.ndarray, shares: np.ndarray) -> None:
    """Points count for less the further they are from the wall, and not at all if they face another way."""
    tilt, turn = math.atan2(math.hypot(wall[2], wall[3]), wall[1]), math.atan2(wall[2], wall[3])
    sin_tilt, cos_tilt, sin_turn, cos_turn = math.sin(tilt), math.cos(tilt), math.sin(turn), math.cos(turn)
    for p in range(len(ring)):
        z, y, x = ring[p, 0], ring[p, 1], ring[p, 2]
        askew = (
            ((height(wall, z + 1, y, x) - height(wall, z - 1, y, x)) / 2 - ring[p, 3]) ** 2
            + ((height(wall, z, y + 1, x) - height(wall, z, y - 1, x)) / 2 - ring[p, 4]) ** 2
            + ((height(wall, z, y, x + 1) - height(wall, z, y, x - 1)) / 2 - ring[p, 5]) ** 2
        )
        closeness = 1 - (height(wall, z, y, x) / _ON_WALL_MM) ** 2
        if closeness > 0 and askew < _ON_WALL_SLOPE**2:
            angle = math.atan2(y * cos_turn - x * sin_turn, (y * sin_turn + x * cos_turn) * cos_tilt - z * sin_tilt)
            shares[int((angle / math.tau + 1) * SECTORS) % SECTORS] += closeness / len(ring)
