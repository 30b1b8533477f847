"""One feature of many windows, from the same formulas that measure a whole region."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from lungtexture.features.catalogue import family_tags
from lungtexture.features.families.intensity import STATISTICS
from lungtexture.features.maps.kernels import BIT, add_sliding_entropy, fill_first_order, window_cells
from lungtexture.features.maps.windows import Windows, runs_of
from lungtexture.features.texture.formulas import cooccurrence_features

_FIRST_ORDER = (*STATISTICS, "mode", "entropy", "uniformity", "max_grad", "max_grad_g", "min_grad", "min_grad_g")
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Slab:
    """Some slices of a region with room for their windows, as flat arrays."""

    hu: np.ndarray
    """NaN where a voxel does not count."""
    levels: np.ndarray
    """From 1 to `top`, and 0 where a voxel does not count."""
    top: int
    windows: Windows
    merged: bool
    """Whether all directions share one co-occurrence matrix."""

    def measure(self, feature: str, centres: np.ndarray) -> np.ndarray:
        """The feature of the window at each centre, which must itself count."""
        if feature == "cm_joint_entr":
            return self._joint_entropy(centres)
        if feature.startswith("cm_"):
            groups, column = self.windows.pairs(self.merged), family_tags("cm").index(feature)
            return _in_chunks(lambda some: self._cooccurrence(some, groups, column), centres, max(map(len, groups)))
        voxels = self.windows.voxels()
        return _in_chunks(lambda some: self._first_order(some, voxels, feature), centres, len(voxels))

    def _joint_entropy(self, centres: np.ndarray) -> np.ndarray:
        """The map that every report shows. Sliding its window is several times faster than counting each anew."""
        rows, cuts = self.windows.rows(self.merged)
        cells, sums = np.zeros((self.top + 1, self.top + 1), np.uint32), np.zeros((2, len(centres)))
        add_sliding_entropy(self.levels, runs_of(centres), rows, cuts, cells, _n_log_n(int(rows[:, 2].sum())), sums)
        return _mean(*sums)

    def _cooccurrence(self, centres: np.ndarray, groups: list[np.ndarray], column: int) -> np.ndarray:
        total, matrices = np.zeros((2, len(centres)))
        for pairs in groups:
            cells, starts = np.empty((3, len(centres) * len(pairs)), np.uint32), np.empty(len(centres) + 1, np.uint64)
            window_cells(self.levels, centres, pairs, np.zeros((self.top + 1, self.top + 1), np.int32), cells, starts)
            values = cooccurrence_features(cells[0], cells[1], cells[2], starts, self.top)[:, column]
            defined = np.isfinite(values)
            np.add(total, values, out=total, where=defined)
            matrices += defined
        return _mean(total, matrices)

    def _first_order(self, centres: np.ndarray, voxels: np.ndarray, feature: str) -> np.ndarray:
        family, _, name = feature.partition("_")
        places = centres[:, None] + voxels
        levels = self.levels[places]
        values = self.hu[places] if family == "stat" else np.where(levels, levels, np.nan)
        values.sort()
        histogram = np.zeros(self.top if family == "ih" else 0, np.int64)
        table = np.empty((len(centres), len(_FIRST_ORDER)))
        fill_first_order(values, np.count_nonzero(levels, axis=1), histogram, table)
        found = table[:, _FIRST_ORDER.index(name)]
        return np.where(np.isfinite(found), found, np.nan)


@cache
def _n_log_n(largest: int) -> np.ndarray:
    counts = np.arange(largest + 1)
    return np.rint(counts * np.log2(np.maximum(counts, 1)) * BIT).astype(np.int64)


def _in_chunks(measure: Callable[[np.ndarray], np.ndarray], centres: np.ndarray, values_each: int) -> np.ndarray:
    size = _VALUES_AT_ONCE // max(values_each, 32)
    return np.concatenate([measure(centres[start : start + size]) for start in range(0, len(centres), size)])


def _mean(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / np.where(count, count, np.nan)
