"""The network's verdict on each of the scan's voxels near a line."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lungtexture.image import RecistLine, Volume
from lungtexture.segmentation.network import ODDS_SCALE, trained_network
from lungtexture.segmentation.window import CELL_RADII, WIDE, Window

SURE = 5.0
"""Rough log-odds beyond this, either way, are not refined."""
RIM = 0.9
"""Lesion in cells this far out, as a share of the window's radius, may go on beyond the window."""
LINE_PRIOR = 1.5
"""Log-odds added at the line's middle, fading to none at its ends. The network alone is too shy of faint lesions."""
PRIOR_WIDTH = 0.8
TWO_VIEWS_BELOW_MM = 50
"""A second view is a little more accurate. Masses do without it, to stay as quick as Grow from seeds."""
VOXELS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Evidence:
    """Log-odds of lesion, in a box of the scan in LPS order. Beyond the box there is no lesion."""

    odds: Volume
    meets_limit: bool


def weigh_evidence(ct: Volume, line: RecistLine) -> Evidence:
    """Look through the usual window, and again through a wide one if the lesion runs out of it."""
    for zoom in (1.0, WIDE):
        window = Window.around(ct, line, zoom).facing_tissue()
        field = _field(window)
        if not (meets_limit := _reaches_rim(window, field)):
            break
    return Evidence(_voxel_odds(window, field), meets_limit)


def _field(window: Window) -> np.ndarray:
    """The network's field. For a small lesion it is averaged with that of the window mirrored on all three axes."""
    field = trained_network().field(window.cell_inputs())
    if window.line.length_mm < TWO_VIEWS_BELOW_MM:
        field = (field + trained_network().field(window.mirrored((-1, -1, -1)).cell_inputs())[::-1, ::-1, ::-1]) / 2
    field[CELL_RADII >= 1, 0] = -2 * SURE / ODDS_SCALE
    return field


def _reaches_rim(window: Window, field: np.ndarray) -> bool:
    """Whether one of the outermost cells holds lesion, leaving out those beyond the scan's bounds."""
    cells = np.argwhere((field[..., 0] > 0) & (CELL_RADII > RIM))
    return any(map(window.grid.contains, window.cells.to_patient(cells)))


def _voxel_odds(window: Window, field: np.ndarray) -> Volume:
    height, across, along = window.cell_offsets()
    prior = LINE_PRIOR * np.maximum(1 - along**2 - (height**2 + across**2) / PRIOR_WIDTH**2, 0)
    rough = ODDS_SCALE * field[..., :1] + prior[..., None]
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
