"""A window's voxels and voxel pairs as offsets from its centre in a flat array."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np


@dataclass(frozen=True)
class Windows:
    """Windows of half-widths `radii` in an array of `shape`, both in `(k, j, i)` order."""

    radii: tuple[int, int, int]
    shape: tuple[int, ...]

    def voxels(self) -> np.ndarray:
        return _voxels(self.radii) @ self._strides

    def pairs(self, merged: bool) -> list[np.ndarray]:
        """For each co-occurrence matrix, the offsets `(pairs, 2)` of the neighbouring voxels that it counts."""
        pairs = [pairs @ self._strides for pairs in _pairs(self.radii)]
        return [np.concatenate(pairs)] if merged else pairs

    def rows(self, merged: bool) -> tuple[np.ndarray, np.ndarray]:
        """The pairs in rows along i, each as its last pair's offsets and its length; and where each matrix's begin."""
        last, lengths, cuts = _rows(self.radii)
        return np.column_stack([last @ self._strides, lengths]), cuts[[0, -1]] if merged else cuts

    @property
    def _strides(self) -> tuple[int, int, int]:
        return self.shape[1] * self.shape[2], self.shape[2], 1


def runs_of(centres: np.ndarray) -> np.ndarray:
    """The start and length of each run of consecutive flat indices."""
    cuts = np.concatenate([[0], (centres[1:] - centres[:-1] != 1).nonzero()[0] + 1, [len(centres)]])
    return np.column_stack([centres[cuts[:-1]], cuts[1:] - cuts[:-1]])


@lru_cache
def _voxels(radii: tuple[int, int, int]) -> np.ndarray:
    return np.array(list(product(*(range(-radius, radius + 1) for radius in radii))))


@lru_cache
def _pairs(radii: tuple[int, int, int]) -> list[np.ndarray]:
    """For each of the 4 or 13 directions, `(pairs, 2, 3)` voxel offsets."""
    voxels = _voxels(radii)
    pairs = [np.stack([voxels, voxels + step], axis=1) for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]
    inside = [both[np.all(np.abs(both[:, 1]) <= radii, axis=1)] for both in pairs]
    return [both for both in inside if len(both)]


@lru_cache
def _rows(radii: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    last = [pairs[pairs[:, 0, 2] == pairs[:, 0, 2].max()] for pairs in _pairs(radii)]
    counts = [len(rows) for rows in last]
    lengths = np.array([len(pairs) for pairs in _pairs(radii)]) // counts
    return np.concatenate(last), np.repeat(lengths, counts), np.cumsum([0, *counts])
