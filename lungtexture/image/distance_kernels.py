"""The loops behind `distance.signed_distance`."""

from __future__ import annotations

import numpy as np

from lungtexture.jit import kernel

FAR_MM = 1e4
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
SMOOTHING_PIXELS = len(_BINOMIAL) // 2
_NEAREST_TO_CENTRE = 0.02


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
                distance = np.sqrt(min(down[j, i], across[i, j]))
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
        for i in range(columns):
            squared[j, i] = min(squared[j, i], squared[j + 1, i] + np.float32(row_mm))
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
    apexes, lifts, starts = np.empty(columns), np.empty(columns), np.empty(columns + 1)
    for row in plane:
        last = -1
        for i in range(columns):
            if row[i] >= FAR_MM:
                continue
            x = i * step_mm
            lift = np.float64(row[i]) ** 2 + x * x
            while last > 0 and lift - lifts[last] <= 2 * (x - apexes[last]) * starts[last]:
                last -= 1
            last += 1
            starts[last] = (lift - lifts[last - 1]) / (2 * (x - apexes[last - 1])) if last else -np.inf
            apexes[last], lifts[last] = x, lift
        starts[last + 1] = np.inf
        nearest = 0
        for i in range(columns):
            x = i * step_mm
            while starts[nearest + 1] < x:
                nearest += 1
            row[i] = lifts[nearest] + x * (x - 2 * apexes[nearest])


@kernel
def halfway_sections(sections: np.ndarray) -> np.ndarray:
    """The sections with one more between each two. It follows their curvature, but never overshoots at a step."""
    count, pixels = sections.shape
    refined = np.empty((2 * count - 1, pixels), np.float32)
    for k in range(count):
        for p in range(pixels):
            refined[2 * k, p] = sections[k, p]
    for k in range(count - 1):
        low, high = max(k, 1), min(k + 1, count - 2)
        for p in range(pixels):
            first = sections[low - 1, p] - sections[low, p] + (sections[low + 1, p] - sections[low, p])
            second = sections[high - 1, p] - sections[high, p] + (sections[high + 1, p] - sections[high, p])
            bound = np.float32(2) * max(min(first, second), min(max(first, second), np.float32(0)))
            bend = min(max((first + second) * np.float32(0.5), -abs(bound)), abs(bound))
            here, there = sections[k, p], sections[k + 1, p]
            middle = (here + there) * np.float32(0.5) - bend * np.float32(0.125)
            refined[2 * k + 1, p] = min(max(middle, min(here, there)), max(here, there))
    return refined


@kernel
def profile_distances(sections: np.ndarray, heights: np.ndarray, levels: np.ndarray, reach_mm: float) -> np.ndarray:
    """For each level and pixel, the distance from `(level, 0)` to the polyline through `(heights, sections)`."""
    _, rows, columns = sections.shape
    distances = np.empty((len(levels), rows, columns), np.float32)
    squared = np.empty((len(levels), columns), np.float32)
    inverse = np.empty(columns, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for j in range(rows):
        squared[:] = reach_mm**2
        for s in range(len(heights) - 1):
            first, second, rise = sections[s, j], sections[s + 1, j], np.float32(heights[s + 1] - heights[s])
            for i in range(columns):
                inverse[i] = one / (rise * rise + (second[i] - first[i]) * (second[i] - first[i]) + np.float32(1e-12))
            lowest = np.searchsorted(levels, heights[s] - reach_mm)
            for k in range(lowest, np.searchsorted(levels, heights[s + 1] + reach_mm)):
                offset, best = np.float32(heights[s] - levels[k]), squared[k]
                for i in range(columns):
                    run = second[i] - first[i]
                    share = min(max(-(offset * rise + first[i] * run) * inverse[i], zero), one)
                    dz, dr = offset + share * rise, first[i] + share * run
                    best[i] = min(best[i], dz * dz + dr * dr)
        for k in range(len(levels)):
            for i in range(columns):
                distances[k, j, i] = np.sqrt(squared[k, i])
    return distances
