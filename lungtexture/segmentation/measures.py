"""Diameters, volume and solid share of any mask."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, RecistLine, Volume
from lungtexture.image.checks import require_ct
from lungtexture.image.diameter import long_axis, short_axis_mm
from lungtexture.image.hounsfield import require_hounsfield
from lungtexture.image.line import LONGEST_MM, SHORTEST_MM
from lungtexture.image.masks import lesion_on
from lungtexture.image.pieces import SOLID_HU, pieces


@dataclass(frozen=True)
class Measures:
    """Diameters are those of the largest piece, from edge to edge. The rest covers every piece."""

    long_axis_mm: float
    short_axis_mm: float
    long_axis: RecistLine | None
    """`None` where the mask is too small, or too large, for a RECIST line."""
    volume_mm3: float
    solid_share: float
    """NaN where the values are not Hounsfield units. The sizes hold all the same."""
    solid: Volume
    ground_glass: Volume
    pieces: int


def measure(ct: Volume, mask: Volume, *, solid_hu: float = SOLID_HU) -> Measures:
    """Measure a mask on the scan's voxels. Those of at least `solid_hu` are solid, and the others ground glass."""
    require_ct(ct)
    lesion = lesion_on(ct.grid, mask)
    parts = pieces(lesion)
    ends = long_axis(parts[0])
    length_mm = float(np.linalg.norm(ends[1] - ends[0]))
    hu = ct.on_grid(lesion.grid).array
    solid = lesion.with_array(lesion.array & (hu >= solid_hu))
    ground_glass = lesion.with_array(lesion.array & (hu < solid_hu) & (hu >= PADDING_BELOW_HU))
    scanned = solid.count() + ground_glass.count()
    try:
        require_hounsfield(ct)
    except InputError:
        scanned = 0
    return Measures(
        long_axis_mm=length_mm,
        short_axis_mm=short_axis_mm(parts[0], ends),
        long_axis=RecistLine(*ends) if SHORTEST_MM <= length_mm <= LONGEST_MM else None,
        volume_mm3=lesion.volume_mm3(),
        solid_share=solid.count() / scanned if scanned else math.nan,
        solid=solid.on_grid(ct.grid),
        ground_glass=ground_glass.on_grid(ct.grid),
        pieces=len(parts),
    )
