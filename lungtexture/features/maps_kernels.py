"""The kernels that move a window over a region. Arrays are flat, and a window is a list of offsets into them."""

from __future__ import annotations

import numpy as np

from lungtexture.jit import kernel

BIT = 2**36
"""Entropies are summed as whole multiples of 1 / BIT, so that a sliding window gathers no rounding error."""


@kernel
def add_sliding_entropy(
    levels: np.ndarray,
    runs: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    n_log_n: np.ndarray,
    total: np.ndarray,
    matrices: np.ndarray,
) -> None:
    """Add the joint entropy of each window's symmetric matrix to `total`, and count it in `matrices` if it has one.

    A run is the start and length of neighbouring centres along i. Each of `rows` is a row of the window's pairs:
    the offsets of its last pair's two voxels, and its number of pairs. A step adds one pair of each row and drops
    one. `cells` counts the pairs by their lower and higher level, and is all zero before and after.
    """
    done, lead = 0, rows[:, 2].max()
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1]
        pairs = unequal = summed = 0
        for step in range(1 - lead, length + lead):
            for row in range(len(rows)):
                first, second, width = start + step + rows[row, 0], start + step + rows[row, 1], rows[row, 2]
                if 0 < step < length + width:
                    a, b = levels[np.uint64(first - width)], levels[np.uint64(second - width)]
                    low, high = min(a, b), max(a, b)
                    if low:
                        count = cells[low, high] - np.uint32(1)
                        cells[low, high] = count
                        summed -= n_log_n[count + np.uint32(1)] - n_log_n[count]
                        pairs -= 1
                        unequal -= low != high
                if -width < step < length:
                    a, b = levels[np.uint64(first)], levels[np.uint64(second)]
                    low, high = min(a, b), max(a, b)
                    if low:
                        count = cells[low, high]
                        cells[low, high] = count + np.uint32(1)
                        summed += n_log_n[count + np.uint32(1)] - n_log_n[count]
                        pairs += 1
                        unequal += low != high
            if 0 <= step < length and pairs:
                # A pair of unequal levels is split between two cells of the symmetric matrix: one bit more.
                total[done + step] += ((n_log_n[pairs] - summed) / BIT + unequal) / pairs
                matrices[done + step] += 1
        done += length
