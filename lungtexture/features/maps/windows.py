"""One feature of many windows, from the same formulas that measure a whole region."""

from __future__ import annotations

from functools import cache
from itertools import product

import numpy as np

from lungtexture.features.catalogue import family_tags
from lungtexture.features.families.intensity import FIRST_ORDER
from lungtexture.features.maps.kernels import BIT, add_sliding_entropy, fill_first_order, window_cells
from lungtexture.features.preparation.binning import BinScale
from lungtexture.features.preparation.region import STEPS
from lungtexture.features.texture.aggregation import defined_mean
from lungtexture.features.texture.formulas import cooccurrence_features

Radii = tuple[int, int, int]
_VALUES_AT_ONCE = 2**18


class Windows:
    """Windows of half-widths `radii` in some slices, which are flattened, so that a window is a list of offsets."""

    def __init__(self, hu: np.ndarray, scale: BinScale, radii: Radii, merged: bool) -> None:
        """`hu` is NaN where a voxel does not count. `merged` counts all directions into one co-occurrence matrix."""
        self._hu, self._top, self._merged = hu.ravel(), scale.top, merged
        self._levels = np.where(np.isnan(self._hu), 0, scale.levels(self._hu)).astype(np.uint16)
        self._strides, self._radii = (hu[0].size, hu.shape[2], 1), radii

    def measure(self, feature: str, centres: np.ndarray) -> np.ndarray:
        """The feature of the window at each centre, which must itself count."""
        if feature == "cm_joint_entr":
            return self._joint_entropy(centres)
        measure = self._cooccurrence if feature.startswith("cm_") else self._first_order
        matrices = len(_pairs(self._radii)) if feature.startswith("cm_") and self._merged else 1
        size = _VALUES_AT_ONCE // max(len(_voxels(self._radii)) * matrices, 32)
        found = np.concatenate([measure(feature, centres[at : at + size]) for at in range(0, len(centres), size)])
        return np.where(np.isfinite(found), found, np.nan)

    def _joint_entropy(self, centres: np.ndarray) -> np.ndarray:
        """The map that every report shows. Sliding its window is several times faster than counting each anew."""
        last, lengths, cuts = _rows(self._radii)
        rows, cuts = np.column_stack([last @ self._strides, lengths]), cuts[[0, -1]] if self._merged else cuts
        ends = np.concatenate([[0], (np.diff(centres) != 1).nonzero()[0] + 1, [len(centres)]])
        runs = np.column_stack([centres[ends[:-1]], np.diff(ends)])
        cells, sums = np.zeros((self._top + 1, self._top + 1), np.uint32), np.zeros((2, len(centres)))
        add_sliding_entropy(self._levels, runs, rows, cuts, cells, _n_log_n(int(lengths.sum())), sums)
        return sums[0] / np.where(sums[1], sums[1], np.nan)

    def _cooccurrence(self, feature: str, centres: np.ndarray) -> np.ndarray:
        directions, found = [pairs @ self._strides for pairs in _pairs(self._radii)], []
        for pairs in [np.concatenate(directions)] if self._merged else directions:
            cells, starts = np.empty((3, len(centres) * len(pairs)), np.uint32), np.empty(len(centres) + 1, np.uint64)
            window_cells(self._levels, centres, pairs, np.zeros((self._top + 1,) * 2, np.int32), cells, starts)
            table = cooccurrence_features(cells[0], cells[1], cells[2], starts, self._top)
            found.append(table[:, family_tags("cm").index(feature)])
        return defined_mean(np.array(found))

    def _first_order(self, feature: str, centres: np.ndarray) -> np.ndarray:
        family, _, name = feature.partition("_")
        places = centres[:, None] + _voxels(self._radii) @ self._strides
        levels = self._levels[places]
        values = np.sort(self._hu[places] if family == "stat" else np.where(levels, levels, np.nan))
        histogram = np.zeros(self._top if family == "ih" else 0, np.int64)
        table = np.empty((len(centres), len(FIRST_ORDER)))
        fill_first_order(values, np.count_nonzero(levels, axis=1), histogram, table)
        return table[:, FIRST_ORDER.index(name)]


@cache
def _voxels(radii: Radii) -> np.ndarray:
    return np.array(list(product(*(range(-radius, radius + 1) for radius in radii))))


@cache
def _pairs(radii: Radii) -> list[np.ndarray]:
    """For each of the 4 or 13 directions, `(pairs, 2, 3)` voxel offsets."""
    pairs = [np.stack([_voxels(radii), _voxels(radii) + step], axis=1) for step in STEPS[: 13 if radii[0] else 4]]
    return [both[np.all(np.abs(both[:, 1]) <= radii, axis=1)] for both in pairs]


@cache
def _rows(radii: Radii) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs in rows along i: each row's last pair, its length, and where each direction's rows begin."""
    last = [pairs[pairs[:, 0, 2] == pairs[:, 0, 2].max()] for pairs in _pairs(radii)]
    counts = [len(rows) for rows in last]
    lengths = np.array([len(pairs) for pairs in _pairs(radii)]) // counts
    return np.concatenate(last), np.repeat(lengths, counts), np.cumsum([0, *counts])


@cache
def _n_log_n(largest: int) -> np.ndarray:
    counts = np.arange(largest + 1)
    return np.rint(counts * np.log2(np.maximum(counts, 1)) * BIT).astype(np.int64)
