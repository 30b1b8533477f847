"""A lesion's axial diameters, from edge to edge: between two pixel centres, and half a pixel beyond each."""

from __future__ import annotations

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image.hull import row_ends
from lungtexture.image.line import SHORTEST_MM, RecistLine
from lungtexture.image.pieces import pieces
from lungtexture.image.volume import Volume


def longest_axial_line(mask: Volume) -> RecistLine:
    """The longest axial diameter of the mask's largest piece."""
    ends = long_axis(pieces(mask.tight())[0])
    if np.linalg.norm(ends[1] - ends[0]) < SHORTEST_MM:
        raise InputError(f"The mask is under {SHORTEST_MM:g} mm across in every slice. Outline the whole lesion.")
    return RecistLine(*ends)


def long_axis(piece: Volume) -> np.ndarray:
    """The two positions farthest apart in any one slice of a piece in LPS order. A tie goes to the larger slice."""
    areas = np.count_nonzero(piece.array, axis=(1, 2))
    longest, ends = -1.0, np.zeros((2, 3))
    for k in np.argsort(-areas, kind="stable"):
        outline = row_ends(piece.array[k])
        y, x = (outline * piece.grid.spacing_kji[1:]).T
        squared = (y[:, None] - y) ** 2 + (x[:, None] - x) ** 2
        if squared.max() > longest + 1e-6:
            longest = squared.max()
            pair = np.unravel_index(np.argmax(squared > longest - 1e-6), squared.shape)
            ends = np.array([(k, *outline[end]) for end in pair])
    step = ends[1] - ends[0] if longest else np.array([0.0, 0.0, 1.0])
    return piece.grid.to_patient(ends + np.outer((-0.5, 0.5), step / np.linalg.norm(step)))


def short_axis_mm(piece: Volume, ends: np.ndarray) -> float:
    """The longest diameter at right angles to the long axis, in its slice."""
    first, last = piece.grid.to_index(ends)
    pixel = np.array(piece.grid.spacing_kji[1:])
    along = (last - first)[1:] * pixel / np.linalg.norm(ends[1] - ends[0])
    sideways = np.array([along[1], -along[0]])
    points = (np.argwhere(piece.array[round(first[0])]) - first[1:]) * pixel
    strips, across = np.floor(points @ along / pixel.max() + 1e-6), points @ sideways
    between_centres = max(np.ptp(across[strips == strip]) for strip in np.unique(strips))
    return float(min(between_centres + 1 / np.linalg.norm(sideways / pixel), np.linalg.norm(ends[1] - ends[0])))
