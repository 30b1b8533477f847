"""The whole lung: parenchyma, and the dense tissue that belongs to it.

A dent in the aerated lung is a lesion, or else the heart, the aorta or the diaphragm. Only lesions are small, or have
lung above and below them, or lie against the ribs, where a healthy lung is convex.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from lungtexture.image import Box, Volume
from lungtexture.image.hull import convex_slices
from lungtexture.lung.sampling import IN_PLANE, Parts, Sampling, fill_holes

_SAMPLE_MM = 2.0
_BALL_MM = 10.0
"""Dents that a ball of this radius can't enter are filled. It is smaller than the aorta."""
_LARGEST_HOLE_MM2 = 1250.0
"""A disc 40 mm across. Larger holes in a slice may be the dome of the diaphragm."""
_TALLEST_LESION_MM = 100.0
_BONE_HU = 200
_RIB_REACH_MM = 20.0
_BULK_REACH_MM = 8.0
_LEAST_SHARE_ON_RIBS = 0.9
_MOST_SHARE_OF_BONE = 0.05
_JUNCTION_SHARE = 0.2
"""Where the two lungs touch, a sagittal plane cuts less than this share of what it cuts on either side."""


def fill_lung(parenchyma: np.ndarray, ct: Volume) -> np.ndarray:
    """The whole lung of a scan or crop in LPS order."""
    sampling = Sampling(ct.grid, _SAMPLE_MM)
    air, bone = sampling.take(parenchyma), sampling.take(ct.array) >= _BONE_HU
    by_ribs = _by_ribs(bone, sampling)
    filled = air.copy()
    for box, side in _sides(air):
        dents = _lesion_dents(side, bone[box], by_ribs[box], sampling)
        filled[box] |= _close(fill_holes(side | dents, _LARGEST_HOLE_MM2 / sampling.area_mm2), sampling.spacing)
    # Blocks next to an added one may be part aerated, and those deep in the lung may hide a vessel between samples.
    added = ndimage.maximum_filter(filled & ~air, 3) & filled | ndimage.minimum_filter(filled, 3)
    return parenchyma | sampling.spread(added)


def _sides(air: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Each lung apart, so that nothing is filled between the two."""
    labels, _ = ndimage.label(air)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        part = labels[box] == label
        if np.count_nonzero(part) < 27:
            continue
        areas = np.count_nonzero(part, axis=(0, 1))
        flanks = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
        narrowing = np.where(flanks >= _JUNCTION_SHARE * areas.max(), areas / flanks, 1)
        if narrowing.min() >= _JUNCTION_SHARE:
            yield box, part
            continue
        cut, columns = int(narrowing.argmin()), box[2]
        yield (box[0], box[1], slice(columns.start, columns.start + cut)), part[..., :cut]
        yield (box[0], box[1], slice(columns.start + cut, columns.stop)), part[..., cut:]


def _by_ribs(bone: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Near thin bone. What is as dense but bulky is a vertebra, or blood with contrast."""
    bulk = ndimage.uniform_filter(bone, sampling.window(_BULK_REACH_MM), output=np.float32) > 0.6
    return sampling.near(bone & ~sampling.near(bulk, 2 * _BULK_REACH_MM), _RIB_REACH_MM)


def _lesion_dents(lung: np.ndarray, bone: np.ndarray, by_ribs: np.ndarray, sampling: Sampling) -> np.ndarray:
    hull = convex_slices(lung)
    dents = _without_films(hull & ~lung)
    parts = Parts(*ndimage.label(dents, IN_PLANE))
    mouths = ~ndimage.binary_erosion(hull, IN_PLANE, border_value=1)
    open_share = parts.share(mouths)
    on_ribs = (open_share > 0) & (parts.share(mouths & by_ribs) >= _LEAST_SHARE_ON_RIBS * open_share)
    costal = (on_ribs & (parts.share(bone) <= _MOST_SHARE_OF_BONE))[parts.labels]
    between = _gap_heights(lung) * sampling.spacing[0] <= _TALLEST_LESION_MM
    return _without_films(dents & (costal | between) & ~bone)


def _without_films(mask: np.ndarray) -> np.ndarray:
    """Drop what is one or two samples thin, such as the imprint of a rib."""
    return ndimage.binary_dilation(ndimage.binary_erosion(mask, IN_PLANE), IN_PLANE, iterations=2) & mask


def _gap_heights(lung: np.ndarray) -> np.ndarray:
    """The number of slices from the nearest lung below each sample to the nearest above; infinite without both."""
    levels = np.arange(len(lung), dtype=np.float32)[:, None, None]
    below = np.maximum.accumulate(np.where(lung, levels, -np.inf))
    above = np.minimum.accumulate(np.where(lung, levels, np.inf)[::-1])[::-1]
    return above - below


def _close(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    margins = np.ceil(_BALL_MM / spacing).astype(int) + 1
    free = ndimage.distance_transform_edt(~np.pad(mask, margins[:, None]), spacing) > _BALL_MM + 0.01
    closed = ndimage.distance_transform_edt(~free, spacing) > _BALL_MM + 0.01
    return closed[tuple(slice(margin, -margin) for margin in margins)]
