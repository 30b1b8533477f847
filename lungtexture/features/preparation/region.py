"""A region's voxels, laid out once for every image and family."""

from __future__ import annotations

from itertools import product

import numpy as np

from lungtexture.image import Point
from lungtexture.image.volume import Block

STEPS = np.array(sorted((step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)), key=lambda s: s[0]))
"""The 13 directions as (k, j, i), each towards a later voxel. The first four lie in the axial plane."""


class Region:
    """The IBSI's two masks. `outline` is the morphological one; `voxels` lists the intensity mask.

    Both live in the outline's box plus one empty voxel on every side, so a kernel finds each neighbour at a fixed
    offset in the flattened box, and needs no bounds check. Positions are unsigned, which spares numba another check.
    """

    def __init__(self, block: Block, kept: np.ndarray, spacing_kji: Point) -> None:
        self.box, outline = block
        """Where the unpadded masks lie in the images."""
        self.spacing_kji = spacing_kji
        self.outline = pad(outline)
        self.kept = self.outline if kept is outline else pad(kept)
        self.voxels = self.kept.ravel().nonzero()[0].view(np.uint64)
        self.outline_voxels = self.voxels if kept is outline else self.outline.ravel().nonzero()[0].view(np.uint64)
        self.count, self.outline_count = len(self.voxels), len(self.outline_voxels)
        self.volume_mm3 = self.outline_count * spacing_kji[0] * spacing_kji[1] * spacing_kji[2]

        depth, height, width = self.outline.shape
        self.side = max(depth, height, width)
        self.row_step, self.slice_step = np.uint64(width), np.uint64(height * width)
        self.offsets = (STEPS @ (height * width, width, 1)).view(np.uint64)
        starts = self.voxels.searchsorted(np.arange(0, self.outline.size, height * width, dtype=np.uint64)).tolist()
        self.slices = [k for k in range(depth - 1) if starts[k] < starts[k + 1]]
        """The slices that hold some of `voxels`."""
        self.slice_starts = np.array([*(starts[k] for k in self.slices), self.count], np.uint64)
        self._whole = np.array((0, self.count), np.uint64)

    def directions(self, dimensions: int) -> np.ndarray:
        """The offsets to half of a voxel's neighbours; the other half are their opposites."""
        return self.offsets if dimensions == 3 else self.offsets[:4]

    def blocks(self, dimensions: int) -> np.ndarray:
        """Where in `voxels` each part with its own matrices starts: the slices, or the whole. The last is the end."""
        return self._whole if dimensions == 3 else self.slice_starts

    def spread(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """The unpadded box, with the values at `voxels`."""
        box = np.full(self.outline.shape, elsewhere)
        box[self.kept] = values
        return box[1:-1, 1:-1, 1:-1]


def pad(mask: np.ndarray) -> np.ndarray:
    """A mask with one empty voxel on every side. `np.pad` takes twenty times as long on a small one."""
    padded = np.zeros([size + 2 for size in mask.shape], bool)
    padded[1:-1, 1:-1, 1:-1] = mask
    return padded
