"""Whether a mask that is given as the lung lies on the lung, going by the CT's voxels."""

from __future__ import annotations

import math

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image.scan import PADDING_BELOW_HU
from lungtexture.image.volume import Volume

_SAMPLES = 10_000
_AERATED_BELOW_HU, _FAT_BELOW_HU, _BONE_FROM_HU = -300, -40, 150
_AROUND_MM = np.array([(x, y, 0) for x in (0, -1.5, 1.5) for y in (0, -1.5, 1.5)])
"""Tissue is judged by nine voxels, so that neither noise nor a vessel's edge passes for fat."""
_LEAST_AERATED, _MOST_UNDER_AIRLESS_LABELS = 0.3, 0.08
"""Shares of the mask. A tumour may have a label of its own; the heart is larger."""
_MOST_WALL = 0.05
"""Of fat and bone. Real lungs hold under 0.01, up to 0.04 when outlined 2 mm too wide, and a body over 0.2."""
_PROBE_MM, _MOST_DISPLACED = 10.0, 0.04
_CURE = "Give a mask of this scan's lungs or lobes alone, or leave it out to have the lung found."


def require_lung(ct: Volume, mask: Volume) -> None:
    """Refuse other organs, a body and a misplaced lung. Labels, such as lobes, count together. Either may be a crop."""
    mask = mask.crop(mask.grid.box_around(ct.grid.corners()))
    if not mask.count():
        return
    mask = mask.tight()
    step = math.ceil((math.prod(mask.shape) / _SAMPLES / 8) ** (1 / 3))
    points = mask.grid.to_patient(np.argwhere(mask.array[::step, ::step, ::step]) * step)
    points = points[_at(ct, points) >= PADDING_BELOW_HU][:: max(len(points) // _SAMPLES, 1)]
    if not len(points):
        return
    around = _at(ct, points[:, None] + _AROUND_MM)
    dense, mean = around[:, 0] >= _AERATED_BELOW_HU, around.mean(axis=1)
    wall = np.mean((around.min(axis=1) >= _AERATED_BELOW_HU) & ((mean < _FAT_BELOW_HU) | (mean > _BONE_FROM_HU)))
    _, labels = np.unique(_at(mask, points), return_inverse=True)
    airless = np.bincount(labels, ~dense) < _LEAST_AERATED * np.bincount(labels)
    if airless[labels].mean() > _MOST_UNDER_AIRLESS_LABELS:
        what = "It" if len(airless) == 1 else f"It has {len(airless)} labels, and {airless.sum()} of them"
        raise InputError(f"The lung mask does not fit the CT. {what} would be lung with hardly any air. {_CURE}")
    if wall > _MOST_WALL:
        raise InputError(f"The lung mask does not fit the CT: {wall:.0%} of it lies on fat and bone. {_CURE}")
    for shift in _PROBE_MM * np.vstack([np.eye(3), -np.eye(3)]):
        # A lobe leaves out lung, and consolidation takes in dense tissue. A shift does both, on opposite sides.
        ahead = _at(ct, points + shift)
        left_out = (ahead < _AERATED_BELOW_HU) & (ahead >= PADDING_BELOW_HU) & ~(_at(mask, points + shift) > 0)
        taken_in = dense & ~(_at(mask, points - shift) > 0) & ~np.isnan(_at(ct, points - shift))
        if min(left_out.mean(), taken_in.mean()) > _MOST_DISPLACED:
            raise InputError(f"The lung mask is shifted against the CT's lungs, as one of another scan is. {_CURE}")


def _at(volume: Volume, points: np.ndarray) -> np.ndarray:
    """The nearest voxels' values, and NaN outside the volume."""
    index = np.rint(volume.grid.to_index(points)).astype(int)
    nearest = index.clip(0, np.subtract(volume.shape, 1))
    return np.where((index == nearest).all(axis=-1), volume.array[*np.moveaxis(nearest, -1, 0)], np.nan)
