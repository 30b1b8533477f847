"""Which dents in the aerated lung are lesions, and not the heart, the aorta or the diaphragm."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from lungtexture.image.hull import convex_slices
from lungtexture.image.pieces import TOUCHING
from lungtexture.jit import kernel
from lungtexture.lung.sampling import IN_PLANE, Parts, Sampling

_BONE_HU = 250
_BULK_HU, _BULK_REACH_MM, _BULK_SHARE = 130, 6.0, 0.7
_RIB_REACH_MM = 20.0
_SMALLEST_RIB_MM3 = 1000.0
_WIDEST_MOUTH_MM = 110.0
_LEAST_SHARE_ON_RIBS = 0.9
_LEAST_SOFT_SHARE = 0.95
_SMALLEST_DOME_MM2 = 2500.0
"""Where the dome of the diaphragm reaches the ribs, its section is larger than this."""
_TALLEST_LESION_MM = 110.0
_TALLEST_GAP_MM = 21.0
"""Slices that failed the tests are filled between those that passed."""
_LARGEST_BULGE_MM = 12.0
_LEAST_SHARE_BETWEEN = 0.7
_RAYS, _RAY_STEP_MM, _RAY_MM = 40, 3.0, 80.0
_MOST_OPEN_RAYS = 7


def near_ribs(hu: np.ndarray, sampling: Sampling) -> np.ndarray:
    """The samples near long, thin bone. Dense bulk is a vertebra or contrast in blood; specks are calcified plaques."""
    bulk = ndimage.uniform_filter(hu >= _BULK_HU, sampling.window(_BULK_REACH_MM), output=np.float32) > _BULK_SHARE
    bones = Parts(*ndimage.label(hu >= _BONE_HU, TOUCHING))
    large = (bones.sizes * sampling.spacing.prod() >= _SMALLEST_RIB_MM3)[bones.labels]
    return sampling.near(large & ~sampling.near(bulk, 2 * _BULK_REACH_MM), _RIB_REACH_MM)


def surrounded(lung: np.ndarray, sampling: Sampling) -> np.ndarray:
    """The samples that have this lung above them, below them, and in nearly every other direction."""
    steps = _even_directions(_RAYS) * _RAY_STEP_MM / sampling.spacing
    return _surrounded(_between(lung, sampling) & ~lung, np.ascontiguousarray(lung), steps)


def costal_dents(lung: np.ndarray, hu: np.ndarray, by_ribs: np.ndarray, sampling: Sampling) -> np.ndarray:
    """What each slice's convex hull adds to one lung beside the ribs, where a healthy lung is convex.

    A dent's mouth is its side on the hull. Unlike a pit, a dent needs no smooth pleura around it.
    """
    hull, soft, between = convex_slices(lung), ~lung & (hu < _BONE_HU), _between(lung, sampling)
    parts = Parts(*ndimage.label(_without_films(hull & ~lung), IN_PLANE))
    mouths = parts.within(~ndimage.binary_erosion(hull, IN_PLANE))
    costal = (mouths.mean(by_ribs) >= _LEAST_SHARE_ON_RIBS) & (_lengths_mm(mouths, sampling) <= _WIDEST_MOUTH_MM)
    not_dome = (parts.mean(between) >= _LEAST_SHARE_BETWEEN) | (parts.sizes * sampling.area_mm2 <= _SMALLEST_DOME_MM2)
    dents = (costal & not_dome & parts.enclosed() & (parts.mean(soft) >= _LEAST_SOFT_SHARE))[parts.labels]
    if not dents.any():
        return dents
    dents |= _between(dents, sampling, _TALLEST_GAP_MM) & hull
    # The hull cuts across the curve of the wall. The lung above and below a dent shows where the wall really runs.
    steps = max(round(_LARGEST_BULGE_MM / sampling.spacing[1:].max()), 1)
    return ndimage.binary_dilation(dents, IN_PLANE, steps, mask=between & soft)


def _without_films(mask: np.ndarray) -> np.ndarray:
    """Drop what is one or two samples thin, such as the imprint of a rib."""
    return ndimage.binary_dilation(ndimage.binary_erosion(mask, IN_PLANE), IN_PLANE, iterations=2) & mask


def _lengths_mm(lines: Parts, sampling: Sampling) -> np.ndarray:
    """The lengths of straight parts, from their spread."""
    positions = np.indices(lines.labels.shape[1:]) * sampling.spacing[1:, None, None]
    variance = sum(lines.mean(each**2) - lines.mean(each) ** 2 for each in positions)
    return np.sqrt(12 * np.abs(variance))


def _between(lung: np.ndarray, sampling: Sampling, tallest_mm: float = _TALLEST_LESION_MM) -> np.ndarray:
    """The samples with lung both above and below them, which the diaphragm never has."""
    levels = np.arange(len(lung), dtype=np.float32)[:, None, None]
    below = np.maximum.accumulate(np.where(lung, levels, -np.inf))
    above = np.minimum.accumulate(np.where(lung, levels, np.inf)[::-1])[::-1]
    return (above - below) * sampling.spacing[0] <= tallest_mm


def _even_directions(count: int) -> np.ndarray:
    """A Fibonacci spiral of unit vectors."""
    turns = np.arange(count) * np.pi * (3 - np.sqrt(5))
    heights = 1 - (2 * np.arange(count) + 1) / count
    widths = np.sqrt(1 - heights**2)
    return np.column_stack([heights, widths * np.sin(turns), widths * np.cos(turns)])


@kernel
def _surrounded(candidates: np.ndarray, lung: np.ndarray, steps: np.ndarray) -> np.ndarray:
    found = np.zeros(lung.shape, np.bool_)
    for k, j, i in np.argwhere(candidates):
        open_rays = 0
        for ray in range(len(steps)):
            open_rays += not _meets_lung(lung, k + 0.5, j + 0.5, i + 0.5, steps[ray])
            if open_rays > _MOST_OPEN_RAYS:
                break
        found[k, j, i] = open_rays <= _MOST_OPEN_RAYS
    return found


@kernel
def _meets_lung(lung: np.ndarray, k: float, j: float, i: float, step: np.ndarray) -> bool:
    for _ in range(int(_RAY_MM / _RAY_STEP_MM)):
        k, j, i = k + step[0], j + step[1], i + step[2]
        if not (0 <= k < lung.shape[0] and 0 <= j < lung.shape[1] and 0 <= i < lung.shape[2]):
            return False
        if lung[int(k), int(j), int(i)]:
            return True
    return False
