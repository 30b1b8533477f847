"""The marching-cubes surface of a mask, measured without building it, and the moments of its voxels."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np

from lungtexture.image import Point
from lungtexture.jit import kernel

CUBE_TABLE = Path(__file__).with_name("cube_triangles.npy")
"""Lewiner's triangles, a row each: the cube's code, whose bit 4k + 2j + i is the corner (k, j, i), and three points."""


def volume_and_area(outline: np.ndarray, spacing_kji: Point) -> tuple[float, float]:
    """Of the surface at one half of a mask with an empty border, in mm3 and mm2."""
    weights = _cube_weights(spacing_kji)
    counts, heights = _count_cubes(outline.view(np.uint8))
    return abs(float(counts @ weights[1] + heights @ weights[2])), float(counts @ weights[0])


@lru_cache(maxsize=16)
def _cube_weights(spacing_kji: Point) -> np.ndarray:
    """For each code: its triangles' area, the volume below them in the cube, and that for each slice further up."""
    table = np.load(CUBE_TABLE).astype(np.float64)
    codes, corners = table[:, 0].astype(np.intp), table[:, 1:].reshape(-1, 3, 3) * spacing_kji
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    shadows = normals[:, 0]
    terms = np.linalg.norm(normals, axis=1), shadows * corners[:, :, 0].mean(axis=1), shadows * spacing_kji[0]
    return np.array([np.bincount(codes, term, 256) for term in terms])


@kernel
def _count_cubes(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each code that has triangles, the number of cubes and the sum of their slices' indices."""
    counts, heights = np.zeros(256), np.zeros(256)
    codes = np.empty(mask.shape[2] - 1, np.uint8)
    for k in range(mask.shape[0] - 1):
        for j in range(mask.shape[1] - 1):
            for i in range(len(codes)):
                near = mask[k, j, i] + 2 * mask[k, j, i + 1] + 4 * mask[k, j + 1, i] + 8 * mask[k, j + 1, i + 1]
                far = mask[k + 1, j, i] + 2 * mask[k + 1, j, i + 1] + 4 * mask[k + 1, j + 1, i]
                codes[i] = near + 16 * far + 128 * mask[k + 1, j + 1, i + 1]
            for code in codes:
                if 0 < code < 255:
                    counts[code] += 1
                    heights[code] += k
    return counts, heights


@kernel
def voxel_moments(mask: np.ndarray) -> np.ndarray:
    """The 4 x 4 sums of the products of (k, j, i, 1) over a mask's voxels."""
    moments = np.zeros((4, 4))
    for k in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            count = total = squares = 0
            for i in range(mask.shape[2]):
                count += mask[k, j, i]
                total += mask[k, j, i] * i
                squares += mask[k, j, i] * i * i
            if count:
                centre = (float(k), float(j), total / count, 1.0)
                for a in range(4):
                    for b in range(4):
                        moments[a, b] += squares if a == b == 2 else centre[a] * centre[b] * count
    return moments


@kernel
def weighted_centre(voxels: np.ndarray, values: np.ndarray, height: int, width: int) -> tuple[float, float, float]:
    """The mean (k, j, i) of sorted positions in a flattened box, weighted by their values."""
    k = j = start = 0
    total = along_k = along_j = along_i = 0.0
    for n in range(len(voxels)):
        voxel = np.int64(voxels[n])
        if voxel >= start + width:
            row = voxel // width
            k, j, start = row // height, row % height, row * width
        total += values[n]
        along_k += values[n] * k
        along_j += values[n] * j
        along_i += values[n] * (voxel - start)
    return along_k / total, along_j / total, along_i / total
