"""The five features of Mattonen et al., J Med Imaging 2015, with the conventions of ITK, which that paper used."""

from __future__ import annotations

import math

import numpy as np

from lungtexture.features.catalogue import family_tags
from lungtexture.features.preparation.binning import BinScale
from lungtexture.features.preparation.region import Region

LOWEST_HU, HIGHEST_HU, BINS = -1000.0, 200.0, 60
_SCALE = BinScale(LOWEST_HU, float(BINS), HIGHEST_HU + 1 - LOWEST_HU, BINS)
_RAREST_IN_ENTROPY = 0.0001


def published_features(region: Region, values: np.ndarray) -> dict[str, float]:
    """The SD of the values, and the mean over the four in-plane directions of four co-occurrence features."""
    inside = (values >= LOWEST_HU) & (values <= HIGHEST_HU)
    texture = _texture(region, region.voxels[inside], values[inside]) if inside.any() else [math.nan] * 4
    sd = float(values.std(ddof=1)) if len(values) > 1 else math.nan
    return dict(zip(family_tags("sabr"), (sd, *texture), strict=True))


def _texture(region: Region, voxels: np.ndarray, values: np.ndarray) -> list[float]:
    own, levels, side = _SCALE.levels(values).astype(np.intp), np.zeros(region.outline.size, np.uint8), BINS + 1
    levels[voxels] = own
    counts = (np.bincount(own * side + levels[voxels + step], minlength=side**2) for step in region.directions(2))
    return np.mean([_itk_features(pairs.reshape(side, side)[1:, 1:]) for pairs in counts], axis=0).tolist()


def _itk_features(pairs: np.ndarray) -> tuple[float, float, float, float]:
    """Energy, entropy, inertia and correlation. Unlike the IBSI, ITK divides the last by the variance squared."""
    if not pairs.any():
        return math.nan, math.nan, math.nan, math.nan
    shares = (pairs + pairs.T) / (2 * pairs.sum())
    marginal = shares.sum(axis=0)
    centred = np.arange(len(shares)) - marginal @ np.arange(len(shares))
    variance, covariance = marginal @ centred**2, centred @ shares @ centred
    common = shares[shares > _RAREST_IN_ENTROPY]
    correlation = covariance / variance**2 if np.count_nonzero(marginal) > 1 else math.nan
    inertia = (shares * (centred[:, None] - centred) ** 2).sum()
    return (shares**2).sum(), 0.0 - common @ np.log2(common), inertia, correlation
