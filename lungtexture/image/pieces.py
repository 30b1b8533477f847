"""Connected pieces of masks, and the solid part of a lesion."""

from __future__ import annotations

import numpy as np
import scipy

from lungtexture.image.runs import connected_runs
from lungtexture.image.volume import Volume

SOLID_HU = -200.0
"""Tissue at least this dense is solid, as the consolidation of Mattonen et al. is. The rest is ground glass."""

TOUCHING = np.ones((3, 3, 3), bool)
"""Voxels that share a face, an edge or a corner belong to one piece."""


def pieces(mask: Volume, smallest_mm3: float = 0.0) -> list[Volume]:
    """The connected pieces, largest first, each as a tight crop in LPS order. Equal ones go from feet to head."""
    if not mask.count():
        return []
    crop = mask.tight().to_lps()
    inside = crop.array != 0
    runs = connected_runs(inside)
    sizes = np.bincount(runs.piece, runs.stop - runs.start)
    kept = [
        number for number in np.argsort(-sizes, kind="stable") if sizes[number] >= smallest_mm3 / crop.grid.voxel_mm3
    ]
    if len(sizes) == len(kept) == 1:
        return [Volume(inside, crop.grid)]
    labels = runs.labels(inside)
    boxes = scipy.ndimage.find_objects(labels + 1)
    return [Volume(labels[boxes[number]] == number, crop.grid.crop(boxes[number])) for number in kept]


def split_lesions(mask: Volume) -> list[Volume]:
    """One mask for each connected piece, on the same grid, largest first."""
    return [piece.on_grid(mask.grid) for piece in pieces(mask)]


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """The largest connected piece of a 2D or 3D array."""
    block = mask.reshape(-1, *mask.shape[-2:])
    runs = connected_runs(block)
    sizes = np.bincount(runs.piece, runs.stop - runs.start)
    return runs.labels(block).reshape(mask.shape) == sizes.argmax() if len(sizes) > 1 else mask
