"""Other outlines of the same lesion, to test features where there is no second scan or reader."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np
import scipy

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.image.distance import TIE_MM, signed_distance
from lungtexture.image.grid import widen
from lungtexture.image.masks import lesion_on
from lungtexture.image.pieces import pieces

Perturbation = Literal["grow", "shrink", "shift", "drift"]
PERTURBATIONS: tuple[Perturbation, ...] = get_args(Perturbation)
LARGEST_MM = 50.0
DRIFT_SCALE_MM = 5.0
"""The standard deviation of the Gaussian that smooths the drift."""


def perturb(mask: Volume, kind: Perturbation, amount_mm: float, seed: int = 0) -> Volume:
    """The mask with its surface moved, on the same grid.

    `grow` and `shrink` move it out or in by `amount_mm`. `shift` moves the whole mask that far in a random direction.
    `drift` moves each part of the surface in or out by a smoothly varying distance, uniform within ±`amount_mm`.
    """
    if kind not in PERTURBATIONS:
        raise InputError(f"The perturbation {kind!r} is unknown. Choose from {', '.join(PERTURBATIONS)}.")
    if not 0 <= amount_mm <= LARGEST_MM:
        raise InputError(f"The perturbation is {amount_mm} mm. Give 0 to {LARGEST_MM:g} mm.")
    lesion = lesion_on(mask.grid, mask)
    reach_mm = amount_mm + 2 * max(mask.spacing)
    grid = lesion.grid.crop(widen(lesion.grid.box, lesion.grid, reach_mm))
    distances = signed_distance(pieces(lesion), grid, reach_mm, reach_mm)
    random = np.random.default_rng(seed)
    if kind == "shift":
        direction = random.normal(size=3)
        steps = amount_mm * direction / np.linalg.norm(direction) / grid.spacing_kji
        moved = scipy.ndimage.shift(distances, steps, order=1, mode="nearest") <= 0
    elif kind == "drift":
        moved = distances <= amount_mm * _smooth_noise(grid, random)
    else:
        moved = distances <= (amount_mm + TIE_MM) * (1 if kind == "grow" else -1)
    result = Volume(moved, grid).on_grid(mask.grid)
    if not result.count():
        raise InputError(f"Nothing is left of the mask after a {kind} of {amount_mm:g} mm. Use a smaller amount.")
    return result


def _smooth_noise(grid: Grid, random: np.random.Generator) -> np.ndarray:
    """A random field, uniform in -1..1 at every voxel: Gaussian bumps of random height on a lattice."""
    weights = []
    for count, step_mm in zip(grid.shape, grid.spacing_kji, strict=True):
        positions = np.arange(count) * step_mm / DRIFT_SCALE_MM
        bumps = np.exp(-0.5 * (positions[:, None] - np.arange(-3, int(positions[-1] + 1e-3) + 5)) ** 2)
        weights.append(bumps / np.linalg.norm(bumps, axis=1, keepdims=True))
    heights = random.normal(size=[each.shape[1] for each in weights])
    return scipy.special.erf(np.einsum("ka,jb,ic,abc->kji", *weights, heights, optimize=True) / np.sqrt(2))
