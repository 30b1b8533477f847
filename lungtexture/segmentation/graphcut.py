"""The default segmenter: a 3D graph cut, in millimetres, over a learned data term."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, RecistLine, Volume
from lungtexture.image.grid import nonzero_box
from lungtexture.image.pieces import TOUCHING
from lungtexture.segmentation.corrections import PINNED, Corrections, pull_mm
from lungtexture.segmentation.evidence import SURE, weigh_evidence
from lungtexture.segmentation.geometry import voxels_along
from lungtexture.segmentation.mincut import minimum_cut

SMOOTHING = 0.01
"""The cost of the lesion's surface, in log-odds times millimetres, for each millimetre of the line."""
MOST_SMOOTHING_MM = 0.4
_IN_SLICE = ndimage.generate_binary_structure(3, 1) & (np.arange(3) == 1)[:, None, None]

MEETS_LIMIT = (
    "The lesion may go on beyond the region that was searched. Check its far ends, and that the line is its longest "
    "diameter."
)
NOTHING_FOUND = "No lesion was found on the line, so the mask holds little more than the line. Check where it is drawn."


def graph_cut(ct: Volume, line: RecistLine, corrections: Corrections) -> tuple[Volume, tuple[str, ...]]:
    """The lesion on the line, on a crop of the scan in LPS order, and warnings."""
    evidence = weigh_evidence(ct, line)
    odds, warnings = evidence.odds, (MEETS_LIMIT,) if evidence.meets_limit else ()
    if len(corrections.wanted):
        odds = _widened(odds, ct, corrections)
    hu = ct.on_grid(odds.grid).array.astype(np.float32)
    gains = corrections.applied(odds, hu) if corrections else odds.array
    gains[hu < PADDING_BELOW_HU] = -PINNED

    mask = minimum_cut(gains, hu, odds.grid.spacing_kji, min(SMOOTHING * line.length_mm, MOST_SMOOTHING_MM))
    anchors = gains >= PINNED
    anchors[voxels_along(odds.grid, line.points)] = True
    if not (mask & anchors).any():
        mask, warnings = anchors, (NOTHING_FOUND,)
    mask = _tidied(mask, anchors, barred=gains <= -PINNED)
    if not mask.any():
        raise InputError("The whole line is excluded, or outside the scanner's field of view. Draw it on the lesion.")
    return odds.with_array(mask), warnings


def _widened(odds: Volume, ct: Volume, corrections: Corrections) -> Volume:
    """The odds on a box that also holds all that the corrections may add."""
    scan = ct.grid.lps()
    added = scan.crop(scan.box_around(corrections.wanted, pull_mm(corrections.line)))
    grid = scan.crop(scan.box_around(np.vstack([odds.grid.corners(), added.corners()])))
    return Volume(odds.with_array(odds.array + SURE).on_grid(grid).array - SURE, grid)


def _tidied(mask: np.ndarray, anchors: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """The pieces that hold an anchor, with their cavities filled slice by slice, unless a voxel of one is barred."""
    box = nonzero_box(mask)
    pieces, count = ndimage.label(mask[box], TOUCHING)
    kept = np.pad(_holding(pieces, count, anchors[box] & mask[box]), ((0, 0), (1, 1), (1, 1)))
    gaps, count = ndimage.label(~kept, _IN_SLICE)
    open_gaps = _holding(gaps, count, np.pad(barred[box], ((0, 0), (1, 1), (1, 1)), constant_values=True) & ~kept)
    tidy = np.zeros_like(mask)
    tidy[box] = ~open_gaps[:, 1:-1, 1:-1]
    return tidy & ~barred


def _holding(labels: np.ndarray, count: int, marks: np.ndarray) -> np.ndarray:
    """The labelled regions that hold a mark."""
    return (np.bincount(labels[marks], minlength=count + 1) > 0)[labels]
