"""The regions of one lesion, cut from one distance map."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

import numpy as np

from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.image.checks import require_ct
from lungtexture.image.diameter import long_axis
from lungtexture.image.distance import TIE_MM, signed_distance
from lungtexture.image.masks import lesion_on, voxels_on, widen
from lungtexture.image.pieces import pieces
from lungtexture.shells import cautions
from lungtexture.shells.settings import RIND_REGIONS, ShellSettings
from lungtexture.shells.surroundings import Surroundings

SMALLEST_CONSOLIDATION_MM3 = 14.0
"""A ball 3 mm across. Smaller dense specks in a lesion are noise or vessels."""
_LUNG_TRUSTED_MM = 20.0
"""Shells that reach farther than this widen the box in which the lung is found."""


@dataclass(frozen=True)
class Shells(Mapping[str, Volume]):
    """Masks on the scan's grid, by name. None is empty: see `absent`."""

    regions: dict[str, Volume]
    share_lost: dict[str, float]
    """The share of each region's volume that lay outside the lung or the scan, or in another lesion."""
    absent: dict[str, str]
    """Why each region that was asked for, but is undefined or empty, is so."""
    warnings: tuple[str, ...]

    def __getitem__(self, name: str) -> Volume:
        if name in self.absent:
            raise KeyError(cautions.absent(name, self.absent[name]))
        return self.regions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.regions)

    def __len__(self) -> int:
        return len(self.regions)


def rinds(
    ct: Volume,
    mask: Volume,
    inner_mm: float = 6.0,
    outer_mm: float = 6.0,
    *,
    clip_to_lung: bool = True,
    bands_mm: Sequence[tuple[float, float]] = (),
    slicewise: bool = False,
    lung: Volume | None = None,
    others: Sequence[Volume] = (),
) -> Shells:
    """The regions `whole`, `inner`, `outer`, `whole_plus_outer` and `core`, and any bands."""
    settings = {
        "regions": RIND_REGIONS,
        "inner_mm": inner_mm,
        "outer_mm": outer_mm,
        "bands_mm": bands_mm,
        "clip_to_lung": clip_to_lung,
        "slicewise": slicewise,
    }
    return build_shells(ct, mask, settings, lung=lung, others=others)


def build_shells(
    ct: Volume,
    mask: Volume,
    settings: ShellSettings | Mapping[str, Any] | None = None,
    *,
    solid: Volume | None = None,
    line: RecistLine | None = None,
    lung: Volume | None = None,
    others: Sequence[Volume] = (),
) -> Shells:
    """Build the regions that the settings name.

    `solid` and `line` replace the consolidation and the diameter that the periconsolidative region would stand on.
    `lung` replaces the lung that would be found, and `others` are lesions that the shells leave out.
    """
    settings = ShellSettings.parse(settings)
    require_ct(ct)
    lesion = lesion_on(ct.grid, mask)
    box = lesion.on_grid(ct.grid).bounding_box()
    assert box is not None
    outward_mm = _outward_mm(settings)
    grid = lesion.grid.crop(widen(lesion.grid.box, lesion.grid, outward_mm + max(ct.spacing) * 1.01))
    around = Surroundings(ct, grid, ct.grid.grow(box, max(outward_mm - _LUNG_TRUSTED_MM, 0)), lung, others)
    builder = _Builder(settings, around, lesion.on_grid(grid).array, pieces(lesion))
    builder.warnings += (note for note in lesion.info.notes if note not in mask.info.notes)
    builder.warnings += cautions.about_lesion(builder.lesion, len(builder.lesion_pieces), around.scanned)
    builder.add_lesion_parts()
    if settings.spans_mm:
        builder.add_spans()
    if "periconsolidative" in settings.regions:
        builder.add_periconsolidative(solid, line)
    return builder.shells()


def reach_mm(settings: ShellSettings | Mapping[str, Any] | None = None) -> float:
    """How far beyond the mask's box `build_shells` reads the scan."""
    from lungtexture.lung import CONTEXT_MM

    outward_mm = _outward_mm(ShellSettings.parse(settings))
    # Past the trusted reach the box is widened twice, and each widening rounds up to whole slices.
    return CONTEXT_MM if outward_mm <= _LUNG_TRUSTED_MM else CONTEXT_MM + outward_mm


def _outward_mm(settings: ShellSettings) -> float:
    periconsolidative_mm = settings.periconsolidative_mm if "periconsolidative" in settings.regions else 0.0
    return max([periconsolidative_mm, *(high for _, high in settings.spans_mm.values())])


@dataclass
class _Builder:
    settings: ShellSettings
    around: Surroundings
    lesion: np.ndarray
    lesion_pieces: list[Volume]
    regions: dict[str, Volume] = field(default_factory=dict)
    share_lost: dict[str, float] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def grid(self) -> Grid:
        return self.around.grid

    def add_lesion_parts(self) -> None:
        if "whole" in self.settings.regions:
            self._add("whole", self.lesion, "")
        threshold = f"{self.settings.solid_hu:g} HU"
        if "solid" in self.settings.regions:
            self._add("solid", self._solid(), f"no voxel of the lesion reaches {threshold}")
        if "ground_glass" in self.settings.regions:
            self._add("ground_glass", self.lesion & ~self._solid(), f"no voxel of the lesion is below {threshold}")

    def add_spans(self) -> None:
        spans, slicewise = self.settings.spans_mm, self.settings.slicewise
        limits = {limit for span in spans.values() for limit in span}
        outward_mm, inward_mm = max(*limits, 0), -min(0, *filter(isfinite, limits))
        distances = signed_distance(self.lesion_pieces, self.grid, outward_mm, inward_mm, slicewise=slicewise)
        below = {limit: distances <= np.float32(limit + np.sign(limit) * TIE_MM) for limit in limits}
        deepest_mm = -float(distances.min())
        for name, (low, high) in spans.items():
            lung = self.around.whole_lung if high > 0 and self.settings.clip_to_lung else None
            self._add(name, below[high] & ~below[low], cautions.why_empty(high, deepest_mm), lung)
            if name in self.regions:
                self.warnings += cautions.about_span(name, low, high, deepest_mm, self.grid, slicewise)
        if outward_mm and self.settings.clip_to_lung:
            self.warnings += self.around.lung.warnings

    def add_periconsolidative(self, solid: Volume | None, line: RecistLine | None) -> None:
        name, width_mm = "periconsolidative", self.settings.periconsolidative_mm
        consolidation = self._consolidation(solid)
        if not consolidation:
            self.absent[name] = "it grows from consolidation, and the lesion has no solid part"
            return
        ends = long_axis(self.lesion_pieces[0]) if line is None else line.points
        radius_mm = np.linalg.norm(ends[1] - ends[0]) / 2 + width_mm
        sphere = self.grid.distance_mm(ends.mean(axis=0)) <= radius_mm + TIE_MM
        distances = signed_distance(consolidation, self.grid, width_mm)
        near = (distances > 0) & (distances <= width_mm + TIE_MM)
        self._add(name, near & sphere, "the line is not near the lesion", self.around.parenchyma, spare_lesion=False)
        self.warnings += self.around.lung.warnings
        solid_share = sum(map(Volume.count, consolidation)) / np.count_nonzero(self.lesion)
        self.warnings += cautions.about_consolidation(solid_share)

    def shells(self) -> Shells:
        names = [name for name in self.settings.names if name in self.regions]
        warnings = [*self.warnings, *(cautions.absent(name, why) for name, why in self.absent.items())]
        regions = {name: self.regions[name] for name in names}
        return Shells(regions, self.share_lost, self.absent, tuple(dict.fromkeys(warnings)))

    def _solid(self) -> np.ndarray:
        return self.lesion & (self.around.hu >= self.settings.solid_hu)

    def _consolidation(self, given: Volume | None) -> list[Volume]:
        if given is not None:
            return pieces(Volume(voxels_on(self.grid, given) & self.lesion, self.grid))
        if self.settings.consolidation == "mask":
            return self.lesion_pieces
        return pieces(Volume(self._solid(), self.grid), SMALLEST_CONSOLIDATION_MM3)

    def _add(
        self, name: str, region: np.ndarray, why_empty: str, lung: np.ndarray | None = None, spare_lesion: bool = True
    ) -> None:
        """Clip a region, and record it or why it is absent."""
        full = np.count_nonzero(region)
        if not full:
            self.absent[name] = why_empty
            return
        allowed = {cautions.Loss.SCAN: self.around.scanned}
        if self.around.other_lesions:
            allowed[cautions.Loss.OTHERS] = ~self.around.others | self.lesion
        if lung is not None:
            cause = cautions.Loss.LUNG if spare_lesion else cautions.Loss.PARENCHYMA
            allowed[cause] = lung | self.lesion if spare_lesion else lung
        left, losses = full, {}
        for cause, voxels in allowed.items():
            region = region & voxels
            before, left = left, np.count_nonzero(region)
            losses[cause] = (before - left) / full
        if not left:
            self.absent[name] = cautions.why_lost(losses)
            return
        self.regions[name] = Volume(region, self.grid).tight().on_grid(self.around.ct.grid)
        self.share_lost[name] = float(1 - left / full)
        self.warnings += cautions.about_losses(name, losses)
