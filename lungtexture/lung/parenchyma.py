"""Aerated lung: air-connected tissue, without the large airways, the gut's gas or the air around the patient."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from lungtexture.image import PADDING_BELOW_HU, Grid, Volume
from lungtexture.lung.sampling import IN_PLANE, Parts, Sampling, fill_holes
from lungtexture.notes import Note, Severity

AERATED_BELOW_HU = -300
LARGEST_VESSEL_MM2 = 50.0

_SAMPLE_MM = 1.5
_VESSEL_REACH_MM = 10.0
_VASCULAR_SHARE = 0.4
"""At least this much of a lung is within reach of a small vessel. Wires and blankets are fewer."""
_LUMEN_BELOW_HU = -700
_AIRWAY_MM2 = (30.0, 900.0)
_SHORTEST_AIRWAY_MM = 8.5
_AIR_HU, _PLAIN_AIR_BELOW_HU, _GAS_BELOW_HU = -1000, -960, -910
_GAS_DENSITY = 0.62
"""A lumen has under this share of the lung's density, blur and scatter included."""
_LEAST_SHARE_DENSER_THAN_GAS = 0.7
_LEAST_SHARE_OF_LUNG = 0.005
_LEAST_SHARE_OF_DARK_LUNG = 0.2
"""Against the largest lung. A small space as dark as gas is more likely part of the couch."""

NO_LUNG = Note(
    "no-lung",
    "No aerated lung was found. Check that the scan is in Hounsfield units, or give a lung mask.",
    Severity.SERIOUS,
)
ONLY_GAS = Note(
    "air-as-lung",
    "Nothing here looks like lung tissue, so plain air was taken for the lung. Check the regions, or give a lung mask.",
    Severity.SERIOUS,
)


def aerated(hu: np.ndarray) -> np.ndarray:
    return (hu < AERATED_BELOW_HU) & (hu >= PADDING_BELOW_HU)


def fill_vessels(air: np.ndarray, grid: Grid) -> np.ndarray:
    return fill_holes(air, LARGEST_VESSEL_MM2 / (grid.spacing[0] * grid.spacing[1]))


def find_parenchyma(ct: Volume, lesion: np.ndarray, anchor: np.ndarray) -> tuple[np.ndarray, tuple[Note, ...]]:
    """The parenchyma of a scan or crop in LPS order, and any doubts. `lesion` marks a lesion's place, or is empty."""
    sampling = Sampling(ct.grid, _SAMPLE_MM, anchor)
    hu = sampling.take(ct.array)
    air = fill_vessels(aerated(ct.array), ct.grid)
    vascular = sampling.near(sampling.take(air) & (hu >= AERATED_BELOW_HU), _VESSEL_REACH_MM)
    if (lumens := _lumens(hu, vascular, sampling)).any():
        air &= ~sampling.spread(lumens)
    labels, count = ndimage.label(air)
    lungs, warnings = _choose_lungs(Parts(sampling.take(labels), count), hu, vascular, sampling.take(lesion))
    return lungs[labels], warnings


def _lumens(hu: np.ndarray, vascular: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Trachea, main bronchi and gut: walled spaces, much darker than the lung, in several slices.

    They are found slice by slice, because in 3D they join the lung through bronchi, or through a thin diaphragm.
    """
    dark = (hu < _LUMEN_BELOW_HU) & (hu >= PADDING_BELOW_HU)
    spaces = Parts(*ndimage.label(dark, IN_PLANE))
    areas = spaces.sizes * sampling.area_mm2
    wide, has_vessels = areas > _AIRWAY_MM2[1], spaces.mean(vascular) >= _VASCULAR_SHARE
    lung = wide & has_vessels if (wide & has_vessels).any() else wide & (spaces.mean(hu < _GAS_BELOW_HU) < 0.5)
    if not lung.any():
        return np.zeros_like(dark)
    gas = spaces.mean(hu < _AIR_HU + _GAS_DENSITY * (np.median(hu[lung[spaces.labels]]) - _AIR_HU)) > 0.5
    candidates = gas & spaces.enclosed() & (areas >= _AIRWAY_MM2[0]) & ~(wide & has_vessels)
    if not candidates.any():
        return np.zeros_like(dark)
    tubes, _ = ndimage.label(candidates[spaces.labels])
    lengths = [(box[0].stop - box[0].start) * sampling.spacing[0] for box in ndimage.find_objects(tubes)]
    return sampling.near((np.array([0, *lengths]) >= _SHORTEST_AIRWAY_MM)[tubes], _SAMPLE_MM)


def _choose_lungs(
    spaces: Parts, hu: np.ndarray, vascular: np.ndarray, lesion: np.ndarray
) -> tuple[np.ndarray, tuple[Note, ...]]:
    """Which air spaces are lung: those denser than gas, large ones full of vessels, and the one around the lesion."""
    present = spaces.sizes > 0
    if not present.any():
        return present, (NO_LUNG,)
    dense, vessels = spaces.mean(hu >= _GAS_BELOW_HU) >= _LEAST_SHARE_DENSER_THAN_GAS, spaces.mean(vascular)
    lungs = dense | (vessels >= _VASCULAR_SHARE)
    if (beside_lesion := spaces.within(lesion).sizes).any():
        lungs[beside_lesion.argmax()] = True
    elif spaces.sizes[lungs].sum() < _LEAST_SHARE_OF_LUNG * spaces.sizes.sum():
        lungs = spaces.enclosed() if spaces.enclosed().any() else present
    main = (spaces.sizes * lungs).argmax()
    lungs &= spaces.sizes >= spaces.sizes[main] * np.where(dense, _LEAST_SHARE_OF_LUNG, _LEAST_SHARE_OF_DARK_LUNG)
    only_gas = spaces.mean(hu < _PLAIN_AIR_BELOW_HU)[main] > 0.5 and vessels[main] < _VASCULAR_SHARE
    return lungs, (ONLY_GAS,) if only_gas else ()
