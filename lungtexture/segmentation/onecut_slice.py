"""OneCut on one image: a short boundary, and histograms of object and background that overlap little."""

from __future__ import annotations

import math

import maxflow
import numpy as np

BINS = 64
BETA = 0.05
"""The cost of each pixel that lies on the other side from most of its grey-level bin."""
_CONTRAST_SHARE = 0.95
_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))


def cut_slice(grey: np.ndarray, foreground: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The object of least energy in an 8-bit image. It holds every foreground seed, and no background seed."""
    first, second, weights = _neighbour_links(grey)
    pixels = np.arange(grey.size)
    graph = maxflow.GraphFloat(grey.size + BINS, len(weights) + grey.size)
    graph.add_nodes(grey.size + BINS)
    graph.add_edges(first, second, weights, weights)
    ties = np.full(grey.size, BETA)
    graph.add_edges(pixels, grey.size + grey.ravel().astype(int) * BINS // 256, ties, ties)
    unbreakable = 2 * len(_STEPS) + BETA + 1
    graph.add_grid_tedges(pixels, unbreakable * foreground.ravel(), unbreakable * background.ravel())
    graph.maxflow()
    return ~graph.get_grid_segments(pixels).reshape(grey.shape)


def _neighbour_links(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both pixels and the weight of each link between 8-connected neighbours."""
    pixels = np.arange(grey.size).reshape(grey.shape)
    rows, columns = grey.shape
    starts = [pixels[: rows - dj, max(-di, 0) : columns - max(di, 0)].ravel() for dj, di in _STEPS]
    counts = [len(each) for each in starts]
    first = np.concatenate(starts)
    second = first + np.repeat([dj * columns + di for dj, di in _STEPS], counts)
    levels = grey.ravel().astype(float)
    squares = (levels[first] - levels[second]) ** 2
    likeness = np.exp(-squares / (2 * squares.mean())) if squares.any() else np.ones_like(squares)
    lengths = np.repeat([math.hypot(*step) for step in _STEPS], counts)
    return first, second, (_CONTRAST_SHARE * likeness + 1 - _CONTRAST_SHARE) / lengths
