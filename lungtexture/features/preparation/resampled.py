"""The CT around some regions, cropped and resampled once for all of them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from lungtexture import filters
from lungtexture.errors import InputError
from lungtexture.features.families.spatial import PEAK_RADIUS_MM
from lungtexture.features.preparation.patches import Patch, place_in, size, union
from lungtexture.features.presets import SettingsLike, resolve
from lungtexture.features.settings import FeatureSettings
from lungtexture.image import Box, Point, Volume
from lungtexture.image.resample import MOST_VOXELS, REACH_VOXELS, Resampling


def reach_mm(settings: SettingsLike, spacing: Point) -> float:
    """How far beyond the regions' box the features read a CT of this spacing, whatever the order of its axes."""
    settings = resolve(None, settings)
    old = max(spacing)
    new = max(step or old for step in settings.resample_mm or (None,))
    reach = _peak_margin_mm(settings) + filters.reach_mm(settings.filters, (new, new, new)) + 3 * new
    return reach + (REACH_VOXELS[settings.interpolation] + 2) * old if settings.resample_mm else reach


def _peak_margin_mm(settings: FeatureSettings) -> float:
    return PEAK_RADIUS_MM if "loc" in settings.selection.families | settings.filtered_selection.families else 0.0


class Resampled:
    """The voxels that are measured. `image` and the responses fill one box, in which the `patches` lie."""

    def __init__(self, ct: Volume, patches: Mapping[str, Patch], settings: FeatureSettings) -> None:
        self._ct, self._settings, self._native = ct, settings, union(patch.box for patch in patches.values())
        self._resampling = Resampling(ct, settings.resample_mm) if settings.resample_mm else None
        grid = self._resampling.grid if self._resampling else ct.grid
        self.spacing_kji = grid.spacing_kji
        if self._resampling:
            resampled = {name: self._resample_mask(self._resampling, patch) for name, patch in patches.items()}
            patches = {name: patch for name, patch in resampled.items() if patch}
        self.patches: dict[str, Patch] = {}
        """Less those that resampling left empty. If none is left, there are no images."""
        if not patches:
            return
        self._box = union(patch.box for patch in patches.values())
        if _peak_margin_mm(settings):
            self._box = grid.grow(self._box, PEAK_RADIUS_MM)
        if size(self._box) > MOST_VOXELS:
            raise InputError(f"The regions' box has more than {MOST_VOXELS:,} voxels. Measure a smaller region.")
        self.patches = {name: Patch(place_in(self._box, box), voxels) for name, (box, voxels) in patches.items()}

        self._filtered, self._filtered_box = ct, self._box
        if self._resampling:
            wide = grid.grow(self._box, filters.reach_mm(settings.filters, grid.spacing))
            self._filtered = Volume(
                self._resample_ct(self._resampling, wide), grid.crop(wide), parent=self._resampling.parent
            )
            self._filtered_box = place_in(wide, self._box)
        self.image = self._filtered.array[self._filtered_box]
        """The CT. Without resampling it is a view of the scan, padding included."""

    def responses(self, images: Mapping[str, Volume]) -> Iterator[tuple[str, np.ndarray]]:
        """The filters' responses and then the user's own images, one at a time."""
        if self._settings.filters:
            yield from filters.responses(self._filtered, self._settings.filters, self._filtered_box)
        for name, image in images.items():
            yield name, self._place(name, image)

    def _resample_mask(self, resampling: Resampling, patch: Patch) -> Patch | None:
        box = resampling.covering(patch.box)
        if not size(box):
            return None
        source = resampling.source_box(box, "linear")
        both = union((source, patch.box))
        block = np.zeros([side.stop - side.start for side in both], bool)
        block[place_in(both, patch.box)] = patch.voxels
        return Patch.within(box, resampling.interpolate(block[place_in(both, source)], box, "linear"))

    def _resample_ct(self, resampling: Resampling, box: Box) -> np.ndarray:
        interpolation = self._settings.interpolation
        block = filters.padding_as_air(self._ct.array[resampling.source_box(box, interpolation)])
        values = resampling.interpolate(block, box, interpolation)
        return np.rint(values, out=values) if self._settings.round_hu else values

    def _place(self, name: str, image: Volume) -> np.ndarray:
        """A user's image in the box. Beyond its own edge, its edge values repeat."""
        grid, interpolation = self._ct.grid, self._settings.interpolation
        ends = [(side.start, side.stop - 1) for side in self._native]
        if not image.grid.contains(grid.to_patient(np.stack(np.meshgrid(*ends), axis=-1))):
            raise InputError(f"The image '{name}' does not cover the regions. Give one made from this scan.")
        source = self._resampling.source_box(self._box, interpolation) if self._resampling else self._box
        index = grid.to_index(image.grid.corners())
        known = [
            slice(max(side.start, math.ceil(low)), min(side.stop, math.floor(high) + 1))
            for side, low, high in zip(source, index.min(axis=0), index.max(axis=0), strict=True)
        ]
        block = image.on_grid(grid.crop((known[0], known[1], known[2]))).array.astype(np.float64)
        block = np.pad(
            block, [(a.start - b.start, b.stop - a.stop) for a, b in zip(known, source, strict=True)], "edge"
        )
        return self._resampling.interpolate(block, self._box, interpolation) if self._resampling else block
