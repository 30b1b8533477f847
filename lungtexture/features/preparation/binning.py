"""From intensities to grey levels, which start at 1."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lungtexture.errors import InputError
from lungtexture.features.settings import MOST_GREY_LEVELS, Bins
from lungtexture.jit import kernel


class BinScale(NamedTuple):
    """So many `bins` fill each `span` from `origin` on. Levels below 1 and above `top` join those."""

    origin: float
    bins: float
    span: float
    top: int

    def levels(self, values: np.ndarray) -> np.ndarray:
        return _levels(values, self.origin, self.bins, self.span, float(self.top))

    def counts(self, values: np.ndarray) -> np.ndarray:
        """How many values have each level, from 1 to `top`."""
        return _counts(self.levels(values), self.top)


def scale_for(bins: Bins, low: float, high: float) -> BinScale:
    """The bins for values from `low` to `high`. A fixed width needs its origin filled in."""
    if bins.count:
        return BinScale(low, float(bins.count), high - low, bins.count) if high > low else BinScale(low, 1.0, 1.0, 1)
    assert bins.width is not None and bins.origin is not None
    return fixed_width(bins.width, bins.origin, high, MOST_GREY_LEVELS)


def fixed_width(width: float, origin: float, high: float, most: int) -> BinScale:
    """Bins of one width for values up to `high`, unless that takes more than `most`."""
    highest = (high - origin) / width
    if highest >= most:
        raise InputError(
            f"Bins of width {width:g} from {origin:g} to {high:g} make more than {most:,} grey levels. "
            "Choose wider bins, or limit the values with 'range_hu'."
        )
    return BinScale(float(origin), 1.0, float(width), math.floor(max(highest, 0)) + 1)


@kernel
def _counts(levels: np.ndarray, top: int) -> np.ndarray:
    counts = np.zeros(top + 1, np.int64)
    for level in levels:
        counts[level] += 1
    return counts[1:]


@kernel
def _levels(values: np.ndarray, origin: float, count: float, span: float, top: float) -> np.ndarray:
    levels = np.empty(len(values), np.uint32)
    for n in range(len(values)):
        # Multiplying before dividing keeps whole HU on a bin's edge exact.
        position = (values[n] - origin) * count / span
        position = position if position > 0 else 0.0
        levels[n] = np.int32(position if position < top - 1 else top - 1) + 1
    return levels
