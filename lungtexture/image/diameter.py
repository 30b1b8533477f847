"""A lesion's axial diameters, from edge to edge: between two pixel centres, and half a pixel beyond each."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from lungtexture.errors import InputError
from lungtexture.image.hull import row_ends
from lungtexture.image.line import SHORTEST_MM, RecistLine
from lungtexture.image.pieces import TOUCHING, pieces
from lungtexture.image.volume import Volume

_ROUNDING = 1e-6


def longest_axial_line(mask: Volume) -> RecistLine:
    """The longest axial diameter of the mask's largest piece."""
    ends = long_axis(pieces(mask.tight())[0])
    if np.linalg.norm(ends[1] - ends[0]) < SHORTEST_MM:
        raise InputError(f"The mask is under {SHORTEST_MM:g} mm across in every slice. Outline the whole lesion.")
    return RecistLine(*ends)


def long_axis(piece: Volume) -> np.ndarray:
    """The ends of the longest diameter of any island in any slice of a piece. A tie goes to the larger slice."""
    longest, ends = -1.0, np.zeros((2, 3))
    for k, outline in _outlines(piece.array):
        y, x = (outline * piece.grid.spacing_kji[1:]).T
        squared = (y[:, None] - y) ** 2 + (x[:, None] - x) ** 2
        if squared.max() > longest + _ROUNDING:
            longest = squared.max()
            pair = np.unravel_index(np.argmax(squared > longest - _ROUNDING), squared.shape)
            ends = np.array([(k, *outline[end]) for end in pair])
    step = ends[1] - ends[0] if longest else np.array([0.0, 0.0, 1.0])
    return piece.grid.to_patient(ends + np.outer((-0.5, 0.5), step / np.linalg.norm(step)))


def short_axis_mm(piece: Volume, ends: np.ndarray) -> float:
    """The longest diameter at right angles to the long axis, in its slice and island."""
    first, last = piece.grid.to_index(ends)
    k, j, i = np.round(first + 0.5 * (last - first) / np.linalg.norm(last - first)).astype(int)
    islands, _ = ndimage.label(piece.array[k], TOUCHING[0])
    pixel, length_mm = np.array(piece.grid.spacing_kji[1:]), np.linalg.norm(ends[1] - ends[0])
    along = (last - first)[1:] * pixel / length_mm
    sideways = np.array([along[1], -along[0]])
    points = (np.argwhere(islands == islands[j, i]) - first[1:]) * pixel
    strips, across = np.floor(points @ along / pixel.max() + _ROUNDING), points @ sideways
    between_centres = max(np.ptp(across[strips == strip]) for strip in np.unique(strips))
    return float(min(between_centres + 1 / np.linalg.norm(sideways / pixel), length_mm))


def _outlines(mask: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each island's slice and outermost pixels, from the largest slice down."""
    for k in np.argsort(-np.count_nonzero(mask, axis=(1, 2)), kind="stable"):
        islands, _ = ndimage.label(mask[k], TOUCHING[0])
        for label, box in enumerate(ndimage.find_objects(islands), start=1):
            yield int(k), row_ends(islands[box] == label) + np.array([side.start for side in box])
