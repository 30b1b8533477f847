"""Kernels that count a region's pairs, runs, zones and neighbours.

`levels` is the region's flattened box, zero outside the region; `own` holds the levels of its `voxels`; `blocks` cuts
those into the parts that get their own matrices (see `Region`). Matrices are sparse: a row, a column and a count per
cell, with `starts` cutting the cells into matrices, block by block and within a block direction by direction.
A cell may be listed more than once until `merge` has added its counts up.

The hot loops have no branch that depends on the image: they write an item, then advance by 0 or 1.
"""

from __future__ import annotations

import numpy as np

from lungtexture.features.region import STEPS
from lungtexture.jit import kernel

Matrices = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Rows, columns, counts (all uint32) and starts (uint64)."""

index = np.uint64
ONE = index(1)


@kernel
def _room(cells: int, matrices: int) -> Matrices:
    rows, columns, counts = np.empty(cells, np.uint32), np.empty(cells, np.uint32), np.empty(cells, np.uint32)
    return rows, columns, counts, np.zeros(matrices + 1, np.uint64)


@kernel
def spread_levels(
    own: np.ndarray, voxels: np.ndarray, blocks: np.ndarray, size: int, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """`levels`, for a flattened box of `size`; and `histograms`, each block's number of voxels of the levels 0 to `top`."""
    levels, histograms = np.zeros(size, np.uint16), np.zeros((len(blocks) - 1, top + 1), np.uint32)
    for block in range(len(blocks) - 1):
        for n in range(blocks[block], blocks[block + 1]):
            levels[voxels[n]] = own[n]
            histograms[block, own[n]] += 1
    return levels, histograms


@kernel
def count_pairs_and_runs(
    levels: np.ndarray,
    own: np.ndarray,
    voxels: np.ndarray,
    blocks: np.ndarray,
    offsets: np.ndarray,
    histograms: np.ndarray,
    side: int,
) -> tuple[Matrices, Matrices]:
    """Co-occurrences of the levels 1 to `top`, each pair once with its lower level as the row; and runs by length.

    One tally serves both. A voxel's step is the level before it where that differs from its own, and otherwise
    `top` plus the number of voxels before it in its run. `side` is longer than any run.
    """
    top = histograms.shape[1] - 1
    width, matrices, most = index(top + side), (len(blocks) - 1) * len(offsets), len(voxels) * len(offsets)
    pairs = _room(min(most, matrices * top * top) + 1, matrices)
    runs = _room(min(most, matrices * top * side) + 1, matrices)
    steps, table = np.zeros(len(levels), np.uint16), np.zeros((top + 1) * (top + side), np.uint32)
    last = np.uint16(top)
    for block in range(len(blocks) - 1):
        first, stop = blocks[block], blocks[block + 1]
        for direction in range(len(offsets)):
            offset, step = offsets[direction], last
            if offset == 1:  # Along a row each step needs the one just before, so this can't be vectorised.
                for n in range(first, stop):
                    before = levels[voxels[n] - ONE]
                    step = np.uint16(before + (before == own[n]) * (max(step, last) + 1 - before))
                    steps[voxels[n]] = step
            else:
                for voxel in range(voxels[first], voxels[stop - ONE] + ONE):
                    before, longer = levels[voxel - offset], np.uint16(max(steps[voxel - offset], last) + 1)
                    steps[voxel] = longer if before == levels[voxel] else before
            _tally(table, own[first:stop], voxels[first:stop], steps, width)
            matrix = block * len(offsets) + direction
            _take_runs(table, histograms[block], width, runs, matrix)
            _take_pairs(table, own[first:stop], voxels[first:stop], steps, index(top), width, pairs, matrix)
    return pairs, runs


@kernel
def _tally(table: np.ndarray, own: np.ndarray, voxels: np.ndarray, steps: np.ndarray, width: np.uint64) -> None:
    """Count each voxel in the row of its level and the column of its step.

    Neighbours often share a cell, and would wait for each other's count, so two far halves take turns.
    """
    half = index(len(own) // 2)
    for n in range(half):
        one, other = own[n] * width + steps[voxels[n]], own[n + half] * width + steps[voxels[n + half]]
        table[one] += 1
        table[other] += 1
    if len(own) % 2:
        table[own[-1] * width + steps[voxels[-1]]] += 1


@kernel
def _take_runs(table: np.ndarray, histogram: np.ndarray, width: np.uint64, runs: Matrices, matrix: int) -> None:
    """Move the table's runs into a matrix, and leave their pairs on its diagonal."""
    rows, columns, counts, starts = runs
    cell, top = starts[matrix], index(len(histogram) - 1)
    for level in range(ONE, top + ONE):
        # The count at `row + n` is also the number of runs that are longer than n.
        row, length, linked = level * width + top, ONE, index(0)
        while table[row + length]:
            linked += table[row + length]
            length += ONE
        table[level * width + level] = linked
        left, length = histogram[level] - linked, ONE
        while left:
            rows[cell], columns[cell], counts[cell] = level, length, left - table[row + length]
            cell += index(counts[cell] != 0)
            left, table[row + length] = index(table[row + length]), 0
            length += ONE
    starts[matrix + 1] = cell


@kernel
def _take_pairs(
    table: np.ndarray,
    own: np.ndarray,
    voxels: np.ndarray,
    steps: np.ndarray,
    top: np.uint64,
    width: np.uint64,
    pairs: Matrices,
    matrix: int,
) -> None:
    """Move the table's pairs into a matrix, going through the voxels or through the cells, whichever are fewer."""
    rows, columns, counts, starts = pairs
    cell = starts[matrix]
    if 2 * len(own) < top * top:
        for n in range(len(own)):
            level, step = index(own[n]), index(steps[voxels[n]])
            other = level if step > top else step
            rows[cell], columns[cell], counts[cell] = min(level, other), max(level, other), table[level * width + other]
            table[level * width + other] = 0
            cell += index((counts[cell] != 0) & (other != 0))
    else:
        for low in range(ONE, top + ONE):
            for high in range(low, top + ONE):
                above, below = low * width + high, high * width + low
                rows[cell], columns[cell], counts[cell] = low, high, table[above] + table[below] * index(low != high)
                table[above] = table[below] = 0
                cell += index(counts[cell] != 0)
    starts[matrix + 1] = cell


@kernel
def compare_neighbours(
    levels: np.ndarray, own: np.ndarray, voxels: np.ndarray, slice_starts: np.ndarray, offsets: np.ndarray, top: int
) -> tuple[np.ndarray, Matrices]:
    """Each voxel's links; and by level and dependence, the voxels of each slice in 2D, or of all in 3D.

    Bit d of the links says that the voxel `offsets[d]` earlier has the same level. Dependence counts a voxel and its
    neighbours of the same level. Whole slices are compared at once, which the processor vectorises.
    """
    slices, width = len(slice_starts) - 1, 2 * len(offsets) + 2
    blocks = 1 if len(offsets) == len(STEPS) else slices
    rows, columns, counts, starts = _room(min(len(voxels), blocks * top * width) + 1, blocks)
    links, table, cell = np.empty(len(voxels), np.uint16), np.zeros((top + 1, width), np.uint32), index(0)
    for k in range(slices):
        first = voxels[slice_starts[k]]
        length = voxels[slice_starts[k + 1] - ONE] + ONE - first
        slice_links, alike = np.zeros(np.int64(length), np.uint16), np.zeros(np.int64(length), np.uint16)
        for direction in range(len(offsets)):
            earlier, later, bit = first - offsets[direction], first + offsets[direction], np.uint16(1 << direction)
            for x in range(length):
                level, before, after = levels[first + x], levels[earlier + x], levels[later + x]
                slice_links[x] |= bit if before == level else np.uint16(0)
                alike[x] += (before == level) + (after == level)
        for n in range(slice_starts[k], slice_starts[k + 1]):
            links[n] = slice_links[voxels[n] - first]
            table[own[n], alike[voxels[n] - first]] += 1
        if blocks > 1 or k == slices - 1:
            for row in range(1, top + 1):
                for column in range(width):
                    rows[cell], columns[cell], counts[cell] = row, column + 1, table[row, column]
                    cell += index(table[row, column] != 0)
                    table[row, column] = 0
            starts[min(k + 1, blocks)] = cell
    return links, (rows, columns, counts, starts)


def _link_tables() -> tuple[np.ndarray, np.ndarray]:
    """For each set of links: the direction of one (13 for none), and the links that are needed besides.

    Two linked neighbours that touch each other are in one zone already, so only the more central is needed.
    """
    links = np.arange(1 << len(STEPS), dtype=np.uint16)
    touching = np.abs(STEPS[:, None] - STEPS).max(axis=2) == 1
    first, needed, ahead = np.full(len(links), len(STEPS), np.uint8), np.zeros_like(links), 0
    for direction in np.argsort(-touching.sum(axis=1), kind="stable").tolist():
        rivals = ahead & int(touching[direction] @ (1 << np.arange(len(STEPS))))
        linked = links >> direction & 1 == 1
        first[linked & (links & ahead == 0)] = direction
        needed[linked & (links & ahead != 0) & (links & rivals == 0)] |= 1 << direction
        ahead |= 1 << direction
    return first, needed


_FIRST_LINK, _FURTHER_LINKS = _link_tables()


@kernel
def find_zones(
    links: np.ndarray, own: np.ndarray, voxels: np.ndarray, blocks: np.ndarray, offsets: np.ndarray, depths: np.ndarray
) -> Matrices:
    """The level, size and least depth of each connected zone of one level, and where each block's zones start."""
    level, size, depth, starts = _room(len(voxels) + 1, len(blocks) - 1)
    labels = np.empty(voxels[-1] + ONE, np.uint32)
    parent, joints = np.empty(len(voxels) + 1, np.uint32), np.empty(len(voxels), np.uint32)
    back = np.zeros(len(STEPS) + 1, np.uint64)
    for direction in range(len(offsets)):
        back[direction] = offsets[direction]
    zones = index(0)
    for block in range(len(blocks) - 1):
        # Each voxel takes the label of one linked neighbour, or else a new one.
        fresh, found = zones, index(0)
        for n in range(blocks[block], blocks[block + 1]):
            voxel, link = voxels[n], links[n]
            labels[voxel] = parent[fresh] = fresh
            level[fresh], size[fresh], depth[fresh] = own[n], 0, depths[n]
            label = labels[voxel] = labels[voxel - back[_FIRST_LINK[link]]]
            size[label] += 1
            depth[label] = min(depth[label], depths[n])
            fresh += index(link == 0)
            joints[found] = n
            found += index(_FURTHER_LINKS[link] != 0)
        # Labels that meet at a voxel are joined, under the lowest.
        for m in range(found):
            voxel, further = voxels[joints[m]], _FURTHER_LINKS[links[joints[m]]]
            while further:
                direction = _FIRST_LINK[further]
                further = np.uint16(further ^ (1 << direction))
                one, other = labels[voxel], labels[voxel - back[direction]]
                while parent[one] != parent[other]:
                    if parent[one] < parent[other]:
                        one, other = other, one
                    parent[one], one = parent[other], parent[one]
        for step in range(fresh - zones):
            label = fresh - ONE - step
            size[parent[label]] += size[label] * np.uint32(parent[label] != label)
            depth[parent[label]] = min(depth[parent[label]], depth[label])
        for label in range(zones, fresh):
            level[zones], size[zones], depth[zones] = level[label], size[label], depth[label]
            zones += index(parent[label] == label)
        starts[block + 1] = zones
    return level, size, depth, starts


@kernel
def city_block_depths(outline: np.ndarray, size: int, down: np.uint64, through: np.uint64) -> np.ndarray:
    """A flattened box of `size` with the fewest steps out of the `outline`, which lists positions in it.

    Steps go along the rows, `down` to the next row, and `through` to the next slice (in 2D, `down` again).
    """
    depths, depth, previous = np.zeros(size, np.uint16), index(0), index(0)
    for voxel in outline:
        beside = depth * index(voxel == previous + ONE)
        depth = min(beside, index(min(depths[voxel - down], depths[voxel - through]))) + ONE
        depths[voxel], previous = depth, voxel
    for n in range(len(outline) - 1, -1, -1):
        voxel = outline[n]
        beside = depth * index(voxel + ONE == previous)
        across = min(index(depths[voxel]), min(depths[voxel + down], depths[voxel + through]) + ONE)
        depth = min(beside + ONE, across)
        depths[voxel], previous = depth, voxel
    return depths


@kernel
def count_tones(
    levels: np.ndarray,
    voxels: np.ndarray,
    blocks: np.ndarray,
    histograms: np.ndarray,
    down: np.uint64,
    through: np.uint64,
) -> np.ndarray:
    """For each block and level: the voxels that have neighbours, and their summed distance from the neighbours' mean.

    `down` and `through` lead to the next row and slice; in 2D, `through` is 0.
    """
    # The sum and the number of the levels in each voxel's 3 x 3 square.
    sums, numbers, centre = np.empty(len(levels), np.uint16), np.empty(len(levels), np.uint16), down + ONE
    for corner in range(index(len(levels)) - centre - centre):
        square_sum = square_number = index(0)
        for row in range(3):
            for column in range(3):
                square_sum += levels[corner + index(row) * down + index(column)]
                square_number += index(levels[corner + index(row) * down + index(column)] != 0)
        sums[corner + centre], numbers[corner + centre] = square_sum, square_number
    tones = np.zeros((len(histograms), histograms.shape[1], 2))
    for block in range(len(histograms)):
        # Whole numbers until the end: by level and number of neighbours, the distances times that number.
        table = np.zeros((histograms.shape[1], 28 if through else 10), np.int64)
        for n in range(blocks[block], blocks[block + 1]):
            voxel = voxels[n]
            level, total, number = levels[voxel], index(sums[voxel]), index(numbers[voxel])
            if through:
                total += sums[voxel - through] + sums[voxel + through]
                number += numbers[voxel - through] + numbers[voxel + through]
            table[level, number] += abs(np.int64(level * number) - np.int64(total)) + (number == 1)
        for row in range(len(table)):
            tones[block, row, 0] = histograms[block, row] - table[row, 1]  # That column counts the lone voxels.
            for column in range(2, table.shape[1] if histograms[block, row] else 0):
                tones[block, row, 1] += table[row, column] / (column - 1)
    return tones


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

    new_rows, new_columns, new_counts, new_starts = _room(
        min(np.int64(starts[-1]), len(groups) * len(table)) + 1, len(groups)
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
