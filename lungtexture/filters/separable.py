"""The filters that are products of 1D kernels: mean, Laplacian of Gaussian, Laws and wavelets."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from lungtexture.filters.padding import Margin, Padded
from lungtexture.filters.passes import Taps, convolve
from lungtexture.filters.rotations import pool, rotations
from lungtexture.filters.settings import LAWS_TAPS, Laws, LoG, Mean, Pooling, Wavelet
from lungtexture.image import Point

Chains = tuple[tuple[Taps, ...], ...]
"""A product of 1D kernels. Each of x, y and, in 3D, z has a chain of them, applied one after the other."""

_NARROWEST_SAMPLED_SIGMA = 0.8
"""In voxels. The samples of a narrower Gaussian's second derivative no longer add up to zero."""


def margin_of(radii: list[int]) -> Margin:
    """The margin of a kernel with these half-widths along x, y and, in 3D, z."""
    return (*radii, 0)[2::-1]


def mean_margin(settings: Mean, spacing: Point) -> Margin:
    return margin_of([len(taps) // 2 for taps in _mean_taps(settings, spacing)])


def mean_responses(settings: Mean, window: Padded) -> Iterator[np.ndarray]:
    spacing = window.volume.spacing
    yield _average(window.read(mean_margin(settings, spacing)), _mean_taps(settings, spacing))


def _mean_taps(settings: Mean, spacing: Point) -> list[Taps]:
    """Each voxel weighs as much of it as lies in the box."""
    taps = []
    for step in spacing[: settings.dimensions]:
        half = (settings.support_mm / step if settings.support_mm else settings.support or 1) / 2
        radius = math.ceil(half - 0.5 - 1e-6)
        taps.append(tuple(min(half + 0.5 - abs(n), 1.0) for n in range(-radius, radius + 1)))
    return taps


def _average(block: np.ndarray, weights: list[Taps]) -> np.ndarray:
    for axis, taps in enumerate(weights[:-1]):
        block = convolve(block, taps, 2 - axis)
    return convolve(block, weights[-1], 3 - len(weights), 1 / math.prod(map(sum, weights)))


def log_margin(settings: LoG, spacing: Point) -> Margin:
    return _log_margin(max(settings.sigma_mm), settings.truncate, spacing[: settings.dimensions])


def log_responses(settings: LoG, window: Padded) -> Iterator[np.ndarray]:
    steps = window.volume.spacing[: settings.dimensions]
    for sigma_mm in settings.sigma_mm:
        block = window.read(_log_margin(sigma_mm, settings.truncate, steps))
        yield laplacian_of_gaussian(block, sigma_mm, steps, settings.truncate, settings.normalised)


def laplacian_of_gaussian(
    block: np.ndarray, sigma_mm: float, steps: tuple[float, ...], truncate: float = 4.0, normalised: bool = False
) -> np.ndarray:
    """The response where the kernel fits. `steps` is the spacing along x, y and, in 3D, z.

    Derivatives are per millimetre on every axis. Their unit is then the finest step, as the IBSI's is the voxel.
    """
    unit_mm = sigma_mm if normalised else min(steps)
    laplacian = None
    for axis, step in zip((2, 1, 0), steps, strict=False):
        smooth, second = _gaussian_taps(sigma_mm / step, truncate)
        curvature = convolve(block, second, axis, (unit_mm / step) ** 2)
        if laplacian is not None:
            curvature += convolve(laplacian, smooth, axis)
        laplacian = curvature
        if axis > 3 - len(steps):
            block = convolve(block, smooth, axis)
    return curvature


def _log_margin(sigma_mm: float, truncate: float, steps: tuple[float, ...]) -> Margin:
    return margin_of([gaussian_radius(sigma_mm / step, truncate) for step in steps])


def gaussian_radius(sigma: float, truncate: float = 4.0) -> int:
    return max(int(truncate * sigma + 0.5), 1)


@lru_cache(maxsize=128)
def _gaussian_taps(sigma: float, truncate: float) -> tuple[Taps, Taps]:
    """A Gaussian of `sigma` voxels, and its second derivative.

    A narrow pair is made exact for constants and parabolas, so that it tends to the second difference. Otherwise the
    response on thick slices would mostly measure the HU itself.
    """
    radius = gaussian_radius(sigma, truncate)
    square = np.arange(-radius, radius + 1.0) ** 2
    smooth = np.exp(-square / (2 * max(sigma, 0.1) ** 2))
    if sigma >= _NARROWEST_SAMPLED_SIGMA:
        smooth /= sigma * math.sqrt(2 * math.pi)
        second = smooth * (square - sigma**2) / sigma**4
    else:
        smooth /= smooth.sum()
        second = smooth * (square - smooth @ square)
        second *= 2 / (second @ square)
    return tuple(smooth.tolist()), tuple(second.tolist())


def laws_margin(settings: Laws, spacing: Point) -> Margin:
    return margin_of([_laws_radius(settings) + (settings.energy_delta or 0)] * settings.dimensions)


def laws_responses(settings: Laws, window: Padded) -> Iterator[np.ndarray]:
    radius, delta = _laws_radius(settings), settings.energy_delta
    keep = margin_of([delta or 0] * settings.dimensions)
    kernels = (_laws_kernel(word, radius) for word in settings.words())
    for response in _products(window, laws_margin(settings, window.volume.spacing), kernels, settings.pooling):
        if delta is not None:
            magnitude = window.pad_again(np.abs(response, out=response), keep)
            response = _average(magnitude, [(1.0,) * (2 * delta + 1)] * settings.dimensions)
        yield response


def _laws_radius(settings: Laws) -> int:
    return 2 if any("5" in word for word in settings.words()) else 1


@lru_cache(maxsize=1024)
def _laws_kernel(word: str, radius: int) -> tuple[Chains, float]:
    """Whole-numbered taps, scaled to unit norm only at the end: the response to whole HU has one rounding."""
    factors = [LAWS_TAPS[word[start : start + 2]] for start in range(0, len(word), 2)]
    chains = tuple((tuple(np.pad(taps, radius - len(taps) // 2).tolist()),) for taps in factors)
    return chains, 1 / math.sqrt(math.prod(sum(tap**2 for tap in taps) for taps in factors))


def wavelet_margin(settings: Wavelet, spacing: Point) -> Margin:
    return _wavelet_margin(settings, max(settings.level))


def wavelet_responses(settings: Wavelet, window: Padded) -> Iterator[np.ndarray]:
    for level in settings.level:
        chains = (tuple(_wavelet_chain(settings.wavelet, each, level) for each in word) for word in settings.words())
        yield from _products(window, _wavelet_margin(settings, level), zip(chains, repeat(1.0)), settings.pooling)


def _wavelet_margin(settings: Wavelet, level: int) -> Margin:
    radius = sum(len(taps) // 2 for taps in _wavelet_chain(settings.wavelet, "L", level))
    return margin_of([radius] * settings.dimensions)


@lru_cache(maxsize=128)
def _wavelet_chain(name: str, letter: str, level: int) -> tuple[Taps, ...]:
    """The low-pass kernels of the finer levels, then this level's. Each level spreads the taps twice as far."""
    import pywt

    wavelet = pywt.Wavelet(name)
    chain = []
    for depth in range(level):
        spread = np.zeros(wavelet.dec_len * 2**depth + 1)
        spread[: -1 : 2**depth] = wavelet.dec_hi if letter == "H" and depth == level - 1 else wavelet.dec_lo
        chain.append(tuple(spread.tolist()))
    return tuple(chain)


def _products(
    window: Padded, margin: Margin, kernels: Iterable[tuple[Chains, float]], pooling: Pooling | None
) -> Iterator[np.ndarray]:
    """The response to each kernel times its gain, or to all its rotations.

    Kernels that begin as the one before share its passes, which halves those of a bank.
    """
    done: dict[Chains, np.ndarray] = {(): window.read(margin)}

    def respond(chains: Chains, gain: float) -> np.ndarray:
        for stale in [start for start in done if start != chains[: len(start)]]:
            del done[stale]
        for depth in range(len(done) - 1, len(chains)):
            values, axis = done[chains[:depth]], 2 - depth
            left = [*margin[: axis + 1], *[0] * depth]
            for n, taps in enumerate(chains[depth]):
                values = window.pad_again(values, tuple(left)) if n else values
                last = depth == len(chains) - 1 and n == len(chains[depth]) - 1
                values, left[axis] = convolve(values, taps, axis, gain if last else 1.0), left[axis] - len(taps) // 2
            done[chains[: depth + 1]] = values
        return done.pop(chains)

    for chains, gain in kernels:
        turns = rotations(len(chains))[: None if pooling else 1]
        turned = {tuple(tuple(taps[::sign] for taps in chains[axis]) for axis, sign in turn) for turn in turns}
        yield pool((respond(each, gain) for each in sorted(turned)), pooling)


METHODS: dict[str, tuple[Any, Any]] = {
    "mean": (mean_margin, mean_responses),
    "log": (log_margin, log_responses),
    "laws": (laws_margin, laws_responses),
    "wavelet": (wavelet_margin, wavelet_responses),
}
