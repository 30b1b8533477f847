"""The smallest box and the smallest ellipsoid around points, given as `(3, n)`. Both are found by iteration."""

from __future__ import annotations

import math

import numpy as np

from lungtexture.jit import kernel

_ELLIPSOID_TOLERANCE = 2e-3
"""Of the farthest point's leverage. The volume is then within about 0.2% of the least."""
_PER_MM = 2.0**18
"""The box is measured in whole numbers of this many to a millimetre, which reach 8 m."""


def smallest_box(points: np.ndarray, principal_axes: np.ndarray) -> tuple[float, float, float]:
    """The sides that a local search finds. It starts from the image's axes and from the principal ones."""
    starts = [points.copy(), principal_axes.T @ points]
    return _turn_box(min(starts, key=lambda turned: math.prod(_turn_box(turned, 0, 3))), 3, 11)


def smallest_ellipsoid(points: np.ndarray) -> list[float]:
    """The semi-axes, largest first, by Khachiyan's method with Todd and Yildirim's away steps."""
    weights = _ellipsoid_weights(points)
    centred = points - (points @ weights)[:, None]
    variances = np.linalg.eigvalsh(centred * weights @ centred.T).tolist()
    return [math.sqrt(3 * variance) for variance in reversed(variances)]


def ellipsoid_area(a: float, b: float, c: float) -> float:
    """From the semi-axes, largest first, by the IBSI's series of Legendre polynomials up to degree 20.

    This is the true area only where b * b = a * c, but it is what the standard's reference values follow.
    """
    first, second = 1 - b * b / (a * a), 1 - c * c / (a * a)
    # Each term is P(n) times a power of sqrt(first * second); this recurrence divides by neither.
    before, term, total = 0.0, 1.0, 1.0
    for n in range(1, 21):
        before, term = term, ((2 * n - 1) * (first + second) / 2 * term - (n - 1) * first * second * before) / n
        total += term / (1 - 4 * n * n)
    return 4 * math.pi * a * b * total


@kernel
def _sides(points: np.ndarray, a: int, b: int, angle: float) -> tuple[float, float]:
    """The points' extents along axes a and b, after a turn in their plane."""
    cos, sin = math.cos(angle) * _PER_MM, math.sin(angle) * _PER_MM
    least_a = least_b = np.int32(2**31 - 1)
    most_a = most_b = np.int32(-(2**31))
    for n in range(points.shape[1]):
        along_a, along_b = cos * points[a, n] + sin * points[b, n], cos * points[b, n] - sin * points[a, n]
        # Only the extremes of whole numbers are vectorised.
        whole_a, whole_b = np.int32(along_a), np.int32(along_b)
        least_a, most_a = min(least_a, whole_a), max(most_a, whole_a)
        least_b, most_b = min(least_b, whole_b), max(most_b, whole_b)
    return (most_a - least_a) / _PER_MM, (most_b - least_b) / _PER_MM


@kernel
def _turn_box(points: np.ndarray, first: int, stop: int) -> tuple[float, float, float]:
    """Turn the points about each axis by the best of a fan of angles, which narrows from sweep to sweep."""
    for sweep in range(first, stop):
        step = math.pi / 24 * math.exp(-0.6 * max(sweep - 1, 0))
        reach = 6 if sweep == 0 else 3 if sweep == 1 else 2
        for axis in range(3):
            a, b = (axis + 1) % 3, (axis + 2) % 3
            best, least = 0.0, np.inf
            for turn in range(-reach, reach + 1):
                side_a, side_b = _sides(points, a, b, turn * step)
                # Rounding must not choose between equal boxes, as a symmetric shape has them.
                if side_a * side_b < least * (1 - 1e-5):
                    best, least = turn * step, side_a * side_b
            cos, sin = math.cos(best), math.sin(best)
            for n in range(points.shape[1]):
                along_a, along_b = points[a, n], points[b, n]
                points[a, n], points[b, n] = cos * along_a + sin * along_b, cos * along_b - sin * along_a
    return (*_sides(points, a, b, 0.0), _sides(points, axis, a, 0.0)[0])


@kernel
def _ellipsoid_weights(points: np.ndarray) -> np.ndarray:
    """The weights that make the determinant of the points' covariance largest. Few points get any weight.

    With a 1 appended to each point q, `inverse` is that of the weighted sum of q q', and `leverage` is q' inverse q.
    The weights are best when no leverage exceeds 4.
    """
    count = points.shape[1]
    leverage, inverse, pull = np.empty(count), np.zeros((4, 4)), np.empty(4)
    support, weights, size = np.empty(count, np.int64), np.zeros(count), 0
    # The sum starts as almost nothing, and the four points that stand out most get a quarter each.
    for a in range(4):
        inverse[a, a] = 1e6 if a < 3 else 1e9
    for n in range(count):
        leverage[n] = 1e9 + 1e6 * (points[0, n] ** 2 + points[1, n] ** 2 + points[2, n] ** 2)
    for turn in range(100_000):
        point, gain, growth = _largest(leverage), 0.25, 1.0
        if turn >= 4:
            if leverage[point] < 4 * (1 + _ELLIPSOID_TOLERANCE):
                break
            for n in range(size):
                if weights[support[n]] > 0 and 4 - leverage[support[n]] > abs(leverage[point] - 4):
                    point = support[n]
            step = (leverage[point] - 4) / (4 * max(leverage[point] - 1, 1e-12))
            gain = max(step / (1 - step), -weights[point])
            growth = 1 + gain
        if point not in support[:size]:
            support[size], size = point, size + 1
        weights[point] += gain
        for n in range(size):
            weights[support[n]] /= growth

        damping = gain / (1 + gain * leverage[point])
        for a in range(4):
            pull[a] = inverse[a, 3]
            for b in range(3):
                pull[a] += inverse[a, b] * points[b, point]
        for a in range(4):
            for b in range(4):
                inverse[a, b] = (inverse[a, b] - damping * pull[a] * pull[b]) * growth
        along_k, along_j, along_i, constant = pull[0], pull[1], pull[2], pull[3]
        for n in range(count):
            overlap = along_k * points[0, n] + along_j * points[1, n] + along_i * points[2, n] + constant
            leverage[n] = (leverage[n] - damping * overlap * overlap) * growth
    return weights


@kernel
def _largest(values: np.ndarray) -> int:
    """The index of the largest of up to 2**20 positive numbers, to nine digits.

    Their bits sort as whole numbers do, whose maximum is vectorised. The index rides along in the last bits.
    """
    bits, largest = values.view(np.int64), 0
    for n in range(len(bits)):
        largest = max(largest, bits[n] & -(2**20) | n)
    return largest & (2**20 - 1)
