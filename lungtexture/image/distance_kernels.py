"""The loops behind `distance.signed_distance`.

Distance transforms measure to voxel centres, not to a contour. A tree of its points, scipy's KDTree, would make
distances take 5 to 19 times as long (tools.benchmarks.handwritten).
"""

from __future__ import annotations

import numpy as np

from lungtexture.jit import kernel

FAR_MM = 1e4
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
SMOOTHING_PIXELS = len(_BINOMIAL) // 2
_NEAREST_TO_CENTRE = 0.02
_BLOCK = 256
"""Pixels handled at once: few enough for their profiles to stay in the cache."""


@kernel
def contour_distances(mask: np.ndarray, row_mm: float, column_mm: float) -> np.ndarray:
    """Each pixel's signed distance to the contour in its own slice. The mask keeps clear of the slices' edges."""
    distances = np.empty(mask.shape, np.float32)
    for k in range(mask.shape[0]):
        plane = mask[k]
        down = _squared_distances(plane, row_mm, column_mm)
        across = _squared_distances(np.ascontiguousarray(plane.T), column_mm, row_mm)
        for j in range(plane.shape[0]):
            for i in range(plane.shape[1]):
                distance = np.sqrt(np.minimum(down[j, i], across[i, j]))
                distances[k, j, i] = -distance if plane[j, i] else distance
    return distances


@kernel
def _squared_distances(plane: np.ndarray, row_mm: float, column_mm: float) -> np.ndarray:
    """To the points where the contour crosses a column of pixel centres."""
    rows, columns = plane.shape
    squared = np.full((rows, columns), FAR_MM, np.float32)
    for j in range(1, rows):
        for i in range(columns):
            squared[j, i] = squared[j - 1, i] + np.float32(row_mm)
        for i in range(columns):
            if plane[j, i] != plane[j - 1, i]:
                share = _crossing(plane, j - 1, i)
                squared[j - 1, i] = min(squared[j - 1, i], share * row_mm)
                squared[j, i] = (1 - share) * row_mm
    for j in range(rows - 2, -1, -1):
        here, below = squared[j], squared[j + 1]
        for i in range(columns):
            here[i] = np.minimum(here[i], below[i] + np.float32(row_mm))
    _spread_along_rows(squared, column_mm)
    return squared


@kernel
def _crossing(plane: np.ndarray, j: int, i: int) -> float:
    """How far from pixel `(j, i)` towards the one below the blurred mask passes one half.

    The contour is thus smooth, not a staircase. Detail that blurring would erase keeps its pixels' faces.
    """
    here = below = 0.0
    for row in range(len(_BINOMIAL)):
        for column in range(len(_BINOMIAL)):
            weight = _BINOMIAL[row] * _BINOMIAL[column]
            y, x = j + row - SMOOTHING_PIXELS, i + column - SMOOTHING_PIXELS
            here += weight * (plane[y, x] == plane[j, i])
            below += weight * (plane[y + 1, x] == plane[j, i])
    if here < 0.45 or below > 0.55 or here <= below:
        return 0.5
    return min(max((here - 0.5) / (here - below), _NEAREST_TO_CENTRE), 1 - _NEAREST_TO_CENTRE)


@kernel
def _spread_along_rows(plane: np.ndarray, step_mm: float) -> None:
    """Turn distances along columns into squared distances in the plane, by each row's lower envelope of parabolas."""
    columns = plane.shape[1]
    apexes, lifts, takers = np.empty(columns), np.empty(columns), np.empty(columns + 1, np.uint32)
    for row in plane:
        count = 0
        for i in range(columns):
            if row[i] >= FAR_MM:
                continue
            x = i * step_mm
            lift = np.float64(row[i]) ** 2 + x * x
            while count > 1:
                run, rise = apexes[count - 1] - apexes[count - 2], lifts[count - 1] - lifts[count - 2]
                if (lift - lifts[count - 1]) * run > (x - apexes[count - 1]) * rise:
                    break
                count -= 1
            apexes[count], lifts[count] = x, lift
            count += 1
        # Noting the column at which each parabola takes over spares a branch that the processor can't foresee.
        takers[:] = 0
        for n in range(1, count):
            meeting = (lifts[n] - lifts[n - 1]) / (2 * step_mm * (apexes[n] - apexes[n - 1]))
            takers[int(min(max(meeting + 1, 0), columns))] = n
        nearest = takers[0]
        for i in range(columns):
            x, nearest = i * step_mm, max(nearest, takers[i])
            row[i] = lifts[nearest] + x * (x - 2 * apexes[nearest])


@kernel
def body_distances(profiles: np.ndarray, heights: np.ndarray, levels: np.ndarray, limit_mm: float) -> np.ndarray:
    """For each level and pixel, the squared distance from `(level, 0)` to the pixel's profile, up to a limit.

    A profile is a column of `profiles`: a polyline with a node at each of `heights`.
    """
    squared = np.full((len(levels), profiles.shape[1]), limit_mm**2, np.float32)
    tilts, scales = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for start in range(0, profiles.shape[1], _BLOCK):
        for s in range(len(heights) - 1):
            first, second = profiles[s, start : start + _BLOCK], profiles[s + 1, start : start + _BLOCK]
            rise = np.float32(heights[s + 1] - heights[s])
            for p in range(len(first)):
                run = second[p] - first[p]
                inverse = one / (rise * rise + run * run + np.float32(1e-12))
                tilts[p], scales[p] = -first[p] * run * inverse, rise * inverse
            lowest = np.searchsorted(levels, heights[s] - limit_mm)
            for k in range(lowest, np.searchsorted(levels, heights[s + 1] + limit_mm)):
                offset, best = np.float32(heights[s] - levels[k]), squared[k, start : start + _BLOCK]
                for p in range(len(first)):
                    share = tilts[p] - offset * scales[p]
                    share = share if share > zero else zero
                    share = share if share < one else one
                    dz, dr = offset + share * rise, first[p] + share * (second[p] - first[p])
                    best[p] = np.minimum(best[p], dz * dz + dr * dr)  # The built-in min is a slow masked store.
    return squared
