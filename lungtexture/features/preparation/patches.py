"""From the user's masks to the blocks of voxels that are measured."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Box, Grid, Volume
from lungtexture.image.checks import require_mask
from lungtexture.image.grid import nonzero_box, shifted


class Patch(NamedTuple):
    """A mask that is not empty: its tightest box on some grid, and the voxels in that box."""

    box: Box
    voxels: np.ndarray

    @classmethod
    def of(cls, mask: Volume) -> Patch | None:
        block = mask.nonzero_block()
        return block and cls(*block)

    @classmethod
    def within(cls, box: Box, voxels: np.ndarray) -> Patch | None:
        """The patch of the voxels in a box that may be wider than they need."""
        tight = nonzero_box(voxels)
        return tight and cls(shifted(tight, (side.start for side in box)), voxels[tight])


def place_in(outer: Box, box: Box) -> Box:
    """A box's indices counted from the first corner of another."""
    return shifted(box, (-side.start for side in outer))


def union(boxes: Iterable[Box]) -> Box:
    first, *others = boxes
    for box in others:
        k, j, i = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, box, strict=True))
        first = k, j, i
    return first


def size(box: Box) -> int:
    return math.prod(side.stop - side.start for side in box)


def placed(mask: Volume, grid: Grid) -> Volume:
    """A mask of booleans or of one label, as booleans on the scan's grid."""
    require_mask(mask)
    if mask.dtype == bool and mask.grid == grid:
        return mask
    if mask.bounding_box() is None:
        return Volume.empty_mask(grid)
    tight = mask.tight()
    if not (grid.contains(tight.grid.corners()) or grid.contains(tight.grid.to_patient(np.argwhere(tight.array)))):
        raise InputError("The mask reaches outside the scan. Check that the two belong together.")
    return tight.with_array(tight.array != 0).on_grid(grid)


def without_padding(patch: Patch, ct: Volume) -> Patch | None:
    """The patch itself, unless it holds the scanner's filling or values that are no numbers."""
    block = ct.array[patch.box]
    if block.min() >= PADDING_BELOW_HU:
        return patch
    voxels = patch.voxels & (block >= PADDING_BELOW_HU)
    return patch if np.array_equal(voxels, patch.voxels) else Patch.within(patch.box, voxels)


def largest_slice(regions: Mapping[str, Volume]) -> dict[str, Volume]:
    """Each mask's part in the axial slice where all together cover the most; of equal slices, the most inferior.

    The masks share one grid, which is in LPS order.
    """
    boxes = [box for mask in regions.values() if (box := mask.bounding_box())]
    if not boxes:
        return dict(regions)
    box = union(boxes)
    areas = np.logical_or.reduce([mask.crop(box).array for mask in regions.values()]).sum(axis=(1, 2))
    k = box[0].start + int(areas.argmax())
    plane = (slice(k, k + 1), box[1], box[2])
    return {name: Volume.from_block(mask.crop(plane).array, plane, mask.grid) for name, mask in regions.items()}
