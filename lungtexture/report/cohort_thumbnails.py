"""A lesion and its outline in two planes, small enough for a contact sheet and drawn in about a millisecond."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from lungtexture.analysis import CaseResult
from lungtexture.image import Volume
from lungtexture.palette import LUNG_WINDOW_HU, colour_of

SIDE_PIXELS = 144
_CONTEXT_MM = 12
_SCALE_BAR_MM = 10


def thumbnail(result: CaseResult) -> bytes:
    """A JPEG of the axial and the coronal slice in which the lesion is largest, as radiologists view them."""
    masks = [lesion.mask for lesion in result.lesions]
    corners = np.concatenate([mask.tight().grid.corners() for mask in masks])
    half_mm = np.ptp(corners, axis=0).max() / 2 + _CONTEXT_MM
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    near = result.ct.crop(result.ct.grid.box_around(middle, half_mm)).to_lps()
    inside = np.logical_or.reduce([mask.on_grid(near.grid).array for mask in masks])
    axial, coronal = (_panel(near, inside, fixed, near.grid.to_index(middle), half_mm) for fixed in (0, 1))
    picture = np.hstack((axial, np.full((SIDE_PIXELS, 2, 3), 255, np.uint8), coronal[::-1]))
    picture[-7:-5, 5 : 5 + round(_SCALE_BAR_MM * SIDE_PIXELS / (2 * half_mm))] = (255, 230, 25)
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=72, subsampling=0)
    return buffer.getvalue()


def _panel(ct: Volume, inside: np.ndarray, fixed: int, middle: np.ndarray, half_mm: float) -> np.ndarray:
    shown = (1 - fixed, 2)
    cut = int(np.count_nonzero(inside, axis=shown).argmax())
    reach = half_mm / np.array(ct.grid.spacing_kji)
    extent = [middle[axis] + 0.5 + side * reach[axis] for side in (-1, 1) for axis in shown[::-1]]

    def enlarged(values: np.ndarray, resampling: Image.Resampling) -> np.ndarray:
        image = Image.fromarray(values.astype(np.uint8))
        return np.asarray(image.transform((SIDE_PIXELS, SIDE_PIXELS), Image.Transform.EXTENT, extent, resampling))

    grey = enlarged(np.interp(ct.array.take(cut, fixed), LUNG_WINDOW_HU, (0, 255)), Image.Resampling.BILINEAR)
    lesion = enlarged(inside.take(cut, fixed), Image.Resampling.NEAREST)
    edge = np.zeros(lesion.shape, bool)
    edge[1:] = lesion[1:] != lesion[:-1]
    edge[:, 1:] |= lesion[:, 1:] != lesion[:, :-1]
    panel = np.repeat(grey[..., None], 3, axis=2)
    panel[edge] = np.multiply(colour_of("whole"), 255)
    return panel
