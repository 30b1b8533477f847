"""Why a feature has no value."""

from __future__ import annotations

import re

from lungtexture.features.catalogue import TEXTURE_FAMILIES, Entry
from lungtexture.features.families.fractal import SHORTEST_SIDE_VOXELS

EMPTY = "the region is empty"
ALL_PADDING = "the region lies outside the scanner's field of view"
OTHER_SLICE = "the region is absent from the largest slice"
RESAMPLED_AWAY = "the region is too small or thin for the resampled voxels"
RESEGMENTED_AWAY = "no voxel of the region is left after re-segmentation"
ONE_VOXEL = "the region has only one voxel"

_ZERO_DIVISORS = {
    "stat_cov": "the mean is zero",
    "stat_qcod": "the quartiles add up to zero",
    "morph_com": "the intensities add up to zero",
}
_FLAT = "the region has no thickness: its voxel centres lie in one plane"
_NEED_THICKNESS = ("morph_pca_least_axis", "morph_pca_flatness", "morph_vol_dens_aee", "morph_area_dens_aee")
_NEED_SEVERAL_VOXELS = re.compile(rf"^({'|'.join(TEXTURE_FAMILIES)}|fractal|morph_pca)_|_(skew|kurt|moran_i|geary_c)$")
_TOO_FEW = "the region has too few voxels"
_TOO_SHORT = f"the region is shorter than {SHORTEST_SIDE_VOXELS} voxels"


def explain(entry: Entry, voxels: int, constant: bool, longest_side: int) -> str:
    """For a feature that came out undefined on a region with this many measured voxels, which may be all equal."""
    tag, family = entry.tag, entry.family
    if tag.startswith("morph_pca") or tag.endswith("_aee"):
        return _FLAT
    if family == "fractal" and longest_side < SHORTEST_SIDE_VOXELS:
        return _TOO_SHORT
    if voxels == 0:
        return RESEGMENTED_AWAY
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
    return _TOO_FEW if tag.endswith("_rmad") else "all voxels of the region have one grey level"


def unfounded(entry: Entry, drawn_voxels: int) -> str | None:
    """Why a region that was drawn within one plane of the scan lacks a feature, even if resampling has thickened it."""
    if entry.tag in _NEED_THICKNESS:
        return _FLAT
    return ONE_VOXEL if drawn_voxels == 1 and _NEED_SEVERAL_VOXELS.search(entry.tag) else None
