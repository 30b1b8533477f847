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
        return _grouped([pairs @ self._strides for pairs in _pairs(self.radii)], merged)

    def rows(self, merged: bool) -> list[np.ndarray]:
        """For each matrix, its pairs in rows along i: the two offsets of a row's last pair, and its length."""
        rows = [np.column_stack([last @ self._strides, lengths]) for last, lengths in _rows(self.radii)]
        return _grouped(rows, merged)

    @property
    def _strides(self) -> tuple[int, int, int]:
        return self.shape[1] * self.shape[2], self.shape[2], 1


def runs_of(centres: np.ndarray) -> np.ndarray:
    """The start and length of each run of consecutive flat indices."""
    firsts = np.flatnonzero(np.diff(centres, prepend=-2) != 1)
    return np.column_stack([centres[firsts], np.diff(firsts, append=len(centres))])


def _grouped(per_direction: list[np.ndarray], merged: bool) -> list[np.ndarray]:
    return [np.concatenate(per_direction)] if merged else per_direction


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
def _rows(radii: tuple[int, int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
    rows = []
    for pairs in _pairs(radii):
        last = pairs[pairs[:, 0, 2] == pairs[:, 0, 2].max()]
        rows.append((last, np.full(len(last), len(pairs) // len(last))))
    return rows
