"""Backpropagation through the segmenter's network, and the optimiser."""

from collections import defaultdict

import numpy as np

from lungtexture.segmentation.network import Network, fold, patches, unfold


class Learner(Network):
    """A network that makes its weights on first use, and records each step so that it can be run backwards."""

    def __init__(self, random):
        super().__init__({})
        self.random = random
        self.gradients = defaultdict(float)
        self.steps = []

    def record(self, result, sources, derivative):
        """`derivative` turns the gradient of `result` into one gradient for each of `sources`."""
        self.steps.append((result, sources, derivative))
        return result

    def backward(self, result, gradient):
        """Add to `gradients` what follows from the gradient of a recorded result, and forget the steps."""
        pending = {id(result): gradient}
        for output, sources, derivative in reversed(self.steps):
            for source, part in zip(sources, derivative(pending.pop(id(output))), strict=True):
                pending[id(source)] = pending[id(source)] + part if id(source) in pending else part
        self.steps.clear()

    def _start(self, name, shape, gain):
        if name not in self.weights:
            spread = gain / np.sqrt(np.prod(shape[:-1]))
            self.weights[name] = self.random.normal(0, spread, shape).astype(np.float32)
            self.weights[f"{name}.bias"] = np.zeros(shape[-1], np.float32)

    def dense(self, name, values, channels):
        self._start(name, (values.shape[-1], channels), 0.3 if name.startswith(("spread", "field", "odds")) else 1)

        def derivative(gradient):
            rows = gradient.reshape(-1, channels)
            self.gradients[name] += values.reshape(len(rows), -1).T @ rows
            self.gradients[f"{name}.bias"] += _column_sums(rows)
            return [(rows @ self.weights[name].T).reshape(values.shape)]

        return self.record(super().dense(name, values, channels), [values], derivative)

    def convolve(self, name, values):
        channels = values.shape[-1]
        self._start(name, (3, 9 * channels, channels), 0.6)

        def reverse(kernel):
            return kernel.reshape(27, channels, channels)[::-1].transpose(0, 2, 1).reshape(3, -1, channels)

        def derivative(gradient):
            planes, rows = patches(gradient), values.reshape(-1, channels)
            self.gradients[name] += reverse(np.array([plane.T @ rows for plane in planes]))
            self.gradients[f"{name}.bias"] += _column_sums(gradient.reshape(-1, channels))
            return [sum(map(np.matmul, planes, reverse(self.weights[name]))).reshape(values.shape)]

        return self.record(super().convolve(name, values), [values], derivative)

    def rectify(self, values):
        return self.record(super().rectify(values), [values], lambda gradient: [gradient * (values > 0)])

    def add(self, values, other):
        def derivative(gradient):
            return gradient, gradient if other.shape == values.shape else gradient.sum(axis=(0, 1, 2), keepdims=True)

        return self.record(values + other, [values, other], derivative)

    def average(self, values):
        share = np.full(values.shape, values.shape[-1] / values.size, values.dtype)
        return self.record(super().average(values), [values], lambda gradient: [gradient * share])

    def fold(self, values):
        return self.record(fold(values), [values], lambda gradient: [unfold(gradient)])

    def unfold(self, values):
        return self.record(unfold(values), [values], lambda gradient: [fold(gradient)])

    def refine(self, voxel_inputs):
        added = super().refine(voxel_inputs)
        return self.record(added, [self.steps[-1][0]], lambda gradient: [gradient[:, None]])


def _column_sums(rows):
    return np.ones(len(rows), rows.dtype) @ rows


class Optimiser:
    """Momentum with orthogonalised steps for matrices (Muon), and Adam for vectors."""

    MOMENTUM = 0.92
    DECAY = 0.03

    def __init__(self, learner):
        self.learner = learner
        self.means, self.squares = defaultdict(float), defaultdict(float)

    def step(self, rate):
        """Move the weights against the gradients gathered since the last step."""
        gradients = self.learner.gradients
        clip = 1 / max(1.0, float(np.sqrt(sum(np.vdot(part, part) for part in gradients.values()))) / 10)
        for name, unclipped in gradients.items():
            weight, gradient = self.learner.weights[name], unclipped * clip
            self.means[name] += (1 - self.MOMENTUM) * (gradient - self.means[name])
            if weight.ndim > 1 and weight.shape[-1] > 1:
                ahead = gradient + self.MOMENTUM * (self.means[name] - gradient)
                change = _orthogonal(ahead.reshape(-1, weight.shape[-1])).reshape(weight.shape) + self.DECAY * weight
            else:
                self.squares[name] += 0.01 * (gradient**2 - self.squares[name])
                change = 0.3 * self.means[name] / (np.sqrt(self.squares[name]) + 1e-8)
            weight -= rate * change
        gradients.clear()


def _orthogonal(matrix):
    """The matrix with its singular values set to one, but for the very smallest."""
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonal(matrix.T).T
    squares, vectors = np.linalg.eigh(matrix.T @ matrix)
    return matrix @ ((vectors / np.sqrt(np.abs(squares) + 1e-5 * squares[-1] + 1e-20)) @ vectors.T)
