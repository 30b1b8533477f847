import numpy as np
import pytest

from lungtexture.errors import InputError
from lungtexture.shells import PERTURBATIONS, perturb
from Testing import bodies
from Testing.phantoms import ball, restack

GRID = bodies.centred_grid((60, 62, 64), (0.8, 0.9, 2.5), (0.2, 0.4, 0.3))
RADIUS = GRID.distance_mm((0, 0, 0))
MASK = ball(GRID, (0, 0, 0), 18)


@pytest.mark.parametrize("amount_mm", [0.5, 1, 4])
@pytest.mark.parametrize(("kind", "sign"), [("grow", 1), ("shrink", -1)])
def test_growing_and_shrinking_change_the_radius(kind, sign, amount_mm):
    radius_mm = np.cbrt(perturb(MASK, kind, amount_mm).volume_mm3() * 3 / 4 / np.pi)
    assert radius_mm == pytest.approx(18 + sign * amount_mm, abs=0.15)


@pytest.mark.parametrize("amount_mm", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_shift_moves_the_centre_and_keeps_the_volume(amount_mm, seed):
    moved = perturb(MASK, "shift", amount_mm, seed)
    centre = GRID.to_patient(np.argwhere(moved.array)).mean(axis=0)
    assert np.linalg.norm(centre) == pytest.approx(amount_mm, abs=0.15)
    assert moved.count() == pytest.approx(MASK.count(), rel=0.02)


def test_drift_is_uniform_within_its_amount():
    frequency = np.mean([perturb(MASK, "drift", 4, seed).array for seed in range(30)], axis=0)
    for radius_mm, expected in ((13, 1), (16, 0.75), (18, 0.5), (20, 0.25), (23, 0)):
        tolerance = 0 if expected in (0, 1) else 0.06
        assert frequency[abs(RADIUS - radius_mm) < 0.3].mean() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("kind", PERTURBATIONS)
def test_the_seed_decides_and_the_order_of_the_axes_does_not(kind):
    first = perturb(MASK, kind, 2, seed=1).array
    turned = perturb(restack(MASK, (2, 0, 1), (True, True, False)), kind, 2, seed=1)
    assert np.array_equal(turned.on_grid(GRID).array, first)
    assert np.array_equal(perturb(MASK, kind, 2, seed=2).array, first) == (kind in ("grow", "shrink"))
    assert np.array_equal(perturb(MASK, kind, 0).array, MASK.array)


@pytest.mark.parametrize(
    ("kind", "amount_mm", "cause"),
    [("twist", 1, "unknown"), ("grow", -1, "0 to 50"), ("grow", np.nan, "0 to 50"), ("shrink", 20, "Nothing is left")],
)
def test_refusals(kind, amount_mm, cause):
    with pytest.raises(InputError, match=cause):
        perturb(MASK, kind, amount_mm)
