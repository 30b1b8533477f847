"""Steered Riesz texture models of a nodule's solid and ground-glass parts.

At each of two scales, a pixel's three second-order Riesz coefficients form a symmetric 2 x 2 tensor, and so do a
model's three weights. Each tensor has an isotropic part I and an oriented part of size O. Steered to its best angle,
the model responds with I(model) I(pixel) + O(model) O(pixel). The mean square of that follows, for any weights, from
the region's means of I I, I O and O O. So twelve numbers per region let a study learn and steer in every fold.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from lungtexture.errors import InputError
from lungtexture.features.preparation.masks import hounsfield_doubts, measured_blocks
from lungtexture.features.preparation.resampled import Resampled
from lungtexture.features.presets import SettingsLike, resolve
from lungtexture.features.settings import FeatureSettings
from lungtexture.filters import Riesz
from lungtexture.image import Volume
from lungtexture.image.checks import require_ct
from lungtexture.image.volume import Block

LEVELS = (1, 2)
ENERGIES = tuple(f"riesz_energy_{order}_level{level}" for level in LEVELS for order in ("02", "11", "20"))
"""The mean squares of the six responses. A model's weights have the same order."""
MOMENTS = (*ENERGIES, *(f"riesz_moment_{parts}_level{level}" for level in LEVELS for parts in ("ii", "io", "oo")))
STEERED = tuple(f"riesz_steered_{model}_level{level}" for model in ("solid", "ground_glass") for level in LEVELS)


def riesz_moments(ct: Volume, regions: Mapping[str, Volume], settings: SettingsLike = None) -> dict[str, np.ndarray]:
    """Each region's `MOMENTS`, in HU squared; all NaN for a region with no pixel to measure.

    `settings` are laid over the preset "nodule-components", which takes the axial slice where the regions together are
    largest, at 0.33 mm. With `{"largest_slice": False}` the means run over all slices.
    """
    settings = resolve("nodule-components", settings)
    if (settings.resample_mm or (None,))[-1] is not None:
        raise InputError("Steered models work on the scan's own slices. Set the last of 'resample_mm' to null.")
    settings = settings.changed({"filters": [Riesz(dimensions=2, order=2, level=LEVELS)]})
    require_ct(ct)
    hounsfield_doubts(ct, settings.assumes_hu)
    ct = ct.to_lps()
    sums, pixels = {name: np.zeros(len(MOMENTS)) for name in regions}, dict.fromkeys(regions, 0)
    for name, coefficients in _coefficients(ct, regions, settings):
        isotropic, oriented = _parts(coefficients)
        products = np.stack([isotropic**2, isotropic * oriented, oriented**2], axis=1)
        sums[name] += np.concatenate([coefficients**2, products]).sum(axis=-1).ravel()
        pixels[name] += coefficients.shape[-1]
    return {name: sums[name] / (pixels[name] or math.nan) for name in regions}


def learn_weights(solid: ArrayLike, ground_glass: ArrayLike) -> np.ndarray:
    """The unit normal of a linear SVM between the `ENERGIES` of solid and of ground-glass regions, towards solid.

    Each takes a row of `MOMENTS` per region; rows of NaN are left out. All energies are divided by one number, their
    mean, because the weights apply to the responses as they are.
    """
    from sklearn.svm import SVC

    classes = [np.reshape(rows, (-1, len(MOMENTS)))[:, : len(ENERGIES)] for rows in (solid, ground_glass)]
    classes = [rows[np.isfinite(rows).all(axis=1)] for rows in classes]
    counts, energies = [len(rows) for rows in classes], np.concatenate(classes)
    if not all(counts):
        raise InputError(
            f"The texture model has {counts[0]} solid and {counts[1]} ground-glass regions to learn from. "
            "Give lesions with both kinds of tissue."
        )
    machine = SVC(kernel="linear").fit(energies / (energies.mean() or 1), np.repeat([1, 0], counts))
    if not (length := np.linalg.norm(machine.coef_)):
        raise InputError("The solid and the ground-glass regions have the same texture. Check their masks.")
    return machine.coef_[0] / length


def steered_energies(moments: ArrayLike, weights: ArrayLike) -> np.ndarray:
    """The `STEERED` energies `(..., 4)` of `MOMENTS` `(..., 12)`: of the model and its negative, at each scale."""
    isotropic, oriented = _parts(np.reshape(weights, (len(LEVELS), 3)))
    products = np.asarray(moments, float)[..., len(ENERGIES) :]
    ii, io, oo = (products[..., first::3] for first in range(3))
    energies = [isotropic**2 * ii + sign * 2 * isotropic * oriented * io + oriented**2 * oo for sign in (1, -1)]
    return np.concatenate(energies, axis=-1)


def _parts(tensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """I and O of `(levels, 3, ...)` coefficients or weights."""
    yy, xy, xx = np.moveaxis(tensors, 1, 0)
    return (xx + yy) / math.sqrt(2), np.sqrt((xx - yy) ** 2 / 2 + xy**2)


def _coefficients(
    ct: Volume, regions: Mapping[str, Volume], settings: FeatureSettings
) -> Iterator[tuple[str, np.ndarray]]:
    """Slice by slice, each region's name and its coefficients `(levels, 3, pixels)`."""
    for name, (box, voxels) in measured_blocks(ct, regions, settings.largest_slice)[0].items():
        for k, plane in enumerate(voxels, box[0].start):
            hu = ct.crop((slice(k, k + 1), *ct.grid.box[1:]))
            block = Block.within((slice(0, 1), box[1], box[2]), plane[None])
            if block and (stage := Resampled(hu, {name: block}, settings)).blocks:
                place, pixels = stage.blocks[name]
                yield name, np.reshape([image[place][pixels] for _, image in stage.responses({})], (len(LEVELS), 3, -1))
