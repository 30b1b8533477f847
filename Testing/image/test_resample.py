import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lungtexture.image import Grid, Volume
from lungtexture.image.grid import make_box
from lungtexture.image.resample import REACH_VOXELS
from Testing.phantoms import OBLIQUE, noise, resample

STEPS = st.sampled_from([None, 0.33, 1.0, 1.7, 6.0])
ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}


@given(st.tuples(STEPS, STEPS, STEPS), st.sampled_from(list(ORDERS)))
def test_values_equal_scipys_on_a_grid_with_the_same_centre(spacing, interpolation):
    volume = noise(spacing=(0.713, 0.907, 2.51), direction=OBLIQUE)
    new = resample(volume, spacing, interpolation)
    assert new.grid.corners().mean(axis=0) == pytest.approx(volume.grid.corners().mean(axis=0))
    assert new.shape == tuple(np.ceil(np.multiply(volume.shape, volume.grid.spacing_kji) / new.grid.spacing_kji - 1e-9))
    index = volume.grid.to_index(new.grid.to_patient(np.moveaxis(np.indices(new.shape), 0, -1)))
    expected = ndimage.map_coordinates(volume.array, np.moveaxis(index, -1, 0), float, ORDERS[interpolation], "nearest")
    assert new.array == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("interpolation", ORDERS)
def test_a_crop_resamples_as_its_scan_does(interpolation):
    scan, spacing = noise((50, 57, 61)), (1.0, 0.6, 2.0)
    crop, whole = scan.crop(make_box((0, 7, 4), (45, 57, 55))), resample(scan, spacing, interpolation)
    part = resample(crop, spacing, interpolation)
    reach = REACH_VOXELS[interpolation] + 1
    inner = part.grid.box_around(scan.grid.to_patient([(0, 7 + reach, 4 + reach), (44 - reach, 56, 54 - reach)]))
    on_whole = whole.on_grid(part.grid)
    assert not on_whole.info.notes
    assert np.abs(part.array[inner] - on_whole.array[inner]).max() <= (1e-6 if interpolation == "cubic" else 0)


def test_a_mask_keeps_the_voxels_at_exactly_one_half():
    mask = Volume(np.array([[[False, True, True, True, False, False]]]), Grid((1, 1, 6), (0.3, 1, 1)))
    assert resample(mask, (0.6, None, None)).array.tolist() == [[[True, True, False]]]


def test_rounding_noise_in_the_spacing_adds_no_voxel():
    volume = Volume(np.zeros((1, 1, 500)), Grid((1, 1, 500), (np.float32(0.8), 1, 1)))
    assert resample(volume, (1, 1, 1)).shape == (1, 1, 400)
