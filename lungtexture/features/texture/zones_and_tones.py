"""Kernels that count dependences, zones and grey tone differences. `matrices` explains their arguments.

The unfiltered families would be up to 87% slower with scikit-image's labels as zones, and 23% with scipy's depths
(tools.benchmarks.handwritten).
"""

from __future__ import annotations

import numpy as np

from lungtexture.features.preparation.region import STEPS
from lungtexture.features.texture.matrices import ONE, Matrices, index, room
from lungtexture.jit import kernel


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
    rows, columns, counts, starts = room(min(len(voxels), blocks * top * width) + 1, blocks)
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
    level, size, depth, starts = room(len(voxels) + 1, len(blocks) - 1)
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
