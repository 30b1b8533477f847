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
def count_pairs(
    levels: np.ndarray, own: np.ndarray, voxels: np.ndarray, blocks: np.ndarray, offsets: np.ndarray, top: int
) -> Matrices:
    """Co-occurrences of the levels 1 to `top`. Each pair of voxels counts once, with its lower level as the row."""
    width, matrices = index(top + 1), (len(blocks) - 1) * len(offsets)
    rows, columns, counts, starts = _room(
        min(len(voxels) * len(offsets), matrices * (top + 1) * (top + 1)) + 1, matrices
    )
    table = np.empty(min(len(voxels), (top + 1) * (top + 1)), np.uint32)
    cell = index(0)
    for matrix in range(matrices):
        block, offset = matrix // len(offsets), offsets[matrix % len(offsets)]
        first, stop = blocks[block], blocks[block + 1]
        if stop - first < width * width:
            for n in range(first, stop):
                level, other = own[n], np.uint32(levels[voxels[n] - offset])
                rows[cell], columns[cell], counts[cell] = min(level, other), max(level, other), 1
                cell += index(other != 0)
        else:
            for n in range(width * width):
                table[n] = 0
            for n in range(first, stop):
                table[own[n] * width + levels[voxels[n] - offset]] += 1
            for low in range(ONE, width):
                for high in range(low, width):
                    count = table[low * width + high] + table[high * width + low] * index(low != high)
                    rows[cell], columns[cell], counts[cell] = low, high, count
                    cell += index(count != 0)
        starts[matrix + 1] = cell
    return rows, columns, counts, starts


@kernel
def compare_neighbours(
    levels: np.ndarray, voxels: np.ndarray, slice_starts: np.ndarray, offsets: np.ndarray, area: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each voxel: links, dependence, the number of its neighbours in the region, and the sum of their levels.

    Bit d of the links says that the voxel `offsets[d]` earlier has the same level. Dependence counts the voxel and all
    its neighbours of that level. Whole slices of `area` voxels are compared at once, which the processor vectorises.
    """
    links, present = np.empty(len(voxels), np.uint16), np.empty(len(voxels), np.uint16)
    dependence, sums = np.empty(len(voxels), np.uint32), np.empty(len(voxels), np.uint32)
    slice_links, slice_counts = np.empty(area, np.uint16), np.empty(area, np.uint16)
    slice_sums = np.empty(area, np.uint32)
    for k in range(len(slice_starts) - 1):
        first = voxels[slice_starts[k]]
        length = voxels[slice_starts[k + 1] - ONE] + ONE - first
        for x in range(length):
            slice_links[x] = slice_counts[x] = slice_sums[x] = 0
        for direction in range(len(offsets)):
            earlier, later, bit = first - offsets[direction], first + offsets[direction], np.uint16(1 << direction)
            for x in range(length):
                level, before, after = levels[first + x], levels[earlier + x], levels[later + x]
                slice_links[x] |= bit if before == level else np.uint16(0)
                slice_counts[x] += (before == level) + (after == level) + 256 * ((before != 0) + (after != 0))
                slice_sums[x] += before + after
        for n in range(slice_starts[k], slice_starts[k + 1]):
            x = voxels[n] - first
            links[n], sums[n] = slice_links[x], slice_sums[x]
            dependence[n], present[n] = (slice_counts[x] & 255) + 1, slice_counts[x] >> 8
    return links, dependence, present, sums


@kernel
def count_runs(
    links: np.ndarray, own: np.ndarray, voxels: np.ndarray, blocks: np.ndarray, offsets: np.ndarray, top: int, side: int
) -> Matrices:
    """Runs by level and length; `side` is longer than any run. Only voxels that continue a run are followed."""
    matrices = (len(blocks) - 1) * len(offsets)
    rows, columns, counts, starts = _room(min(len(voxels) * len(offsets), matrices * top * side) + 1, matrices)
    behind = np.zeros(voxels[-1] + ONE, np.uint16)  # how many voxels of its run precede each voxel
    longer = np.zeros((top + 1) * side, np.uint32)  # for each level, the number of runs longer than 0, 1, 2 ...
    linked = np.empty(len(voxels), np.uint32)
    cell = index(0)
    for block in range(len(blocks) - 1):
        histogram = np.zeros(top + 1, np.uint32)
        for n in range(blocks[block], blocks[block + 1]):
            histogram[own[n]] += 1
        for direction in range(len(offsets)):
            offset, found = offsets[direction], index(0)
            for n in range(blocks[block], blocks[block + 1]):
                linked[found] = n
                found += index((links[n] >> direction) & 1)
            for m in range(found):
                voxel = voxels[linked[m]]
                length = behind[voxel - offset] + ONE
                behind[voxel] = length
                longer[own[linked[m]] * index(side) + length] += 1
            for m in range(found):
                behind[voxels[linked[m]]] = 0
            for level in range(1, top + 1):
                row, length, runs = index(level * side), ONE, index(histogram[level])
                while longer[row + length]:
                    runs -= longer[row + length]
                    length += ONE
                length = ONE
                while runs:
                    rows[cell], columns[cell], counts[cell] = level, length, runs - longer[row + length]
                    cell += index(counts[cell] != 0)
                    runs, longer[row + length] = index(longer[row + length]), 0
                    length += ONE
            starts[block * len(offsets) + direction + 1] = cell
    return rows, columns, counts, starts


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
def city_block_depths(outline: np.ndarray, voxels: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """The fewest steps from each of `voxels` out of the flattened outline. `strides` are along i, j and (or j again) k."""
    depths = np.zeros(len(outline), np.uint16)
    along, down, through = strides[0], strides[1], strides[2]
    for voxel in range(index(len(outline))):
        if outline[voxel]:
            depths[voxel] = min(depths[voxel - along], min(depths[voxel - down], depths[voxel - through])) + 1
    for step in range(index(len(outline))):
        voxel = index(len(outline) - 1) - step
        if outline[voxel]:
            nearest = min(depths[voxel + along], min(depths[voxel + down], depths[voxel + through]))
            depths[voxel] = min(depths[voxel], np.uint16(nearest + 1))
    listed = np.empty(len(voxels), np.uint32)
    for n in range(len(voxels)):
        listed[n] = depths[voxels[n]]
    return listed


@kernel
def count_tones(own: np.ndarray, present: np.ndarray, sums: np.ndarray, blocks: np.ndarray, top: int) -> np.ndarray:
    """For each block and level: the voxels that have neighbours, and their summed distance from the neighbours' mean."""
    tones = np.zeros((len(blocks) - 1, top + 1, 2))
    for block in range(len(blocks) - 1):
        for n in range(blocks[block], blocks[block + 1]):
            if present[n]:
                tones[block, own[n], 0] += 1
                tones[block, own[n], 1] += abs(own[n] - sums[n] / present[n])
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
