import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lungtexture.image import Grid, Volume
from lungtexture.image.distance import signed_distance
from lungtexture.image.hull import convex_slices
from lungtexture.image.pieces import pieces
from Testing import bodies


def distances(array, spacing, reach_mm=8, **options):
    mask = Volume(array, Grid(array.shape, spacing))
    return signed_distance(pieces(mask), mask.grid, reach_mm, reach_mm, **options)


def blobs(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(9, 20, 23)), 1.2)
    return np.pad(field > np.percentile(field, 80), 1)


@pytest.mark.parametrize("body", [bodies.sphere, bodies.capsule, bodies.brick, bodies.ring])
@pytest.mark.parametrize("spacing", [(0.8, 0.9, 1), (0.8, 0.9, 5), (0.9, 5, 0.8), (5, 0.8, 0.9)])
def test_distances_are_unbiased_whichever_axis_is_coarse(body, spacing):
    grid = bodies.centred_grid((80, 80, 80), spacing, (0.3, 0.15, 0.4))
    exact = body(bodies.positions(grid))
    errors = distances(exact <= 0, spacing) - exact
    for side in (1, -1):
        near = errors[abs(side * exact - 5) < 1]
        assert abs(near.mean()) < 0.05 * max(spacing) + 0.04
        assert near.std() < 0.1 * max(spacing)


def test_a_flat_face_lies_half_a_voxel_out():
    block = np.zeros((12, 40, 44), bool)
    block[3:9, 8:32, 10:34] = True
    found = distances(block, (0.7, 0.9, 2.5))
    assert found[:6, 20, 22] == pytest.approx([6.25, 3.75, 1.25, -1.25, -3.75, -6.25], abs=1e-3)
    assert found[5, 6:10, 22] == pytest.approx([1.35, 0.45, -0.45, -1.35], abs=1e-3)
    assert found[5, 20, 32:36] == pytest.approx([-1.05, -0.35, 0.35, 1.05], abs=1e-3)


@given(st.integers(0, 1000), st.sampled_from([1.0, 2.5, 5.0]))
def test_the_surface_lies_between_the_centres_inside_and_outside(seed, slice_mm):
    mask = blobs(seed)
    found = distances(mask, (0.7, 0.9, slice_mm), 60)
    assert np.array_equal(found < 0, mask) and np.all(found != 0)
    to_centres = sum(ndimage.distance_transform_edt(side, (slice_mm, 0.9, 0.7)) for side in (mask, ~mask))
    assert np.all(abs(found) <= to_centres + 1e-3)
    assert np.all(abs(found) >= to_centres - np.linalg.norm((slice_mm, 0.9, 0.7)))


@given(st.integers(0, 1000), st.integers(0, 2))
def test_neither_mirroring_nor_reach_changes_a_distance(seed, axis):
    mask, spacing = blobs(seed), (0.7, 0.9, 2.5)
    far, near = distances(mask, spacing, 12), np.flip(distances(np.flip(mask, axis), spacing, 3), axis)
    assert np.clip(near, -3, 3) == pytest.approx(np.clip(far, -3, 3), abs=1e-3)


@given(st.integers(0, 1000))
def test_hulls_equal_those_of_scikit_image(seed):
    from skimage.morphology import convex_hull_image

    mask = np.random.default_rng(seed).random((2, 11, 14)) < 0.1
    mask[:, (2, 2, 7), (3, 9, 5)] = True
    expected = np.array([convex_hull_image(plane, offset_coordinates=False) for plane in mask])
    assert np.array_equal(convex_slices(mask), expected)


def test_a_line_of_pixels_is_its_own_hull():
    line = np.eye(5, dtype=bool)[None]
    assert np.array_equal(convex_slices(line), line)
