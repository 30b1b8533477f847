"""The two lung masks, found or given."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Box, Volume
from lungtexture.image.checks import require_ct
from lungtexture.image.masks import voxels_on
from lungtexture.lung.parenchyma import aerated, fill_vessels, find_parenchyma
from lungtexture.lung.whole import fill_lung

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
    warnings: tuple[str, ...] = ()


def find_lung(ct: Volume, box: Box | None = None) -> Lung:
    """The lung in the whole volume, or from the voxels of `box` alone."""
    require_ct(ct)
    return _find(ct, box or ct.grid.box, Volume.empty_mask(ct.grid))


def lung_around(ct: Volume, box: Box, given: Volume | None = None) -> Lung:
    """The lung within `CONTEXT_MM` of a lesion's box. A `given` mask is the whole lung, exactly as it is."""
    context = ct.grid.grow(box, CONTEXT_MM)
    if given is None:
        place = ct.grid.grow(box, _BESIDE_LESION_MM)
        return _find(ct, context, Volume.from_block(np.ones(ct.grid.crop(place).shape, bool), place, ct.grid))
    crop = ct.crop(context).to_lps()
    whole = voxels_on(crop.grid, given)
    if not whole.any():
        raise InputError(
            f"The lung mask has no voxel within {CONTEXT_MM:g} mm of the lesion. "
            "Check that it is of this scan and this side, or leave it out to have the lung found."
        )
    return _place(whole & fill_vessels(whole & aerated(crop.array), crop.grid), whole, crop, ct)


def _find(ct: Volume, box: Box, lesion: Volume) -> Lung:
    crop = ct.crop(box).to_lps()
    parenchyma, warnings = find_parenchyma(crop, lesion.on_grid(crop.grid).array)
    return _place(parenchyma, fill_lung(parenchyma, crop), crop, ct, warnings)


def _place(parenchyma: np.ndarray, whole: np.ndarray, crop: Volume, ct: Volume, warnings: tuple[str, ...] = ()) -> Lung:
    scanned = crop.array >= PADDING_BELOW_HU
    placed = [Volume(mask & scanned, crop.grid).on_grid(ct.grid) for mask in (parenchyma, whole)]
    return Lung(placed[0], placed[1], warnings)
