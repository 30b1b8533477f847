"""The five features of Mattonen et al., J Med Imaging 2015, with the conventions of ITK, which that paper used."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from lungtexture.features.catalogue import family_tags
from lungtexture.features.preparation.binning import BinScale
from lungtexture.features.preparation.region import Region
from lungtexture.features.texture.matrices import spread_levels
from lungtexture.features.texture.pairs_and_runs import count_pairs_and_runs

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
    own, whole = _SCALE.levels(values), np.array((0, len(voxels)), np.uint64)
    levels, histograms = spread_levels(own, voxels, whole, region.outline.size, BINS)
    pairs, _ = count_pairs_and_runs(levels, own, voxels, whole, region.directions(2), histograms, region.side, False)
    rows, columns, counts, starts = pairs
    cells = rows[: starts[-1]].astype(np.intp) * (BINS + 1) + columns[: starts[-1]]
    directions = [
        _itk_features(np.bincount(cells[first:stop], counts[first:stop], (BINS + 1) ** 2).reshape(BINS + 1, -1))
        for first, stop in pairwise(starts)
    ]
    return np.mean(directions, axis=0).tolist()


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
