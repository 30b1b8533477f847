"""Kernels from texture matrices to features: a row per matrix, in the catalogue's order, NaN where undefined.

The sparse matrices are those of `matrices.merge`, so the work follows the cells that are not zero.
"""

from __future__ import annotations

import math

import numpy as np

from lungtexture.jit import kernel

_COUNTS = np.arange(2048.0)
_COUNT_TIMES_LOG = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


@kernel
def _times_log(count: float) -> float:
    """A whole number times its logarithm. The entropy of counts with sum N is (this of N - the sum of these) / N."""
    return _COUNT_TIMES_LOG[np.uint64(np.int64(count))] if count < len(_COUNT_TIMES_LOG) else count * math.log2(count)


@kernel
def _moments(counts: np.ndarray, first: np.int64, stop: np.int64) -> tuple[float, float, float, float, float]:
    """The mean, the second to fourth central moments, and the entropy of a stretch of a histogram, which is cleared."""
    total = mean = second = third = fourth = logs = 0.0
    for value in range(first, stop):
        total += counts[value]
        mean += counts[value] * value
    mean /= total
    for value in range(first, stop):
        weighted = counts[value] * (value - mean) * (value - mean)
        second += weighted
        third += weighted * (value - mean)
        fourth += weighted * (value - mean) * (value - mean)
        logs += _times_log(counts[value])
        counts[value] = 0
    return mean, second / total, third / total, fourth / total, (_times_log(total) - logs) / total


@kernel
def cooccurrence_features(
    rows: np.ndarray, columns: np.ndarray, counts: np.ndarray, starts: np.ndarray, top: int
) -> np.ndarray:
    """The 25 features of symmetric matrices, given by their cells with row <= column, which count each pair once."""
    table = np.empty((len(starts) - 1, 25))
    singles, differences, sums = np.zeros(top + 1), np.zeros(top + 1), np.zeros(2 * top + 1)
    for matrix in range(len(table)):
        pairs = logs = squares = largest = 0.0
        low, high = np.int64(top), np.int64(0)
        for n in range(starts[matrix], starts[matrix + 1]):
            row, column, count = rows[n], columns[n], float(counts[n])
            singles[row] += count
            singles[column] += count
            differences[column - row] += count
            sums[column + row] += count
            pairs += count
            # The symmetric matrix holds the count twice: doubled on the diagonal, else in two cells.
            cell, copies = (2 * count, 1.0) if row == column else (count, 2.0)
            logs += copies * _times_log(cell)
            squares += copies * cell * cell
            largest = max(largest, cell)
            low, high = min(low, np.int64(row)), max(high, np.int64(column))

        inverse = inverse_norm = moment = moment_norm = inverse_variance = 0.0
        for gap in range(high - low + 1):
            share = differences[gap] / pairs
            inverse += share / (1 + gap)
            inverse_norm += share / (1 + gap / top)
            moment += share / (1 + gap * gap)
            moment_norm += share / (1 + gap * gap / (top * top))
            inverse_variance += share / (gap * gap) if gap else 0.0
        mean, variance, _, _, entropy = _moments(singles, low, high + 1)
        gap_mean, gap_variance, _, _, gap_entropy = _moments(differences, np.int64(0), high - low + 1)
        sum_mean, tendency, shade, prominence, sum_entropy = _moments(sums, 2 * low, 2 * high + 1)
        joint_entropy = (_times_log(2 * pairs) - logs) / (2 * pairs)
        contrast = gap_variance + gap_mean * gap_mean
        covariance = (tendency - contrast) / 4
        information = max(2 * entropy - joint_entropy, 0.0) if high > low else np.nan
        features = (
            largest / (2 * pairs), mean, variance, joint_entropy, gap_mean, gap_variance, gap_entropy,
            sum_mean, tendency, sum_entropy, squares / (4 * pairs * pairs), contrast, gap_mean,
            inverse, inverse_norm, moment, moment_norm, inverse_variance, covariance / variance,
            covariance + mean * mean, tendency, shade, prominence,
            -information / entropy, math.sqrt(1 - math.exp(-2 * information)),
        )  # fmt: skip
        for n in range(len(features)):
            table[matrix, n] = features[n] if pairs else np.nan
    return table


@kernel
def size_features(
    rows: np.ndarray, columns: np.ndarray, counts: np.ndarray, starts: np.ndarray, voxels: np.ndarray, top: int
) -> np.ndarray:
    """The 16 features that runs, zones, distances and dependences share, and then the energy.

    Rows are levels, and columns are sizes. `voxels` is the number that each matrix was counted from.
    """
    table = np.empty((len(starts) - 1, 17))
    widest = np.uint32(0)
    for n in range(starts[-1]):
        widest = max(widest, columns[n])
    by_level, by_size = np.zeros(top + 1), np.zeros(widest + 1)
    for matrix in range(len(table)):
        total = level_mean = size_mean = logs = squares = 0.0
        small = large = low = high = small_low = small_high = large_low = large_high = 0.0
        for n in range(starts[matrix], starts[matrix + 1]):
            level, size, count = float(rows[n]), float(columns[n]), float(counts[n])
            by_level[rows[n]] += count
            by_size[columns[n]] += count
            total += count
            level_mean += count * level
            size_mean += count * size
            logs += _times_log(count)
            squares += count * count
            bright, dark = level * level, 1 / (level * level)
            if_large, if_small = count * size * size, count / (size * size)
            small += if_small
            large += if_large
            low += count * dark
            high += count * bright
            small_low += if_small * dark
            small_high += if_small * bright
            large_low += if_large * dark
            large_high += if_large * bright
        level_mean, size_mean = level_mean / total, size_mean / total

        level_squares = size_squares = level_variance = size_variance = 0.0
        for n in range(starts[matrix], starts[matrix + 1]):
            row, column = rows[n], columns[n]
            level_squares += by_level[row] * by_level[row]
            size_squares += by_size[column] * by_size[column]
            level_variance += by_level[row] * (row - level_mean) * (row - level_mean)
            size_variance += by_size[column] * (column - size_mean) * (column - size_mean)
            by_level[row] = by_size[column] = 0
        sums = (
            small, large, low, high, small_low, small_high, large_low, large_high,
            level_squares, level_squares / total, size_squares, size_squares / total, total * total / voxels[matrix],
            level_variance, size_variance, _times_log(total) - logs, squares / total,
        )  # fmt: skip
        for n in range(len(sums)):
            table[matrix, n] = sums[n] / total
    return table


@kernel
def tone_features(tones: np.ndarray) -> np.ndarray:
    """Coarseness, contrast, busyness, complexity and strength of the tables of `count_tones`."""
    table = np.empty((len(tones), 5))
    levels, counts, distances = np.empty(tones.shape[1]), np.empty(tones.shape[1]), np.empty(tones.shape[1])
    for block in range(len(tones)):
        present, total, distance, weighted = 0, 0.0, 0.0, 0.0
        for level in range(tones.shape[1]):
            levels[present], counts[present], distances[present] = level, tones[block, level, 0], tones[block, level, 1]
            total += counts[present]
            distance += distances[present]
            weighted += counts[present] * distances[present]
            present += counts[present] > 0
        spread = imbalance = complexity = strength = 0.0
        for a in range(present):
            for b in range(a):
                gap, both = levels[a] - levels[b], counts[a] + counts[b]
                spread += 2 * counts[a] * counts[b] * gap * gap
                imbalance += 2 * abs(levels[a] * counts[a] - levels[b] * counts[b])
                complexity += 2 * gap * (counts[a] * distances[a] + counts[b] * distances[b]) / both
                strength += 2 * both * gap * gap
        features = (
            total / weighted, spread * distance / (total * total * total * present * (present - 1)),
            weighted / imbalance, complexity / total, strength / total / distance,
        )  # fmt: skip
        for n in range(len(features)):
            table[block, n] = features[n] if abs(features[n]) < np.inf else np.nan
    return table
