"""A lesion's axial diameters, from edge to edge: between two pixel centres, and half a pixel beyond each."""

from __future__ import annotations

import numpy as np
import scipy

from lungtexture.errors import InputError
from lungtexture.image.grid import box_shape
from lungtexture.image.hull import row_ends
from lungtexture.image.line import SHORTEST_MM, RecistLine
from lungtexture.image.pieces import TOUCHING, pieces
from lungtexture.image.volume import Volume

_ROUNDING = 1e-6
_IN_SLICE = np.pad(TOUCHING[:1], ((1, 1), (0, 0), (0, 0)))


def longest_axial_line(mask: Volume) -> RecistLine:
    """The longest axial diameter of the mask's largest piece."""
    ends = long_axis(pieces(mask.tight())[0])
    if np.linalg.norm(ends[1] - ends[0]) < SHORTEST_MM:
        raise InputError(f"The mask is under {SHORTEST_MM:g} mm across in every slice. Outline the whole lesion.")
    return RecistLine(*ends)


def long_axis(piece: Volume) -> np.ndarray:
    """The ends of the longest diameter of any island in any slice of a piece. A tie goes to the larger slice."""
    islands, _ = scipy.ndimage.label(piece.array, _IN_SLICE)
    pixel, found, longest = piece.grid.spacing_kji[1:], [], 0.0
    boxes = scipy.ndimage.find_objects(islands)
    diagonals = np.sum(((np.array([box_shape(box)[1:] for box in boxes]) - 1) * pixel) ** 2, axis=1)
    for n in np.argsort(-diagonals):
        if diagonals[n] < longest - 2 * _ROUNDING:
            break
        k, j, i = (side.start for side in boxes[n])
        outline = row_ends(islands[boxes[n]][0] == n + 1) + np.array((j, i))
        y, x = (outline * pixel).T
        squared = (y[:, None] - y) ** 2 + (x[:, None] - x) ** 2
        pair, longest = divmod(np.argmax(squared > squared.max() - _ROUNDING), len(y)), max(longest, squared.max())
        found.append((squared.max(), -np.count_nonzero(piece.array[k]), n, [(k, *outline[end]) for end in pair]))
    ends = np.array(min(each[1:] for each in found if each[0] > longest - _ROUNDING)[-1])
    step = ends[1] - ends[0] if longest else np.array([0.0, 0.0, 1.0])
    return piece.grid.to_patient(ends + np.outer((-0.5, 0.5), step / np.linalg.norm(step)))


def short_axis_mm(piece: Volume, ends: np.ndarray) -> float:
    """The longest diameter at right angles to the long axis, in its slice and island."""
    first, last = piece.grid.to_index(ends)
    k, j, i = np.round(first + 0.5 * (last - first) / np.linalg.norm(last - first)).astype(int)
    islands, _ = scipy.ndimage.label(piece.array[k], TOUCHING[0])
    pixel, length_mm = np.array(piece.grid.spacing_kji[1:]), np.linalg.norm(ends[1] - ends[0])
    along = (last - first)[1:] * pixel / length_mm
    sideways = np.array([along[1], -along[0]])
    points = (np.argwhere(islands == islands[j, i]) - first[1:]) * pixel
    strips, across = np.floor(points @ along / pixel.max() + _ROUNDING).astype(int), points @ sideways
    strips -= strips.min()
    lowest = np.full(strips.max() + 1, np.inf)
    np.minimum.at(lowest, strips, across)
    between_centres = (across - lowest[strips]).max()
    return float(min(between_centres + 1 / np.linalg.norm(sideways / pixel), length_mm))
