"""The whole lung: parenchyma, and the dense tissue that belongs to it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from lungtexture.image import Box, Grid, Volume
from lungtexture.image.grid import nonzero_box
from lungtexture.lung.indenting_lesions import costal_dents, near_ribs, surrounded
from lungtexture.lung.pleural_consolidation import pits
from lungtexture.lung.sampling import Parts, Sampling, fill_holes

_SAMPLE_MM = 2.0
_DISC_MM = 10.01
"""Dents that a disc of this radius can't enter are filled. It is smaller than the aorta."""
_LARGEST_HOLE_MM2 = 1250.0
"""A disc 40 mm across. Larger holes in a slice may be the dome of the diaphragm."""
_FEWEST_SAMPLES = 20
_MARGIN_SAMPLES = 12
"""Room for a lesion that caps the lung."""
_DENSER_THAN_GAS_HU, _LIGHTER_THAN_FAT_HU = -400, -150
_JUNCTION_SHARE = 0.2
"""Where the two lungs touch, a sagittal plane cuts less than this share of what it cuts on either side."""


def fill_lung(parenchyma: np.ndarray, ct: Volume, anchor: np.ndarray) -> np.ndarray:
    """The whole lung of a scan or crop in LPS order."""
    sampling = Sampling(ct.grid, _SAMPLE_MM, anchor)
    aerated, hu = sampling.take(parenchyma), sampling.take(ct.array)
    air = aerated | _dense_ground_glass(aerated, hu)
    by_ribs = near_ribs(hu, sampling)
    filled = air.copy()
    for box, side in _sides(air):
        costal = by_ribs[box] & ~_facing_other_lung(side, box, air)
        lung = _close(side | surrounded(side, sampling), sampling.spacing)
        # Only once its middle is filled is a mass from the hilum to the wall a dent apart from the mediastinum.
        lung = costal_dents(lung, hu[box], costal, sampling) | pits(lung, hu[box], sampling.spacing)
        filled[box] |= fill_holes(lung, _LARGEST_HOLE_MM2 / sampling.area_mm2)
    # Blocks next to an added one may be part aerated, and those deep in the lung may hide a vessel between samples.
    added = ndimage.maximum_filter(filled & ~aerated, 3) & filled | ndimage.minimum_filter(filled, 3)
    return parenchyma | sampling.spread(added)


def _dense_ground_glass(air: np.ndarray, hu: np.ndarray) -> np.ndarray:
    """Tissue on the lung that is lighter than fat, so it holds air, and too thick to be the blur of an edge."""
    blurred = ndimage.uniform_filter(hu, (1, 3, 3), output=np.float32)
    tissue = ~air & (hu >= _DENSER_THAN_GAS_HU)
    patches = Parts(*ndimage.label(ndimage.binary_erosion(tissue & (blurred < _LIGHTER_THAN_FAT_HU))))
    on_lung = (patches.mean(ndimage.binary_dilation(air, iterations=2)) > 0) & (patches.sizes >= _FEWEST_SAMPLES)
    light = tissue & (np.minimum(hu, blurred) < _LIGHTER_THAN_FAT_HU)
    return ndimage.binary_dilation(on_lung[patches.labels], iterations=3, mask=light)


def _sides(air: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Each lung apart, so that nothing is filled between the two: a box around it, and its mask there."""
    labels, count = ndimage.label(air)
    for label in np.flatnonzero(Parts(labels, count).sizes >= _FEWEST_SAMPLES):
        for side in _split_at_junction(labels == label):
            tight = nonzero_box(side)
            assert tight is not None
            box = Grid(air.shape).grow(tight, _MARGIN_SAMPLES)
            yield box, side[box]


def _split_at_junction(lungs: np.ndarray) -> list[np.ndarray]:
    areas = np.count_nonzero(lungs, axis=(0, 1))
    flanks = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
    narrowing = np.where(flanks >= _JUNCTION_SHARE * areas.max(), areas / np.maximum(flanks, 1), 1)
    if narrowing.min() >= _JUNCTION_SHARE:
        return [lungs]
    right = np.arange(len(areas)) < narrowing.argmin()
    return [lungs & right, lungs & ~right]


def _facing_other_lung(side: np.ndarray, box: Box, air: np.ndarray) -> np.ndarray:
    """The mediastinal samples of a box: to their left or right lies the other lung, and none of this one."""
    rows = air[box[:2]]
    own = np.zeros_like(rows)
    own[..., box[2]] = side
    facing = np.zeros_like(rows)
    for way in (np.s_[..., :], np.s_[..., ::-1]):
        facing[way] |= np.logical_or.accumulate(rows[way], axis=2) & ~np.logical_or.accumulate(own[way], axis=2)
    return facing[..., box[2]]


def _close(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Close each slice with a disc."""
    j, i = np.ceil(_DISC_MM / spacing[1:]).astype(int)
    return ~_widen(~_widen(np.pad(mask, ((0, 0), (j, j), (i, i))), spacing), spacing)[:, j:-j, i:-i]


def _widen(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Dilate each slice by the disc, one chord at a time, which is many times quicker than by distances."""
    widened, chords, done, rows = np.zeros_like(mask), mask.copy(), 0, mask.shape[1]
    for row in range(int(_DISC_MM / spacing[1]), -1, -1):
        while np.hypot(row * spacing[1], (done + 1) * spacing[2]) <= _DISC_MM:
            chords[..., 1:] |= chords[..., :-1]
            chords[..., :-1] |= chords[..., 1:]
            done += 1
        widened[:, row:] |= chords[:, : rows - row]
        widened[:, : rows - row] |= chords[:, row:]
    return widened
