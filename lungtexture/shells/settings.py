"""Which regions to build."""

from __future__ import annotations

import re
from itertools import pairwise
from math import inf
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from lungtexture.image.pieces import SOLID_HU
from lungtexture.options import Options

Region = Literal["whole", "inner", "outer", "whole_plus_outer", "core", "periconsolidative", "solid", "ground_glass"]
RIND_REGIONS: tuple[Region, ...] = ("whole", "inner", "outer", "whole_plus_outer", "core")
"""The five regions of Vial et al."""

WIDEST_MM = 100.0
MOST_BANDS = 100
Width = Annotated[float, Field(gt=0, le=WIDEST_MM)]
Offset = Annotated[float, Field(ge=-WIDEST_MM, le=WIDEST_MM)]


class ShellSettings(Options):
    """The regions to build around each lesion."""

    regions: tuple[Region, ...] = ("whole", "outer", "periconsolidative")
    """The named regions, in the order of the results."""
    inner_mm: Width = 6.0
    """The depth of the inner rind. The core is what lies deeper."""
    outer_mm: Width = 6.0
    """The thickness of the outer rind."""
    bands_mm: tuple[tuple[Offset, Offset], ...] = Field((), max_length=MOST_BANDS)
    """More regions, each between two distances from the surface. Negative distances are inside the lesion."""
    clip_to_lung: bool = True
    """Keep the parts of shells outside the lesion within the whole lung."""
    slicewise: bool = False
    """Measure rinds and bands within each axial slice, not in 3D."""
    periconsolidative_mm: Width = 16.0
    """How far the periconsolidative region reaches from the consolidation, and beyond the ends of the diameter."""
    consolidation: Literal["solid", "mask"] = "solid"
    """What that region grows from: the mask's solid part, or all of a mask that outlines consolidation alone."""
    sphere: Literal["mask", "line"] = "mask"
    """The sphere that bounds it stands on the mask's longest axial diameter, or on the drawn line if there is one."""
    solid_hu: float = Field(SOLID_HU, ge=-1000, le=1000)
    """Voxels of the lesion at least this dense are solid, and the others ground glass."""

    @field_validator("bands_mm")
    @classmethod
    def _check_bands(cls, bands: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        bands = tuple((round(min(band), 3) + 0.0, round(max(band), 3) + 0.0) for band in bands)
        if any(low == high for low, high in bands):
            raise ValueError("a band has no thickness; give two distances, such as (0, 3) or (-3, 0)")
        for first, second in pairwise(sorted(bands)):
            if second[0] < first[1]:
                raise ValueError(f"the bands {first} and {second} overlap; let one start where the other ends")
        return bands

    @model_validator(mode="after")
    def _check_regions(self) -> Self:
        if not self.regions and not self.bands_mm:
            raise ValueError("no region is asked for; name at least one, such as 'whole'")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """Every region asked for, bands last."""
        return tuple(dict.fromkeys([*self.regions, *self.spans_mm]))

    @property
    def spans_mm(self) -> dict[str, tuple[float, float]]:
        """The least and greatest signed distance of each rind and band asked for."""
        named = {
            "inner": (-self.inner_mm, 0.0),
            "outer": (0.0, self.outer_mm),
            "whole_plus_outer": (-inf, self.outer_mm),
            "core": (-inf, -self.inner_mm),
        }
        spans: dict[str, tuple[float, float]] = {name: named[name] for name in self.regions if name in named}
        return spans | {_band_name(*band): band for band in self.bands_mm}


def is_shell_name(segment: str) -> bool:
    """Whether a segment bears the name of a region that has no edge in the scan, alone or behind its lesion's."""
    names = r"outer|whole_plus_outer|core|periconsolidative|ground_glass|(inner|outer|border)_[\d.]+_[\d.]+"
    return bool(re.fullmatch(names, segment.rpartition(" ")[2]))


def _band_name(low: float, high: float) -> str:
    if low >= 0:
        return f"outer_{low:g}_{high:g}"
    return f"inner_{abs(high):g}_{-low:g}" if high <= 0 else f"border_{-low:g}_{high:g}"
