"""The features of one region, and why some have no value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from lungtexture.features.catalogue import TEXTURE_FAMILIES, Entry
from lungtexture.features.families.fractal import SHORTEST_SIDE_VOXELS
from lungtexture.notes import Note

EMPTY = "the region is empty"
ALL_PADDING = "the region lies outside the scanner's field of view"
OTHER_SLICE = "the region is absent from the largest slice"
RESAMPLED_AWAY = "the region is too small or thin for the resampled voxels"
ONE_VOXEL = "the region has only one voxel"

_ZERO_DIVISORS = {
    "stat_cov": "the mean is zero",
    "stat_qcod": "the quartiles add up to zero",
    "morph_com": "the intensities add up to zero",
}
_FLAT = "the region has no thickness: its voxel centres lie in one plane"
_NEED_THICKNESS = ("morph_pca_least_axis", "morph_pca_flatness", "morph_vol_dens_aee", "morph_area_dens_aee")
_NEED_SEVERAL_VOXELS = re.compile(rf"^({'|'.join(TEXTURE_FAMILIES)}|fractal|morph_pca)_|_(skew|kurt|moran_i|geary_c)$")


class Features(Mapping[str, float]):
    """Values by name. What is undefined is NaN, and `missing` says why."""

    def __init__(self, values: dict[str, float], missing: dict[str, str], warnings: Iterable[Note] = ()) -> None:
        self._values, self.missing, self.warnings = values, missing, tuple(warnings)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Features({len(self)} values, {len(self.missing)} missing, {len(self.warnings)} warnings)"


def explain(entry: Entry, voxels: int, constant: bool, longest_side: int) -> str:
    """For a feature that came out undefined on a region with this many measured voxels, which may be all equal."""
    tag, family = entry.tag, entry.family
    if tag.startswith("morph_pca") or tag.endswith("_aee"):
        return _FLAT
    if family == "fractal" and longest_side < SHORTEST_SIDE_VOXELS:
        return f"the region is shorter than {SHORTEST_SIDE_VOXELS} voxels"
    if voxels == 0:
        return "no voxel of the region is left after re-segmentation"
    if tag in _ZERO_DIVISORS:
        return _ZERO_DIVISORS[tag]
    if voxels == 1:
        return ONE_VOXEL
    if constant:
        return "all voxels of the region have one value"
    if family == "sabr":
        return "in some direction, the neighbouring voxels within -1000 to 200 HU are none or all in one bin"
    if family in TEXTURE_FAMILIES:
        return "the voxels that it compares have no neighbours or no contrast in grey level"
    return "the region has too few voxels" if tag.endswith("_rmad") else "all voxels of the region have one grey level"


def unfounded(entry: Entry, drawn_voxels: int) -> str | None:
    """Why a region that was drawn within one plane of the scan lacks a feature, even if resampling has thickened it."""
    if entry.tag in _NEED_THICKNESS:
        return _FLAT
    return ONE_VOXEL if drawn_voxels == 1 and _NEED_SEVERAL_VOXELS.search(entry.tag) else None
