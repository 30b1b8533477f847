"""A 3D graph cut from one line."""

from __future__ import annotations

from collections.abc import Sequence

import maxflow
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from lungtexture.image import RecistLine, Volume


def graph_cut(ct: Volume, line: RecistLine, include: Sequence[ArrayLike], exclude: Sequence[ArrayLike]) -> Volume:
    """Cut between a threshold and a ball on the line."""
    near = ct.crop(ct.grid.box_around(line.midpoint, 0.7 * line.length_mm + 3))
    hu, grid = near.array.astype(float), near.grid
    along = tuple(np.round(grid.to_index(np.linspace(*line.points, 50)[5:-5])).astype(int).T)
    radius = 2 * grid.distance_mm(line.midpoint) / line.length_mm
    odds = np.minimum((hu - (np.median(hu[along]) - 850) / 2) / 100, np.minimum(8 * (1 - radius), 3))
    odds[along] = 1e3
    for points, sign in ((include, 1), (exclude, -1)):
        for point in points:
            odds[grid.distance_mm(point) <= max(grid.spacing)] = sign * 1e4
    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(hu.shape)
    graph.add_grid_edges(nodes, 0.3)
    graph.add_grid_tedges(nodes, np.maximum(-odds, 0), np.maximum(odds, 0))
    graph.maxflow()
    pieces, _ = ndimage.label(graph.get_grid_segments(nodes))
    return near.with_array(np.isin(pieces, pieces[odds >= 1e3]) & (pieces > 0)).on_grid(ct.grid)
