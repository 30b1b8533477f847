import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from scipy import ndimage

from lungtexture.image.runs import connected_runs


@settings(max_examples=150, deadline=None, derandomize=True)
@given(array_shapes(min_dims=3, max_dims=3, max_side=12), st.floats(0, 1), st.integers(0, 99), st.booleans())
def test_pieces_are_those_of_scipy_in_the_same_order(shape, density, seed, slicewise):
    mask = np.random.default_rng(seed).random(shape) < density**2
    touching = np.ones((3, 3, 3), bool)
    touching[[0, 2]] = not slicewise

    runs = connected_runs(mask, slicewise=slicewise)

    assert np.array_equal(runs.labels(mask) + 1, ndimage.label(mask, touching)[0])
    assert all(
        mask[k, j, start:stop].all() for k, j, start, stop in zip(runs.k, runs.j, runs.start, runs.stop, strict=True)
    )
