"""What may take voxels from a region: the scan's edge, other lesions, and the lung's wall."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lungtexture.image import PADDING_BELOW_HU, Box, Grid, Volume
from lungtexture.image.masks import voxels_on

if TYPE_CHECKING:
    from lungtexture.lung import Lung


@dataclass
class Surroundings:
    """Arrays on `grid`, a block around one lesion that may reach beyond the scan. Each is made when first needed."""

    ct: Volume
    grid: Grid
    lung_box: Box
    given_lung: Volume | None
    other_lesions: Sequence[Volume]

    @cached_property
    def hu(self) -> np.ndarray:
        return self._scan.on_grid(self.grid).array

    @cached_property
    def scanned(self) -> np.ndarray:
        """Where the scan has a value: within its bounds, and not padding."""
        return self._scan.with_array(self._scan.array >= PADDING_BELOW_HU).on_grid(self.grid).array

    @cached_property
    def others(self) -> np.ndarray:
        taken = np.zeros(self.grid.shape, bool)
        for other in self.other_lesions:
            taken |= voxels_on(self.grid, other)
        return taken

    @cached_property
    def lung(self) -> Lung:
        from lungtexture.lung import lung_around

        return lung_around(self.ct, self.lung_box, self.given_lung)

    @cached_property
    def whole_lung(self) -> np.ndarray:
        return self.lung.whole.on_grid(self.grid).array

    @cached_property
    def parenchyma(self) -> np.ndarray:
        return self.lung.parenchyma.on_grid(self.grid).array

    @cached_property
    def _scan(self) -> Volume:
        return self.ct.crop(self.ct.grid.box_around(self.grid.corners()))
