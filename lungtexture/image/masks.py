"""Masks set against a scan."""

from __future__ import annotations

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image.checks import require_mask
from lungtexture.image.grid import Box, Grid, make_box
from lungtexture.image.volume import Volume


def lesion_on(grid: Grid, mask: Volume) -> Volume:
    """The tight boolean crop of a lesion's mask on the scan's voxels, in LPS order."""
    require_mask(mask)
    lesion = _boolean(mask.tight())
    if mask.grid == grid:
        return lesion.to_lps()
    if not grid.contains(lesion.grid.corners()) and not grid.contains(
        lesion.grid.to_patient(np.argwhere(lesion.array))
    ):
        raise InputError("The mask reaches outside the scan. Check that it was drawn on this scan.")
    placed = lesion.on_grid(grid)
    if not placed.count():
        raise InputError("The mask is too small to fill one voxel of the scan. Draw it on this scan.")
    return placed.tight().to_lps()


def voxels_on(grid: Grid, mask: Volume) -> np.ndarray:
    """Any mask, even an empty or a distant one, as a boolean array on a small grid."""
    nearby = mask.crop(mask.grid.box_around(grid.corners()))
    return _boolean(nearby).on_grid(grid).array if nearby.count() else np.zeros(grid.shape, bool)


def widen(box: Box, grid: Grid, margin_mm: float) -> Box:
    """The box with a margin on every side. Unlike `Grid.grow`, it may reach beyond the grid."""
    margin = np.ceil(margin_mm / np.array(grid.spacing_kji) - 1e-6)
    return make_box([side.start for side in box] - margin, [side.stop for side in box] + margin)


def _boolean(mask: Volume) -> Volume:
    return mask if mask.dtype == bool else mask.with_array(mask.array != 0)
