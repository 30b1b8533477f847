"""Voxel-wise maps: each voxel of a region holds a feature of the small window around it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from lungtexture.errors import InputError
from lungtexture.features.maps_kernels import BIT, add_sliding_entropy
from lungtexture.features.maps_windows import Windows, runs_of
from lungtexture.image import PADDING_BELOW_HU, Volume
from lungtexture.image.masks import lesion_on
from lungtexture.options import Options
from lungtexture.progress import Progress, silent

MAP_FEATURES = ("cm_joint_entr",)

LOWEST_EDGE_HU = -1000
MOST_LEVELS = 4096
_SLAB_VOXELS = 2**20


class _Settings(Options):
    radius: Annotated[int, Field(ge=1, le=10)]
    aggregation: Literal["2D_comb", "2D_avg", "3D_comb", "3D_avg"]
    bin_width: Annotated[float, Field(gt=0)]


def feature_map(
    ct: Volume,
    mask: Volume,
    feature: str = "cm_joint_entr",
    *,
    radius: int = 2,
    aggregation: str = "2D_comb",
    bin_width: float = 25.0,
    progress: Progress = silent,
) -> Volume:
    """A float32 volume on the CT's grid: the feature inside the mask, NaN where it is undefined, and 0 outside."""
    settings = _Settings.parse({"radius": radius, "aggregation": aggregation, "bin_width": bin_width})
    if feature not in MAP_FEATURES:
        raise InputError(f"There is no map of '{feature}'. Choose one of: {', '.join(MAP_FEATURES)}.")
    region = lesion_on(ct.grid, mask)
    hu = ct.on_grid(region.grid).array
    radii = (settings.radius * aggregation.startswith("3D"), settings.radius, settings.radius)
    result = np.zeros(region.shape, np.float32)
    for own, read in _slabs(region.shape, radii[0]):
        progress(own.start / region.shape[0], "Mapping")
        wanted = region.array[own]
        border = [(radii[0] - (own.start - read.start), radii[0] - (read.stop - own.stop)), *[(radius, radius)] * 2]
        counted = region.array[read] & (hu[read] >= PADDING_BELOW_HU)
        levels = np.maximum((hu[read].astype(float) - LOWEST_EDGE_HU) // bin_width, 0) + 1
        levels = np.pad(np.where(counted, levels, 0).astype(np.uint16), border)
        centres = np.flatnonzero(np.pad(wanted, [(more, more) for more in radii]))
        if len(centres):
            result[own][wanted] = _entropy(levels, centres, Windows(radii, levels.shape), aggregation.endswith("comb"))
    return Volume(result, region.grid, ct.info).on_grid(ct.grid)


def _slabs(shape: tuple[int, int, int], margin: int) -> Iterator[tuple[slice, slice]]:
    """The slices to map at one time, and those that their windows read."""
    depth = max(_SLAB_VOXELS // math.prod(shape[1:]), 2 * margin, 1)
    for start in range(0, shape[0], depth):
        stop = min(start + depth, shape[0])
        yield slice(start, stop), slice(max(start - margin, 0), min(stop + margin, shape[0]))


def _entropy(levels: np.ndarray, centres: np.ndarray, windows: Windows, merged: bool) -> np.ndarray:
    runs, groups = runs_of(centres), windows.rows(merged)
    counts = np.arange(sum(rows[:, 2].sum() for rows in groups) + 2)
    n_log_n = np.rint(counts * np.log2(np.maximum(counts, 1)) * BIT).astype(np.int64)
    cells = np.zeros((int(levels.max()) + 1,) * 2, np.uint32)
    total, matrices = np.zeros((2, len(centres)))
    for rows in groups:
        add_sliding_entropy(levels.ravel(), runs, rows, cells, n_log_n, total, matrices)
    return total / np.where(matrices, matrices, np.nan)
