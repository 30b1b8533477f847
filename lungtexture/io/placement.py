"""Masks onto a scan's grid, with nothing lost unnoticed."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.image.checks import require_mask
from lungtexture.image.grid import SAME_PLACE_VOXELS
from lungtexture.notes import Note


def place(mask: Volume, grid: Grid, name: str, *, allow_outside: bool = False) -> Volume:
    """The mask on `grid`. One that reaches beyond it is refused or, if that is allowed, cut with a note."""
    if not mask.count():
        raise InputError(f"The region '{name}' is empty. Check that the right one is chosen, and that it was saved.")
    if mask.grid == grid:
        return mask
    outside = _share_outside(mask.tight(), grid)
    share = f"{outside:.0%}" if 0.01 <= outside <= 0.99 else "Under 1%" if outside < 0.01 else "Nearly all"
    if outside == 1:
        raise InputError(f"The region '{name}' lies outside the scan. Check that it was drawn on this scan.")
    if outside and not allow_outside:
        raise InputError(
            f"{share} of the region '{name}' lies outside the scan. Check that it was drawn on this scan, "
            "and that the scan is complete."
        )
    placed = mask.on_grid(grid)
    if not placed.count():
        raise InputError(f"The region '{name}' is too small to fill one voxel of the scan. Draw it on this scan.")
    if outside:
        return placed.with_note(
            Note("region-cut", f"{share} of the region '{name}' lies outside the scan, and was left out.")
        )
    return placed


def _share_outside(mask: Volume, grid: Grid) -> float:
    if grid.contains(mask.grid.corners()):
        return 0.0
    mapping = mask.grid.index_map(grid)[:3]
    reach = np.divide(grid.shape, 2)
    outside = 0
    for k, plane in enumerate(mask.array):
        index = np.argwhere(plane) @ mapping[:, 1:3].T + (mapping[:, 0] * k + mapping[:, 3])
        outside += int(np.count_nonzero((np.abs(index + 0.5 - reach) > reach + SAME_PLACE_VOXELS).any(axis=1)))
    return outside / mask.count()


def on_one_grid(segments: Mapping[str, Volume], grid: Grid | None = None) -> dict[str, Volume]:
    """Masks that are to be written together, all on `grid`, which defaults to that of the first."""
    if not segments:
        raise InputError("There is no segment to write. Give at least one.")
    grid = grid or next(iter(segments.values())).grid
    placed = {}
    for name, mask in segments.items():
        require_mask(mask, f"'{name}' is no mask: it")
        found = mask.nonzero_block()
        inside = found and Volume.from_block(found[1].astype(bool, copy=False), found[0], mask.grid, mask.info)
        placed[name] = place(inside, grid, name) if inside else Volume.empty_mask(grid)
    return placed
