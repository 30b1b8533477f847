"""The network's verdict on each of the scan's voxels near a line."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lungtexture.image import RecistLine, Volume
from lungtexture.segmentation.network import ODDS_SCALE, trained_network
from lungtexture.segmentation.window import CELL_RADII, TALL, Window

SURE = 5.0
"""Rough log-odds beyond this, either way, are not refined."""
RIM = 0.9
"""Lesion in cells this far out, as a share of the window's radius, may go on beyond the window."""
VOXELS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Evidence:
    """Log-odds of lesion, in a box of the scan in LPS order. Beyond the box there is no lesion."""

    odds: Volume
    meets_limit: bool


def weigh_evidence(ct: Volume, line: RecistLine) -> Evidence:
    """Look through the round window, and again through a tall one if the lesion runs out of its top or bottom."""
    window, field = _look(ct, line, 1.0)
    rim = _lesion_on_rim(window, field)
    if rim[:3].any() or rim[-3:].any():
        window, field = _look(ct, line, TALL)
        rim = _lesion_on_rim(window, field)
    return Evidence(_voxel_odds(window, field), bool(rim.any()))


def _look(ct: Volume, line: RecistLine, stretch: float) -> tuple[Window, np.ndarray]:
    """A window, and the network's field in it."""
    window = Window.around(ct, line, stretch).facing_tissue()
    field = trained_network().field(window.cell_inputs())
    field[CELL_RADII >= 1, 0] = -2 * SURE / ODDS_SCALE
    return window, field


def _lesion_on_rim(window: Window, field: np.ndarray) -> np.ndarray:
    """The outermost cells that hold lesion, leaving out those beyond the scan's bounds."""
    rim = (field[..., 0] > 0) & (CELL_RADII > RIM)
    index = window.grid.to_index(window.cells.to_patient(np.argwhere(rim)))
    rim[rim] = np.all((index > -0.5) & (index < np.subtract(window.grid.shape, 0.5)), axis=1)
    return rim


def _voxel_odds(window: Window, field: np.ndarray) -> Volume:
    rough = ODDS_SCALE * field[..., :1]
    cells = window.cells.to_patient(np.argwhere(rough[..., 0] > -SURE))
    box = window.grid.box_around(np.vstack([cells, window.line.points]), max(window.cells.spacing) / 2)
    grid = window.grid.crop(box)
    odds = window.on_grid(rough, grid)
    doubtful = np.flatnonzero(np.abs(odds) < SURE)
    for first in range(0, len(doubtful), VOXELS_AT_ONCE):
        some = doubtful[first : first + VOXELS_AT_ONCE]
        voxels = np.column_stack(np.unravel_index(some, grid.shape)) + [side.start for side in box]
        odds.ravel()[some] += trained_network().refine(window.voxel_inputs(field, voxels))
    return Volume(odds, grid)
