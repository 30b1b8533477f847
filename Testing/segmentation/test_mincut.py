from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture.segmentation.mincut import EDGE_HU, minimum_cut

SHAPE, SPACING = (2, 2, 3), (2.5, 0.9, 0.7)
EVERY_MASK = np.array(list(product((False, True), repeat=12))).reshape(-1, *SHAPE)


def gain(masks, odds, hu, smoothing_mm):
    """Log-odds times cubic millimetres, less the cost of the surface in square millimetres."""
    total = (masks * odds).sum(axis=(1, 2, 3)) * np.prod(SPACING)
    for axis, step in enumerate(SPACING):
        costs = smoothing_mm * np.prod(SPACING) / step / (1 + (np.diff(hu, axis=axis) / EDGE_HU) ** 2)
        total -= (np.diff(masks, axis=axis + 1) * costs).sum(axis=(1, 2, 3))
    return total


@given(seed=st.integers(0, 10_000), smoothing_mm=st.floats(0, 2))
def test_no_mask_gains_more_than_the_cut(seed, smoothing_mm):
    random = np.random.default_rng(seed)
    odds, hu = random.normal(0, 2, SHAPE) ** 3 / 4, random.normal(0, 100, SHAPE)
    cut = minimum_cut(odds, hu, SPACING, smoothing_mm)
    assert gain(cut[None], odds, hu, smoothing_mm)[0] == pytest.approx(gain(EVERY_MASK, odds, hu, smoothing_mm).max())
