"""What the kernels that count texture matrices share.

`levels` is the region's flattened box, zero outside the region; `own` holds the levels of its `voxels`; `blocks` cuts
those into the parts that get their own matrices (see `Region`). Matrices are sparse: a row, a column and a count per
cell, with `starts` cutting the cells into matrices, block by block and within a block direction by direction.
A cell may be listed more than once until `merge` has added its counts up.

The hot loops have no branch that depends on the image: they write an item, then advance by 0 or 1.
"""

from __future__ import annotations

import numpy as np

from lungtexture.jit import kernel

Matrices = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Rows, columns, counts (all uint32) and starts (uint64)."""

index = np.uint64
ONE = index(1)


@kernel
def room(cells: int, matrices: int) -> Matrices:
    """Empty matrices. Kernels ask for one cell more than they fill, as they write before they decide."""
    rows, columns, counts = np.empty(cells, np.uint32), np.empty(cells, np.uint32), np.empty(cells, np.uint32)
    return rows, columns, counts, np.zeros(matrices + 1, np.uint64)


@kernel
def spread_levels(
    own: np.ndarray, voxels: np.ndarray, blocks: np.ndarray, size: int, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """`levels`, for a flattened box of `size`; and `histograms`, each block's voxels by level, 0 to `top`."""
    levels, histograms = np.zeros(size, np.uint16), np.zeros((len(blocks) - 1, top + 1), np.uint32)
    for block in range(len(blocks) - 1):
        for n in range(blocks[block], blocks[block + 1]):
            levels[voxels[n]] = own[n]
            histograms[block, own[n]] += 1
    return levels, histograms


@kernel
def merge(
    rows: np.ndarray, columns: np.ndarray, counts: np.ndarray, starts: np.ndarray, groups: np.ndarray, top: int
) -> Matrices:
    """Add up the matrices that each row of `groups` lists, with each cell once. Rows go up to `top`."""
    # Zone sizes are large but few, so the table has a place only for the columns that occur.
    widest, places = np.uint32(0), 1
    for n in range(starts[-1]):
        widest = max(widest, columns[n])
    place = np.zeros(widest + 1, np.uint32)
    for n in range(starts[-1]):
        if place[columns[n]] == 0:
            place[columns[n]] = places * (top + 1)
            places += 1
    table = np.zeros(places * (top + 1), np.uint32)

    new_rows, new_columns, new_counts, new_starts = room(
        min(len(rows[: starts[-1]]), len(groups) * len(table)) + 1, len(groups)
    )
    cell = index(0)
    for group in range(len(groups)):
        for member in range(groups.shape[1]):
            matrix = groups[group, member]
            for n in range(starts[matrix], starts[matrix + 1]):
                row, column = rows[n], columns[n]
                before = table[place[column] + row]
                table[place[column] + row] = before + counts[n]
                new_rows[cell], new_columns[cell] = row, column
                cell += index(before == 0)
        for n in range(new_starts[group], cell):
            slot = place[new_columns[n]] + new_rows[n]
            new_counts[n], table[slot] = table[slot], 0
        new_starts[group + 1] = cell
    return new_rows, new_columns, new_counts, new_starts
