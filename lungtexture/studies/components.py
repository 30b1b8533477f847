"""A nodule's solid and ground-glass parts: what is measured on them, and the texture model that tells them apart."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from lungtexture import features, io
from lungtexture.analysis import CaseResult
from lungtexture.cohort import BatchResult, Inputs
from lungtexture.errors import InputError
from lungtexture.features import FeatureSettings, steered
from lungtexture.image import Grid, Volume
from lungtexture.shells import perturb
from lungtexture.studies.run import extra_values, patient_ids

HU_BINS = tuple(f"hu_bin_{number:02}" for number in range(1, 21))
PARTS = ("whole", "solid", "ground_glass")
DRIFTS_MM = (1, 2, 3, 4, 5, 6)
LARGEST_SLICE, ALL_SLICES = "largest slice", "all slices"
DRIFTED = tuple(f"drift {mm} mm" for mm in DRIFTS_MM)
VARIANTS = (LARGEST_SLICE, ALL_SLICES, *DRIFTED)
_MARGIN_MM = max(DRIFTS_MM) + 1.0


@dataclass(frozen=True, eq=False)
class Components:
    """`values[row of the cases table, variant, part]` holds the HU bins, then the Riesz moments; NaN if it is empty."""

    values: np.ndarray
    patients: np.ndarray
    drawn: int
    """How many lesions have a solid part that their user drew."""

    @classmethod
    def of(cls, measured: BatchResult) -> Components:
        drawn = int(np.nansum(extra_values(measured, "drawn")))
        return cls(extra_values(measured, "values"), patient_ids(measured), drawn)

    def histograms(self, variant: str, part: str) -> np.ndarray:
        return self.values[:, VARIANTS.index(variant), PARTS.index(part), : len(HU_BINS)]

    def moments(self, variant: str, part: str) -> np.ndarray:
        return self.values[:, VARIANTS.index(variant), PARTS.index(part), len(HU_BINS) :]


class Steer(TransformerMixin, BaseEstimator):
    """Turns rows of (patient, HU bins, Riesz moments) into HU bins and the four steered energies.

    The model's weights are learned from `solid` and `ground_glass`, which have rows of (patient, Riesz moments), but
    only from the training patients and from those numbered below 0, who are in no fold. Without them they are random.
    """

    def __init__(self, solid: np.ndarray | None = None, ground_glass: np.ndarray | None = None) -> None:
        self.solid = solid
        self.ground_glass = ground_glass

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        training = X[:, 0].astype(int)
        if self.solid is None or self.ground_glass is None:
            self.weights_ = np.random.default_rng(np.unique(training)).normal(size=len(steered.ENERGIES))
        else:
            parts = (self.solid, self.ground_glass)
            self.weights_ = steered.learn_weights(*(rows[np.isin(rows[:, 0], [-1, *training]), 1:] for rows in parts))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        histograms, moments = np.split(X[:, 1:], [len(HU_BINS)], axis=1)
        return np.column_stack([histograms, steered.steered_energies(moments, self.weights_)])


def measure_parts(inputs: Inputs, result: CaseResult, seed: int) -> Mapping[str, Any]:
    """The `Extra` behind `Components`."""
    ct, lesion, settings = inputs.ct.to_lps(), result.lesions[0], result.settings.features
    whole = lesion.mask.on_grid(ct.grid).tight(_MARGIN_MM)
    drawn = _drawn_solid(inputs, whole)
    solid = (drawn or lesion.regions.get("solid") or Volume.empty_mask(whole.grid)).on_grid(whole.grid)
    all_slices = _parts(whole, solid)
    largest = {name: part.crop(_slice_of(features.largest_slice({"": whole})[""])) for name, part in all_slices.items()}
    seed = zlib.crc32(f"{seed} {inputs.case.key}".encode())
    drifted = {
        (variant, name): part
        for variant, mm in zip(DRIFTED, DRIFTS_MM, strict=True)
        for name, part in _parts(*(_drift(largest[name], mm, seed + mm) for name in ("whole", "solid"))).items()
    }
    values = [
        _measure(ct, largest, settings),
        _measure(ct, all_slices, settings.changed({"largest_slice": False})),
        _measure(ct, {" ".join(key): part for key, part in drifted.items()}, settings),
    ]
    return {"values": np.concatenate(values).reshape(len(VARIANTS), len(PARTS), -1), "drawn": drawn is not None}


def _drawn_solid(inputs: Inputs, whole: Volume) -> Volume | None:
    """The segment of the lesion's mask file that is named solid, if there is one."""
    outline = inputs.case.outline
    if outline.mask is None or outline.corrected:
        return None
    wanted = ("solid", f"{inputs.case.lesion} solid".casefold())
    names = [name for name in io.mask_names(outline.mask) if name.casefold() in wanted]
    if not names:
        return None
    solid = io.read_mask(outline.mask, inputs.ct, names[-1]).on_grid(whole.grid)
    nearby = solid.on_grid(whole.tight().grid).count()
    if np.count_nonzero(solid.array & whole.array) < nearby / 2:
        raise InputError(
            "The solid segment lies beside the mask. The mask must be the whole nodule, solid part included."
        )
    return solid


def _parts(whole: Volume, solid: Volume) -> dict[str, Volume]:
    masks = (whole.array, whole.array & solid.array, whole.array & ~solid.array)
    return {name: Volume(mask, whole.grid) for name, mask in zip(PARTS, masks, strict=True)}


def _slice_of(mask: Volume) -> tuple[slice, slice, slice]:
    box = mask.bounding_box()
    assert box is not None
    return box[0], mask.grid.box[1], mask.grid.box[2]


def _drift(plane: Volume, amount_mm: float, seed: int) -> Volume:
    """The contour on one slice moved within that slice, as the middle of a prism whose ends are out of reach."""
    prism = np.repeat(plane.array, 3, axis=0)
    moved = np.zeros_like(plane.array)
    if plane.count():
        with suppress(InputError):  # The drift can leave nothing of a small part.
            grid = Grid(prism.shape, (*plane.spacing[:2], _MARGIN_MM), (0, 0, 0))
            moved = perturb(Volume(prism, grid), "drift", amount_mm, seed).array[1:2]
    return Volume(moved, plane.grid)


def _measure(ct: Volume, regions: Mapping[str, Volume], settings: FeatureSettings) -> np.ndarray:
    histograms = features.extract_regions(ct, regions, settings, threads=1)
    moments = steered.riesz_moments(ct, regions, settings)
    return np.array([[*(histograms[name][each] for each in HU_BINS), *moments[name]] for name in regions])
