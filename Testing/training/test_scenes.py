"""The scenes that the networks learn from. None of this needs PyTorch."""

import numpy as np
import pytest
from scipy import ndimage

from tools.training import lesions
from tools.training.anatomy import Patient
from tools.training.canvas import looked_up
from tools.training.cases import read_cases
from tools.training.chests import HELD_BACK, SITES, training_names
from tools.training.examples import drawn_line
from tools.training.scenes import KINDS, Stock, planted_scene


@pytest.fixture(scope="module")
def stock(data, tmp_path_factory):
    """Of one chest that was held back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tools.training.scenes.HELD_BACK", HELD_BACK[:1])
        stock = Stock(tmp_path_factory.mktemp("chests"), np.random.default_rng(0), held_back=True)
        assert len(stock.chests) == 1
    return stock


def test_no_patient_of_a_test_is_trained_on(data):
    nodules = read_cases(data / "nodules")
    trained_on = {case.patient for case in nodules if not case.held_out} | set(training_names())
    tested_on = {case.patient for case in read_cases(data / "lesions") + read_cases(data / "central")}
    assert not trained_on & (tested_on | set(HELD_BACK) | {case.patient for case in nodules if case.held_out})


def test_layers_are_looked_up_as_scipy_would():
    random = np.random.default_rng(0)
    layers, indices = random.random((5, 6, 7, 2), np.float32), random.uniform(-1, 8, (3, 4, 9))
    expected = [ndimage.map_coordinates(layers[..., n], indices, order=1, mode="nearest") for n in range(2)]
    assert looked_up(layers, indices) == pytest.approx(np.array(expected), abs=3e-3)


@pytest.mark.parametrize("site", SITES)
def test_filling_the_lung_leaves_no_seam_at_the_pleura(stock, site):
    (chest,) = stock.chests
    patient = Patient(chest, stock.place(chest, site, 0), (20, 40, 44), (2.5, 1.2, 1.1), stock.random)
    before, pleura = patient.hu.copy(), np.abs(patient.depth) < 1.5
    patient.fill(1.0, 35)
    assert np.median(before[pleura]) < -200 and np.quantile(patient.hu[pleura], 0.2) > -100
    assert np.median(np.abs(patient.hu - before)[patient.depth > 5]) < 1


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_denser_than_the_lung_and_has_a_line(stock, kind):
    scene = planted_scene(stock, kind, "inside")
    assert np.isfinite(scene.ct.array).all() and scene.mask.any()
    assert scene.ct.array[scene.mask].mean() > np.quantile(scene.ct.array, 0.2) + 100
    assert drawn_line(scene, stock.random).length_mm > 3


def test_real_shapes_have_a_width_of_one(data):
    widths = [np.ptp(np.argwhere(shape[..., 0] < 0), axis=0)[1:].max() + 1 for shape in lesions.real_shapes(True)]
    assert len(widths) == 13 and np.array(widths) == pytest.approx(lesions.SHAPE_SAMPLES / 2, rel=0.15)
