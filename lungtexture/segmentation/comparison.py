"""How well one mask agrees with another."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.image.checks import require_mask
from lungtexture.image.grid import make_box
from lungtexture.image.masks import voxels_on


@dataclass(frozen=True)
class Comparison:
    """An empty mask has no precision and no boundary: those figures are then NaN."""

    dice: float
    f1: float
    """Over voxels this equals Dice. Papers report it under both names."""
    precision: float
    recall: float
    mean_boundary_mm: float
    """The mean, over the boundary voxels of both masks, of the distance to the nearest one of the other."""
    hausdorff95_mm: float
    """The larger of the two directions' 95th percentiles of those distances."""
    volume_difference_mm3: float
    """The mask's volume less the reference's."""


def compare(mask: Volume, reference: Volume) -> Comparison:
    """Compare on the reference's voxels. Parts of the mask beyond the reference's image count too."""
    require_mask(mask)
    require_mask(reference, "The reference")
    if not reference.count():
        raise InputError("The reference mask is empty. Check that the right segment or label is chosen.")
    found, truth = (_crop_on(reference.grid, each) for each in (mask, reference))
    shared = int(np.count_nonzero(voxels_on(truth.grid, found) & truth.array))
    dice = 2 * shared / (found.count() + truth.count())
    mean_mm, hausdorff_mm = _boundary_distances(found, truth) if found.count() else (math.nan, math.nan)
    return Comparison(
        dice=dice,
        f1=dice,
        precision=shared / found.count() if found.count() else math.nan,
        recall=shared / truth.count(),
        mean_boundary_mm=mean_mm,
        hausdorff95_mm=hausdorff_mm,
        volume_difference_mm3=found.volume_mm3() - truth.volume_mm3(),
    )


def _crop_on(lattice: Grid, mask: Volume) -> Volume:
    """The mask on the lattice's voxels, continued beyond its bounds if need be."""
    if not mask.count():
        return Volume.empty_mask(lattice)
    corners = lattice.to_index(mask.tight().grid.corners())
    grid = lattice.crop(make_box(np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1))
    return Volume(voxels_on(grid, mask), grid)


def _boundary_distances(first: Volume, second: Volume) -> tuple[float, float]:
    from scipy.spatial import KDTree

    ours, theirs = _boundary(first), _boundary(second)
    directed = [KDTree(theirs).query(ours)[0], KDTree(ours).query(theirs)[0]]
    return float(np.concatenate(directed).mean()), max(float(np.percentile(each, 95)) for each in directed)


def _boundary(mask: Volume) -> np.ndarray:
    """The positions of the voxels that have a face on the outside."""
    return mask.grid.to_patient(np.argwhere(mask.array & ~scipy.ndimage.binary_erosion(mask.array)))
