"""The exact minimum cut of a voxel grid, with costs in millimetres."""

from __future__ import annotations

import maxflow
import numpy as np

from lungtexture.image import Point

EDGE_HU = 150.0
"""A step of this many HU between two voxels halves the cost of parting them."""


def minimum_cut(odds: np.ndarray, hu: np.ndarray, spacing_kji: Point, smoothing_mm: float) -> np.ndarray:
    """The mask that gains most: the log-odds summed over its volume, less `smoothing_mm` times its surface.

    Surface costs less where it follows an edge in `hu`, and nothing on the array's bounds. A voxel whose odds outweigh
    all six of its faces is settled beforehand, so the graph holds only the doubtful ones.
    """
    face_costs = smoothing_mm / np.array(spacing_kji)
    mask = odds > 0
    free = np.flatnonzero(np.abs(odds) <= 2 * face_costs.sum())
    if not free.size:
        return mask
    graph = maxflow.Graph[float](free.size, 3 * free.size)
    nodes = graph.add_nodes(free.size)
    node_at = np.full(odds.size, -1, np.int32)
    node_at[free] = nodes
    gains, flat_hu = odds.ravel()[free].astype(float), hu.ravel()
    own_hu = flat_hu[free].astype(float)
    for axis, index in enumerate(np.unravel_index(free, odds.shape)):
        stride = int(np.prod(odds.shape[axis + 1 :]))
        for step, exists in ((-stride, index > 0), (stride, index < odds.shape[axis] - 1)):
            other = free + step * exists
            costs = face_costs[axis] / (1 + ((flat_hu[other] - own_hu) / EDGE_HU) ** 2)
            settled = node_at[other] < 0
            gains += settled * np.where(mask.ravel()[other], costs, -costs)
            if step > 0:
                pairs = exists & ~settled
                graph.add_edges(nodes[pairs], node_at[other[pairs]], costs[pairs], costs[pairs])
    graph.add_grid_tedges(nodes, np.maximum(-gains, 0), np.maximum(gains, 0))
    graph.maxflow()
    np.put(mask, free, graph.get_grid_segments(nodes))
    return mask
