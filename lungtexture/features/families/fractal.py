"""Box-counting dimensions. Boxes are 1, 2, 4 ... voxels wide, and start at the corner of the region's bounding box."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lungtexture.features.catalogue import family_tags
from lungtexture.features.preparation.region import Region

SHORTEST_SIDE_VOXELS = 4


def fractal_dimensions(region: Region, values: np.ndarray) -> dict[str, float]:
    """Each is the slope of a least-squares line through at least three sizes, which end at half the longest side."""
    outline = region.outline
    inside = np.s_[1:-1, 1:-1, 1:-1]
    side = max(outline.shape) - 2
    if side < SHORTEST_SIDE_VOXELS:
        return {}
    sizes = max(int(math.log2(side)), 3)
    deep = np.logical_and.reduce([np.roll(outline, step, axis) for axis in range(3) for step in (-1, 1)])
    logs = [_occupied(outline[inside], sizes), _occupied((outline & ~deep)[inside], sizes)]
    if region.count and values.min() < values.max():
        heights = (values - values.min()) / np.ptp(values)
        image = region.spread(heights, np.nan)
        logs += [_occupied(image >= level, sizes) for level in np.percentile(heights, (25, 50, 75))]
        logs.append(_relief(image * side, sizes))
        masses = [mass[mass > 0] for mass in _pyramid(np.nan_to_num(image) / heights.sum(), np.add, 0, sizes)]
        logs += [[-mass @ np.log2(mass) for mass in masses], [-np.log2(mass @ mass) for mass in masses]]
    slopes = np.polyfit(-np.arange(sizes), np.transpose(logs), 1)[0]
    return dict(zip(family_tags("fractal"), slopes.tolist(), strict=False))


def _occupied(mask: np.ndarray, sizes: int) -> list[float]:
    return [math.log2(np.count_nonzero(boxes)) for boxes in _pyramid(mask, np.logical_or, False, sizes)]


def _relief(heights: np.ndarray, sizes: int) -> list[float]:
    """Differential box counting: the intensity is a fourth axis, and each box counts the stack that its values span."""
    tops, bottoms = _pyramid(heights, np.fmax, np.nan, sizes), _pyramid(heights, np.fmin, np.nan, sizes)
    spans = zip(tops, bottoms, strict=True)
    return [math.log2(np.nansum((top - bottom) // 2**n + 1)) for n, (top, bottom) in enumerate(spans)]


def _pyramid(boxes: np.ndarray, join: np.ufunc, empty: float, sizes: int) -> Iterator[np.ndarray]:
    """The array, and then its values joined in boxes twice as wide, again and again."""
    for _ in range(sizes):
        yield boxes
        boxes = np.pad(boxes, [(0, size % 2) for size in boxes.shape], constant_values=empty)
        boxes = join(boxes[::2], boxes[1::2])
        boxes = join(boxes[:, ::2], boxes[:, 1::2])
        boxes = join(boxes[:, :, ::2], boxes[:, :, 1::2])
