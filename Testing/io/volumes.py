"""Comparisons and masks for the tests of file formats."""

import numpy as np

from lungtexture.image import Volume


def assert_same(volume, expected, mm=1e-4):
    """The same values in the same places, in whichever order the axes are stored."""
    volume, expected = volume.to_lps(), expected.to_lps()
    np.testing.assert_array_equal(volume.array, expected.array)
    np.testing.assert_allclose(volume.grid.corners(), expected.grid.corners(), atol=mm)


def block(grid, box):
    array = np.zeros(grid.shape, bool)
    array[box] = True
    return Volume(array, grid)


def speckle(grid, seed=0, share=0.5):
    return Volume(np.random.default_rng(seed).random(grid.shape) < share, grid)
