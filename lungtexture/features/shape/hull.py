"""The convex hull of a mask's surface mesh.

The mesh's vertices are the centres of the mask's outer voxel faces. In half voxels they are whole numbers, so every
test below is exact, and the many coplanar points need no tolerance. Scaling to millimetres keeps a hull a hull.
Qhull would make the unfiltered families 17 to 30% slower (tools.benchmarks.handwritten).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lungtexture.image import Point
from lungtexture.jit import kernel


class Hull(NamedTuple):
    points: np.ndarray
    """The corners in millimetres, `(3, n)`."""
    volume: float
    area: float
    diameter: float


def convex_hull(outline: np.ndarray, spacing_kji: Point) -> Hull:
    """Of a mask with an empty border."""
    points = _candidates(outline.view(np.uint8))
    faces = _faces(points)
    return Hull(*_measure(points, faces, spacing_kji))


@kernel
def _candidates(mask: np.ndarray) -> np.ndarray:
    """The mesh vertices at the corners of each slice's convex outline. The first four span a tetrahedron."""
    depth, height, width = mask.shape
    points, found = np.empty((10 * depth * height + 4, 3)), 4
    chain_j, chain_i = np.empty(height, np.int64), np.empty(height, np.int64)
    steps = ((-1, 0, 0), (0, -1, 0), (0, 0, -1), (0, 0, 1), (0, 1, 0), (1, 0, 0))
    for k in range(1, depth - 1):
        for side in (-1, 1):
            length = 0
            for j in range(1, height - 1):
                i = 1 if side < 0 else width - 2
                while 0 < i < width - 1 and not mask[k, j, i]:
                    i -= side
                if not mask[k, j, i]:
                    continue
                while length > 1:
                    back_j, back_i = chain_j[length - 2], chain_i[length - 2]
                    bulge = (chain_i[length - 1] - back_i) * (j - back_j) - (i - back_i) * (
                        chain_j[length - 1] - back_j
                    )
                    if bulge * side > 0:
                        break
                    length -= 1
                chain_j[length], chain_i[length] = j, i
                length += 1
            for n in range(length):
                j, i = chain_j[n], chain_i[n]
                if found == 4:  # The faces of any voxel lie within the hull.
                    for corner in range(4):
                        dk, dj, di = steps[corner]
                        points[corner, 0], points[corner, 1], points[corner, 2] = 2 * k + dk, 2 * j + dj, 2 * i + di
                # A face can be a corner only if the hull there may look more along its axis than along any other.
                rise = side * (i - chain_i[n - 1]) / (j - chain_j[n - 1]) if n else np.inf
                fall = side * (chain_i[n + 1] - i) / (chain_j[n + 1] - j) if n + 1 < length else -np.inf
                for dk, dj, di in steps:
                    if dk:
                        beyond = mask[k + dk]
                        facing = not (beyond[j - 1, i] | beyond[j + 1, i] | beyond[j, i - 1] | beyond[j, i + 1])
                    else:
                        facing = rise > 1 if dj < 0 else fall < -1 if dj else di == side and rise > -1 and fall < 1
                    if facing and not mask[k + dk, j + dj, i + di]:
                        points[found, 0], points[found, 1], points[found, 2] = 2 * k + dk, 2 * j + dj, 2 * i + di
                        found += 1
    return points[:found]


@kernel
def _plane(points: np.ndarray, a: int, b: int, c: int) -> tuple[float, float, float, float]:
    """A triangle's normal, twice its area long, and that normal's product with its points."""
    u0, u1, u2 = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
    v0, v1, v2 = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
    n0, n1, n2 = u1 * v2 - u2 * v1, u2 * v0 - u0 * v2, u0 * v1 - u1 * v0
    return n0, n1, n2, n0 * points[a, 0] + n1 * points[a, 1] + n2 * points[a, 2]


@kernel
def _faces(points: np.ndarray) -> np.ndarray:
    """The hull's outward triangles. Each point in turn replaces the faces that it sees by a fan to their rim."""
    count = len(points)
    faces, planes = np.empty((2 * count, 3), np.int64), np.empty((4, 2 * count))
    edges = np.empty(6 * count, np.int64)  # Each holds two points' numbers.
    # The hull starts as one triangle, seen from both sides.
    for face in range(2):
        faces[face, 0], faces[face, 1], faces[face, 2] = 0, 1 + face, 2 - face
        plane = _plane(points, faces[face, 0], faces[face, 1], faces[face, 2])
        planes[0, face], planes[1, face], planes[2, face], planes[3, face] = plane
    size = 2
    for turn in range(3, count):
        # A large prime stride scatters the order, so that most points are inside by the time they come.
        point = 3 + (turn - 3) * 1_000_000_007 % (count - 3)
        p0, p1, p2 = points[point, 0], points[point, 1], points[point, 2]
        seen = 0
        for face in range(size):
            seen += planes[0, face] * p0 + planes[1, face] * p1 + planes[2, face] * p2 > planes[3, face]
        last, rim = np.uint64(size), 0
        while seen:
            last -= np.uint64(1)
            if planes[0, last] * p0 + planes[1, last] * p1 + planes[2, last] * p2 > planes[3, last]:
                seen, size = seen - 1, size - 1
                for corner in range(3):
                    edges[rim + corner] = faces[last, corner] << 32 | faces[last, (corner + 1) % 3]
                rim += 3
                for corner in range(3):
                    faces[last, corner] = faces[size, corner]
                for part in range(4):
                    planes[part, last] = planes[part, size]
        for edge in range(rim):
            a, b, shared = edges[edge] >> 32, edges[edge] & 0xFFFFFFFF, False
            for other in range(rim):
                shared |= edges[other] == b << 32 | a
            if not shared:
                faces[size, 0], faces[size, 1], faces[size, 2] = a, b, point
                planes[0, size], planes[1, size], planes[2, size], planes[3, size] = _plane(points, a, b, point)
                size += 1
    return faces[:size]


@kernel
def _measure(points: np.ndarray, faces: np.ndarray, spacing_kji: Point) -> tuple[np.ndarray, float, float, float]:
    """The fields of `Hull`. The points are scaled to millimetres in place."""
    for n in range(len(points)):
        for axis in range(3):
            points[n, axis] *= spacing_kji[axis] / 2
    volume, area, longest = 0.0, 0.0, np.int64(0)
    used = np.zeros(len(points), np.uint8)
    for face in range(len(faces)):
        n0, n1, n2, offset = _plane(points, faces[face, 0], faces[face, 1], faces[face, 2])
        volume += offset / 6
        area += math.sqrt(n0 * n0 + n1 * n1 + n2 * n2) / 2
        used[faces[face, 0]] = used[faces[face, 1]] = used[faces[face, 2]] = 1
    corners, found = np.empty((3, len(faces) // 2 + 2)), 0  # By Euler's formula.
    for n in range(len(points)):
        if used[n]:
            k, j, i = corners[0, found], corners[1, found], corners[2, found] = points[n, 0], points[n, 1], points[n, 2]
            for other in range(found):
                dk, dj, di = corners[0, other] - k, corners[1, other] - j, corners[2, other] - i
                # Positive numbers sort as their bits do, and the maximum of whole numbers is vectorised.
                longest = max(longest, np.float64(dk * dk + dj * dj + di * di).view(np.int64))
            found += 1
    return corners, volume, area, math.sqrt(np.int64(longest).view(np.float64))
