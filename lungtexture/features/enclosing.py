"""The smallest box and the smallest ellipsoid around points, given as `(3, n)`. Both are found by iteration."""

from __future__ import annotations

import math

import numpy as np

from lungtexture.features.summing import summing_kernel
from lungtexture.jit import kernel

_ELLIPSOID_TOLERANCE = 1e-3


def smallest_box(points: np.ndarray, principal_axes: np.ndarray) -> tuple[float, float, float]:
    """The sides of the better of two local searches: from the image's axes, and from the principal ones."""
    return min(_turn_box(points.copy()), _turn_box(principal_axes.T @ points), key=math.prod)


def smallest_ellipsoid(points: np.ndarray) -> list[float]:
    """The semi-axes, largest first, by Khachiyan's method with Todd and Yildirim's away steps."""
    centred = points - (np.add.reduce(points, axis=1) / points.shape[1])[:, None]
    variances, axes = np.linalg.eigh(centred @ centred.T / points.shape[1])
    weights, reach = _ellipsoid_weights((axes / np.sqrt(variances)).T @ centred)
    centred -= (centred @ weights)[:, None]
    return np.sqrt(reach * np.linalg.eigvalsh((centred * weights) @ centred.T))[::-1].tolist()


def ellipsoid_area(a: float, b: float, c: float) -> float:
    """From the semi-axes, largest first, by the IBSI's series of Legendre polynomials up to degree 20."""
    first, second = 1 - (b / a) ** 2, 1 - (c / a) ** 2
    # Each term is P(n) times a power of sqrt(first * second); this recurrence divides by neither.
    before, term, total = 0.0, 1.0, 1.0
    for n in range(1, 21):
        before, term = term, ((2 * n - 1) * (first + second) / 2 * term - (n - 1) * first * second * before) / n
        total += term / (1 - 4 * n * n)
    return 4 * math.pi * a * b * total


@summing_kernel
def _sides(points: np.ndarray, a: int, b: int, angle: float) -> tuple[float, float]:
    """The points' extents along axes a and b, after a turn in their plane."""
    cos, sin = math.cos(angle), math.sin(angle)
    least_a = least_b = 1e300
    most_a = most_b = -1e300
    for n in range(points.shape[1]):
        along_a, along_b = cos * points[a, n] + sin * points[b, n], cos * points[b, n] - sin * points[a, n]
        least_a, most_a = min(least_a, along_a), max(most_a, along_a)
        least_b, most_b = min(least_b, along_b), max(most_b, along_b)
    return most_a - least_a, most_b - least_b


@kernel
def _turn_box(points: np.ndarray) -> tuple[float, float, float]:
    """Turn the points about each axis by the best of a fan of angles, which narrows from a quarter turn."""
    for sweep in range(14):
        step = math.pi / 24 * math.exp(-0.6 * max(sweep - 1, 0))
        reach = 6 if sweep < 2 else 2
        for axis in range(3):
            a, b = (axis + 1) % 3, (axis + 2) % 3
            best, least = 0.0, np.inf
            for turn in range(-reach, reach + 1):
                side_a, side_b = _sides(points, a, b, turn * step)
                # Rounding must not choose between equal boxes, as a symmetric shape has them.
                if side_a * side_b < least * (1 - 1e-9):
                    best, least = turn * step, side_a * side_b
            cos, sin = math.cos(best), math.sin(best)
            for n in range(points.shape[1]):
                along_a, along_b = points[a, n], points[b, n]
                points[a, n], points[b, n] = cos * along_a + sin * along_b, cos * along_b - sin * along_a
    return (*_sides(points, a, b, 0.0), _sides(points, axis, a, 0.0)[0])


@kernel
def _ellipsoid_weights(points: np.ndarray) -> tuple[np.ndarray, float]:
    """For points of zero mean and unit covariance: the weights whose covariance has the ellipsoid's shape, and the
    greatest squared Mahalanobis distance under it.

    With a 1 appended to each point q, `inverse` is that of the weighted sum of q q', and `leverage` is q' inverse q.
    """
    count = points.shape[1]
    weights, leverage, inverse, pull = np.empty(count), np.empty(count), np.zeros((4, 4)), np.empty(4)
    for n in range(count):
        weights[n] = 1 / count
        leverage[n] = 1 + points[0, n] * points[0, n] + points[1, n] * points[1, n] + points[2, n] * points[2, n]
    for a in range(4):
        inverse[a, a] = 1
    while True:
        farthest, nearest, most, least = 0, 0, 0.0, np.inf
        for n in range(count):
            if leverage[n] > most:
                farthest, most = n, leverage[n]
            if leverage[n] < least and weights[n] > 0:
                nearest, least = n, leverage[n]
        if most < 4 * (1 + _ELLIPSOID_TOLERANCE):
            return weights, most - 1
        point = farthest if most - 4 >= 4 - least else nearest
        step = (leverage[point] - 4) / (4 * max(leverage[point] - 1, 1e-12))
        gain = max(step / (1 - step), -weights[point])
        weights[point] += gain
        damping, growth = gain / (1 + gain * leverage[point]), 1 + gain
        for a in range(4):
            pull[a] = inverse[a, 3]
            for b in range(3):
                pull[a] += inverse[a, b] * points[b, point]
        for a in range(4):
            for b in range(4):
                inverse[a, b] = (inverse[a, b] - damping * pull[a] * pull[b]) * growth
        for n in range(count):
            overlap = pull[0] * points[0, n] + pull[1] * points[1, n] + pull[2] * points[2, n] + pull[3]
            leverage[n] = (leverage[n] - damping * overlap * overlap) * growth
            weights[n] *= 1 / growth
