"""A lesion's axial diameters, from edge to edge: between two pixel centres, and half a pixel beyond each."""

from __future__ import annotations

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image.line import SHORTEST_MM, RecistLine
from lungtexture.image.pieces import pieces
from lungtexture.image.runs import connected_runs
from lungtexture.image.volume import Volume
from lungtexture.jit import kernel

_ROUNDING = 1e-6


def longest_axial_line(mask: Volume) -> RecistLine:
    """The longest axial diameter of the mask's largest piece."""
    ends = long_axis(pieces(mask.tight())[0])
    if np.linalg.norm(ends[1] - ends[0]) < SHORTEST_MM:
        raise InputError(f"The mask is under {SHORTEST_MM:g} mm across in every slice. Outline the whole lesion.")
    return RecistLine(*ends)


def long_axis(piece: Volume) -> np.ndarray:
    """The ends of the longest diameter of any island in any slice of a piece. A tie goes to the larger slice."""
    k, outline = _longest_island(piece)
    y, x = (outline * piece.grid.spacing_kji[1:]).T
    squared = (y[:, None] - y) ** 2 + (x[:, None] - x) ** 2
    longest = squared.max()
    pair = np.unravel_index(np.argmax(squared > longest - _ROUNDING), squared.shape)
    ends = np.array([(k, *outline[end]) for end in pair])
    step = ends[1] - ends[0] if longest else np.array([0.0, 0.0, 1.0])
    return piece.grid.to_patient(ends + np.outer((-0.5, 0.5), step / np.linalg.norm(step)))


def short_axis_mm(piece: Volume, ends: np.ndarray) -> float:
    """The longest diameter at right angles to the long axis, in its slice and island."""
    first, last = piece.grid.to_index(ends)
    k, j, i = np.round(first + 0.5 * (last - first) / np.linalg.norm(last - first)).astype(int)
    plane = piece.array[k : k + 1] != 0
    (islands,) = connected_runs(plane).labels(plane)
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


def _longest_island(piece: Volume) -> tuple[int, np.ndarray]:
    """Its slice, and the first and last pixel of each of its rows as `(j, i)`."""
    runs = connected_runs(piece.array, slicewise=True)
    order = np.argsort(runs.piece, kind="stable")
    _, new_rows = np.unique((runs.piece * piece.shape[1] + runs.j)[order], return_index=True)
    island, k, j, first = (values[order[new_rows]] for values in (runs.piece, runs.k, runs.j, runs.start))
    last = np.maximum.reduceat(runs.stop[order], new_rows) - 1
    _, row_mm, column_mm = piece.grid.spacing_kji
    squared = _farthest(island, j * row_mm, first * column_mm, last * column_mm)
    areas = np.bincount(runs.k, runs.stop - runs.start)
    best = np.argmax(areas[k] * (squared > squared.max() - _ROUNDING))
    own = island == island[best]
    return int(k[best]), np.array([(j[own], j[own]), (first[own], last[own])]).reshape(2, -1).T


@kernel
def _farthest(island: np.ndarray, y: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row, the largest squared distance between it and itself or a later row of its island."""
    squared = np.zeros(len(y))
    for row in range(len(y)):
        for other in range(row, len(y)):
            if island[other] != island[row]:
                break
            across = max(right[other] - left[row], right[row] - left[other])
            squared[row] = max(squared[row], across * across + (y[other] - y[row]) ** 2)
    return squared
