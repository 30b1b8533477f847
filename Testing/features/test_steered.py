import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture import InputError, filters
from lungtexture.columns import is_feature_name
from lungtexture.features.steered import MOMENTS, STEERED, learn_weights, riesz_moments, steered_energies
from lungtexture.image import Grid, Volume
from Testing.phantoms import noise, restack

AS_IT_IS = {"resample_mm": None}
WEIGHTS = np.array([0.9, -0.4, 0.1, -0.3, 0.2, 0.6])


def streaks(degrees, pixel_mm=0.4):
    """Waves that mostly share one direction, turned about the centre of a disc."""
    size, rng = int(64 / pixel_mm), np.random.default_rng(5)
    grid = Grid((1, size, size + 6), (pixel_mm, pixel_mm, 2.0))
    centre = grid.to_patient((np.array(grid.shape) - 1) / 2)
    x, y, _ = np.moveaxis(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre, -1, 0)
    angles = np.radians(degrees + rng.normal(0, 20, 30))
    waves = zip(angles, rng.uniform(1.2, 3.2, 30), rng.uniform(0, 7, 30), strict=True)
    hu = sum(30 * np.cos(rate * (x * np.cos(angle) + y * np.sin(angle)) + phase) for angle, rate, phase in waves)
    return Volume(hu - 300, grid), {"disc": Volume(grid.distance_mm(centre) < 11, grid)}


@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6))
def test_the_closed_form_equals_a_search_over_the_steering_matrix(weights):
    ct = noise((1, 13, 15), (0.5, 0.5, 2))
    mask = ct.with_array(ct.array > -700)
    bank = filters.apply(ct, {"type": "riesz", "dimensions": 2, "order": 2, "level": [1, 2]})
    coefficients = np.reshape([response.array[mask.array] for response in bank.values()], (2, 3, -1))
    angles = np.linspace(0, np.pi, 720)
    c, s, root = np.cos(angles), np.sin(angles), np.sqrt(2)
    steering = np.array(
        [[c * c, root * c * s, s * s], [-root * c * s, c * c - s * s, root * c * s], [s * s, -root * c * s, c * c]]
    )
    responses = np.einsum("la,abt,lbp->ltp", np.reshape(weights, (2, 3)), steering, coefficients, optimize=True)
    expected = [np.mean((sign * responses).max(axis=1) ** 2, axis=1) for sign in (1, -1)]

    moments = riesz_moments(ct, {"part": mask}, AS_IT_IS)["part"]
    np.testing.assert_allclose(moments[:6], np.mean(coefficients**2, axis=2).ravel())
    np.testing.assert_allclose(steered_energies(moments, weights), np.ravel(expected), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("degrees", [30, 45, 90, 123])
def test_rotating_the_image_changes_the_riesz_energies_but_not_the_steered_ones(degrees):
    straight, turned = (riesz_moments(*streaks(angle))["disc"] for angle in (0, degrees))
    assert np.abs(turned[:6] / straight[:6] - 1).max() > 1
    np.testing.assert_allclose(steered_energies(turned, WEIGHTS), steered_energies(straight, WEIGHTS), rtol=0.02)


def test_the_scales_are_in_millimetres_and_the_files_axis_order_does_not_matter():
    ct, regions = streaks(20)
    expected = riesz_moments(ct, regions)["disc"]
    np.testing.assert_allclose(riesz_moments(*streaks(20, pixel_mm=0.3))["disc"][:6], expected[:6], rtol=0.01)
    np.testing.assert_allclose(riesz_moments(restack(ct, (2, 0, 1), (False, True, False)), regions)["disc"], expected)


def test_regions_share_the_slice_where_they_are_largest_together():
    ct = noise((3, 20, 24), (0.5, 0.5, 2))
    solid, glass, tip = (ct.with_array(np.zeros(ct.shape, bool)) for _ in range(3))
    solid.array[0, 4:10, 4:10] = solid.array[1, 4:8, 4:8] = glass.array[1, 10:16, 4:12] = tip.array[2, 5:7, 5:7] = True
    found = riesz_moments(ct, {"solid": solid, "glass": glass, "tip": tip}, AS_IT_IS)
    per_slice = [riesz_moments(ct, {"": solid.crop((slice(k, k + 1), *ct.grid.box[1:]))}, AS_IT_IS)[""] for k in (0, 1)]
    np.testing.assert_allclose(found["solid"], per_slice[1])
    assert np.isnan(found["tip"]).all() and np.isnan(steered_energies(found["tip"], WEIGHTS)).all()
    every_slice = riesz_moments(ct, {"solid": solid}, {**AS_IT_IS, "largest_slice": False})["solid"]
    np.testing.assert_allclose(every_slice, np.average(per_slice, axis=0, weights=(36, 16)))


def test_the_weights_point_along_the_energies_that_tell_the_tissues_apart():
    solid, glass = np.random.default_rng(0).normal(1000, 10, (2, 40, len(MOMENTS)))
    solid[:, 1] += 1200
    glass[:, 5] += 900
    solid[3] = np.nan
    weights = learn_weights(solid, glass)
    np.testing.assert_allclose(weights, [0, 0.8, 0, 0, 0, -0.6], atol=0.03)
    assert steered_energies(glass, weights).shape == (40, len(STEERED))
    assert all(map(is_feature_name, MOMENTS + STEERED))


def test_refusals():
    with pytest.raises(InputError, match="2 solid and 0 ground-glass"):
        learn_weights(np.ones((2, 12)), np.full((3, 12), np.nan))
    with pytest.raises(InputError, match="same texture"):
        learn_weights(np.zeros((2, 12)), np.zeros((3, 12)))
    with pytest.raises(InputError, match="own slices"):
        riesz_moments(*streaks(0), {"resample_mm": 1, "largest_slice": False})
