import numpy as np
import pytest
from scipy import ndimage

from lungtexture.segmentation.network import WEIGHTS, Network
from lungtexture.segmentation.sampling import NEIGHBOURHOOD_VALUES, interpolate, neighbourhoods
from tools.training.cases import read_cases
from tools.training.gradients import Learner
from tools.training.train import train


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_weights_are_small_plain_arrays():
    assert WEIGHTS.stat().st_size < 2e6
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        assert all(np.isfinite(array).all() for array in arrays.values())


def test_convolution_agrees_with_scipy(random):
    cube, kernel, bias = random.normal(size=(5, 5, 5, 2)), random.normal(size=(3, 3, 3, 2, 2)), np.array((1.0, -2))
    result = Network({"layer": kernel.reshape(3, 18, 2), "layer.bias": bias}).convolve("layer", cube)
    for out in range(2):
        parts = [ndimage.correlate(cube[..., c], kernel[..., c, out], mode="constant") for c in range(2)]
        assert result[..., out] == pytest.approx(sum(parts) + bias[out])


def test_interpolation_agrees_with_scipy(random):
    field, indices = random.random((4, 6, 7, 1), np.float32), random.uniform(-2, 8, (200, 3)).astype(np.float32)
    mapping, values = np.eye(4) + random.normal(0, 0.2, (4, 4)), np.empty((200, 1), np.float32)
    interpolate(field, mapping, indices, values)
    places = (indices @ mapping[:3, :3].T + mapping[:3, 3]).T
    assert values[:, 0] == pytest.approx(ndimage.map_coordinates(field[..., 0], places, order=1, mode="nearest"), 1e-4)


def test_neighbourhoods_agree_with_scipy(random):
    hu = random.random((3, 5, 6), np.float32)
    values = np.empty((NEIGHBOURHOOD_VALUES, hu.size), np.float32)
    neighbourhoods(hu, np.ascontiguousarray(np.argwhere(hu >= 0)), 1, values)
    filters = ndimage.uniform_filter, ndimage.minimum_filter, ndimage.maximum_filter
    for value, smooth in zip(values[1:4], filters, strict=True):
        assert value == pytest.approx(smooth(hu, (1, 3, 3), mode="nearest").ravel(), 1e-5)
    assert values[6] == pytest.approx(ndimage.maximum_filter(hu, footprint=[[[1]], [[0]], [[1]]]).ravel())


def test_gradients_agree_with_finite_differences(random):
    learner, inputs, slope = Learner(random), random.normal(size=(8, 8, 8, 3)), random.normal(size=(8, 8, 8, 16))
    learner.backward(learner.field(inputs), slope)
    for name, weight in learner.weights.items():
        nudge = 1e-7 * random.normal(size=weight.shape)
        up, down = (Network({**learner.weights, name: weight + sign * nudge}).field(inputs) for sign in (1, -1))
        assert np.vdot(learner.gradients[name], nudge) == pytest.approx(np.vdot(up - down, slope) / 2, rel=1e-3)


def test_the_lesions_patients_are_held_out(data):
    trained_on = {case.patient for case in read_cases(data / "nodules") if not case.held_out}
    assert not trained_on & {case.patient for case in read_cases(data / "lesions")}


def test_training_learns_and_makes_the_shipped_layers(data, monkeypatch):
    monkeypatch.setattr("tools.training.examples.POOL", 8)
    cases, history = [case for case in read_cases(data / "nodules") if not case.held_out][:20], []
    weights = train(cases, 30, report=lambda step, dice: history.append(np.mean(dice)))
    assert np.mean(history[-5:]) > np.mean(history[:5]) + 0.15
    with np.load(WEIGHTS) as shipped:
        assert {name: array.shape for name, array in shipped.items()} == {n: w.shape for n, w in weights.items()}
