"""Convex hulls of slices. scikit-image's would slow a large lesion's shells by 12% (tools.benchmarks.handwritten)."""

from __future__ import annotations

import numpy as np

_SLIVER = 0.01 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
"""Points get this much width, so that those in a straight line have a hull too."""


def row_ends(plane: np.ndarray) -> np.ndarray:
    """The first and last pixel of each row, as `(j, i)`. They include every corner of the convex hull."""
    rows = np.flatnonzero(plane.any(axis=1))
    first, last = plane[rows].argmax(axis=1), plane.shape[1] - 1 - plane[rows, ::-1].argmax(axis=1)
    return np.column_stack([np.tile(rows, 2), np.concatenate([first, last])])


def convex_slices(mask: np.ndarray) -> np.ndarray:
    """The pixels whose centres lie in the convex hull of their slice's."""
    from scipy.spatial import ConvexHull

    hulls = np.zeros_like(mask)
    rows, columns = np.ogrid[: mask.shape[1], : mask.shape[2]]
    for k in np.flatnonzero(mask.any(axis=(1, 2))):
        down, right, offset = ConvexHull((row_ends(mask[k])[:, None] + _SLIVER).reshape(-1, 2)).equations.T
        room = -offset - down * rows
        ahead, behind = right > 1e-9, right < -1e-9
        first = (room[:, behind] / right[behind]).max(axis=1, keepdims=True)
        last = (room[:, ahead] / right[ahead]).min(axis=1, keepdims=True)
        hulls[k] = (columns >= first) & (columns <= last) & (room[:, ~ahead & ~behind] >= 0).all(axis=1, keepdims=True)
    return hulls
