"""The two lung masks, found or given."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Box, Volume
from lungtexture.image.checks import require_ct
from lungtexture.image.lung_check import require_lung
from lungtexture.image.masks import voxels_on
from lungtexture.lung.parenchyma import aerated, fill_vessels, find_parenchyma
from lungtexture.lung.whole import fill_lung
from lungtexture.notes import Note

CONTEXT_MM = 30.0
"""How far around a lesion's box `lung_around` reads the scan."""
_BESIDE_LESION_MM = 4.0


@dataclass(frozen=True)
class Lung:
    """Masks on the scan's grid, empty outside the box that they were found in."""

    parenchyma: Volume
    """Aerated lung with its small vessels."""
    whole: Volume
    """The parenchyma, and the consolidation, tumour and larger vessels that it surrounds or holds against the wall."""
    warnings: tuple[Note, ...] = ()


def find_lung(ct: Volume, box: Box | None = None) -> Lung:
    """The lung in the whole volume, or from the voxels of `box` alone."""
    require_ct(ct)
    crop = ct.crop(box or ct.grid.box).to_lps()
    # Samples are counted from the patient's origin, not the scan's corner. The odd shift keeps clear of ties.
    return _find(crop, ct, Volume.empty_mask(ct.grid), np.floor(crop.grid.to_index((0, 0, 0)) + 0.237).astype(int))


def lung_around(ct: Volume, box: Box, given: Volume | None = None) -> Lung:
    """The lung within `CONTEXT_MM` of a lesion's box. A `given` mask is the whole lung, exactly as it is."""
    crop = ct.crop(ct.grid.grow(box, CONTEXT_MM)).to_lps()
    if given is None:
        place = ct.grid.grow(box, _BESIDE_LESION_MM)
        lesion = Volume.from_block(np.ones(ct.grid.crop(place).shape, bool), place, ct.grid)
        return _find(crop, ct, lesion, np.zeros(3, int))
    whole = voxels_on(crop.grid, given)
    if not whole.any():
        raise InputError(
            f"The lung mask has no voxel within {CONTEXT_MM:g} mm of the lesion. "
            "Check that it is of this scan and this side, or leave it out to have the lung found."
        )
    require_lung(ct, given)
    return _place(whole & fill_vessels(whole & aerated(crop.array), crop.grid), whole, crop, ct)


def _find(crop: Volume, ct: Volume, lesion: Volume, anchor: np.ndarray) -> Lung:
    parenchyma, warnings = find_parenchyma(crop, lesion.on_grid(crop.grid).array, anchor)
    return _place(parenchyma, fill_lung(parenchyma, crop, anchor), crop, ct, warnings)


def _place(
    parenchyma: np.ndarray, whole: np.ndarray, crop: Volume, ct: Volume, warnings: tuple[Note, ...] = ()
) -> Lung:
    scanned = crop.array >= PADDING_BELOW_HU
    placed = [Volume(mask & scanned, crop.grid).on_grid(ct.grid) for mask in (parenchyma, whole)]
    return Lung(placed[0], placed[1], warnings)
