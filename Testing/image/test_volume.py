import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

import lungtexture as lt
from lungtexture.image import Grid, Volume
from lungtexture.image.grid import make_box
from Testing.phantoms import OBLIQUE, ball, noise, restack

orders = st.permutations([0, 1, 2])
flips = st.tuples(st.booleans(), st.booleans(), st.booleans())


def test_positions_agree_with_simpleitk():
    volume = noise(direction=OBLIQUE)
    image = volume.to_sitk()
    assert np.allclose(volume.grid.to_patient((2, 3, 5)), image.TransformIndexToPhysicalPoint((5, 3, 2)))
    assert np.allclose(volume.grid.to_index((1, 2, 3))[::-1], image.TransformPhysicalPointToContinuousIndex((1, 2, 3)))
    assert Volume.from_sitk(image).grid == volume.grid


@given(orders, flips)
def test_to_lps_agrees_with_simpleitk(order, flip):
    stored = restack(noise(direction=OBLIQUE), order, flip)
    expected = Volume.from_sitk(SimpleITK.DICOMOrient(stored.to_sitk(), "LPS"))
    assert np.array_equal(stored.to_lps().array, expected.array)
    assert np.allclose(stored.to_lps().grid.affine, expected.grid.affine)


@given(orders, flips)
def test_a_restacked_crop_returns_to_its_place_exactly(order, flip):
    volume = noise(direction=OBLIQUE)
    box = make_box((1, 2, 3), (5, 8, 7))
    placed = restack(volume.crop(box), order, flip).on_grid(volume.grid)
    expected = np.zeros_like(volume.array)
    expected[box] = volume.array[box]
    assert placed.bounding_box() == box
    assert np.array_equal(placed.array, expected)
    assert not placed.info.notes


def test_a_mask_on_another_grid_is_resampled_with_a_note():
    fine = Grid((60, 70, 80), (0.5, 0.6, 0.7), (-20, -20, -20))
    coarse = Grid((30, 50, 60), (0.9, 1.1, 2.0), (-17, -33, -31), OBLIQUE)
    placed, expected = ball(fine, (0, 0, 0), 12).on_grid(coarse), ball(coarse, (0, 0, 0), 12)
    assert np.count_nonzero(placed.array ^ expected.array) < 0.03 * expected.count()
    assert "resampled" in placed.info.notes[0]


def test_a_mask_far_outside_lands_nowhere():
    grid = noise().grid
    for spacing in (grid.spacing, (1, 1, 1)):
        far = Grid((3, 4, 5), spacing, grid.to_patient((100, 0, 0)))
        assert Volume(np.ones(far.shape, bool), far).on_grid(grid).bounding_box() is None


def test_a_small_mask_on_a_huge_grid_is_never_filled_in():
    grid = Grid((60_000, 50_000, 40_000))
    mask = Volume.from_block(np.ones((2, 3, 4), bool), make_box((10, 20, 30), (12, 23, 34)), grid)
    assert mask.tight(margin_mm=1).array.shape == (4, 5, 6)
    assert mask.to_lps().volume_mm3() == 24


def test_an_edit_through_array_is_seen():
    mask = Volume.empty_mask(noise().grid)
    mask.array[1, 2, 3] = True
    assert mask.bounding_box() == make_box((1, 2, 3), (2, 3, 4))


def test_a_crop_of_a_crop_remembers_the_scan():
    volume = noise()
    assert volume.crop(make_box((1, 1, 1), (6, 6, 6))).crop(make_box((0, 1, 2), (3, 3, 3))).parent == volume.grid


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Volume(np.zeros((3, 4))), "2 dimensions"),
        (lambda: Volume(np.zeros((3, 4, 5)), Grid((5, 4, 3))), "shape"),
        (lambda: Grid((3, 4, 5), (1, 0, 1)), "damaged"),
        (lambda: Grid((3, 4, 5), direction=(1, 0, 0, 0, 1, 0.3, 0, 0, 0.95)), "right angles"),
        (lambda: Volume.from_sitk(SimpleITK.Image((4, 4, 4), SimpleITK.sitkVectorUInt8, 2)), "one value per voxel"),
        (lambda: Volume.empty_mask(Grid((3, 4, 5))).tight(), "empty"),
        (lambda: lt.RecistLine((1, 2, 3), (1, 2, 3)), "0.0 mm long"),
        (lambda: lt.RecistLine((1, 2, 3), (1, 2, 400)), "397.0 mm long"),
        (lambda: lt.RecistLine((1, 2), (1, 2, 3)), "three numbers"),
        (lambda: lt.RecistLine((1, 2, np.nan), (1, 2, 3)), "three numbers"),
        (lambda: lt.RecistLine((0, 0, 0), (5, 0, 0)).require_inside(noise().grid), "drawn on this scan"),
        (lambda: lt.RecistLine((30, -14, 210), (26, -15, 210)).require_inside(noise().grid), "RAS"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(lt.InputError, match=message):
        build()
