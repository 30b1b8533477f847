"""The learned data term: a small U-Net over the window's cells, and a perceptron for single voxels.

Every layer is a matrix product. Arrays have their channels last, and a layer's bias is stored as `name.bias`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WEIGHTS = Path(__file__).with_name("weights.npz")
CELLS = 24
FIELD_CHANNELS = 16
LEVELS = ((FIELD_CHANNELS, 1), (32, 2), (48, 2))
"""From fine to coarse: the channels, and the convolutions on the way down and again on the way up."""
HIDDEN_UNITS = (48, 24)
ODDS_SCALE = 3.0


class Network:
    """Log-odds of lesion: roughly from `field`, then for each doubtful voxel from `refine`."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights

    def field(self, cell_inputs: np.ndarray) -> np.ndarray:
        """`FIELD_CHANNELS` values for each cell. The first, times `ODDS_SCALE`, is the rough log-odds."""
        values = self.dense("cells", cell_inputs, FIELD_CHANNELS)
        return self.dense("field", self._level(0, values), FIELD_CHANNELS)

    def refine(self, voxel_inputs: np.ndarray) -> np.ndarray:
        """What to add to the rough log-odds of each voxel."""
        values = voxel_inputs
        for number, units in enumerate(HIDDEN_UNITS):
            values = self.rectify(self.dense(f"voxels{number}", values, units))
        return self.dense("odds", values, 1)[:, 0]

    def _level(self, depth: int, values: np.ndarray) -> np.ndarray:
        channels, convolutions = LEVELS[depth]
        for number in range(convolutions):
            values = self._residual(f"down{depth}.{number}", values)
        if depth + 1 < len(LEVELS):
            coarse = self.dense(f"pool{depth}", self.fold(values), LEVELS[depth + 1][0])
            context = self.unfold(self.dense(f"spread{depth}", self._level(depth + 1, coarse), 8 * channels))
        else:
            context = self.dense("whole", self.average(self.rectify(values)), channels)
        values = self.add(values, context)
        for number in range(convolutions):
            values = self._residual(f"up{depth}.{number}", values)
        return values

    def _residual(self, name: str, values: np.ndarray) -> np.ndarray:
        return self.add(values, self.convolve(name, self.rectify(values)))

    # Training overrides the steps below to record their derivatives.

    def dense(self, name: str, values: np.ndarray, channels: int) -> np.ndarray:
        product = values.reshape(-1, values.shape[-1]) @ self.weights[name]
        product += self.weights[f"{name}.bias"]
        return product.reshape(*values.shape[:-1], channels)

    def convolve(self, name: str, values: np.ndarray) -> np.ndarray:
        product = sum(map(np.matmul, patches(values), self.weights[name]), self.weights[f"{name}.bias"])
        return product.reshape(values.shape)

    def rectify(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, 0)

    def add(self, values: np.ndarray, other: np.ndarray) -> np.ndarray:
        return values + other

    def average(self, values: np.ndarray) -> np.ndarray:
        return values.mean(axis=(0, 1, 2), keepdims=True)

    def fold(self, values: np.ndarray) -> np.ndarray:
        return fold(values)

    def unfold(self, values: np.ndarray) -> np.ndarray:
        return unfold(values)


@cache
def trained_network() -> Network:
    """The network that ships with the package."""
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        return Network({name: array.astype(np.float32) for name, array in arrays.items()})


def patches(cube: np.ndarray) -> list[np.ndarray]:
    """For the plane below each cell, its own and the one above: the 3 x 3 cells there, `(cells, 9 * channels)`."""
    size, channels = cube.shape[2:]
    padded = np.zeros((size + 2, size + 2, size + 2, channels), cube.dtype)
    padded[1:-1, 1:-1, 1:-1] = cube
    rows = np.moveaxis(sliding_window_view(padded, (3, 3), axis=(1, 2)), 3, -1).reshape(-1, 9 * channels)
    return [rows[plane * size**2 : (plane + size) * size**2] for plane in range(3)]


def fold(cube: np.ndarray) -> np.ndarray:
    """Halve a cube's size by moving each 2 x 2 x 2 block into the channels."""
    half = len(cube) // 2
    return cube.reshape(half, 2, half, 2, half, -1).transpose(0, 2, 4, 1, 3, 5).reshape(half, half, half, -1)


def unfold(cube: np.ndarray) -> np.ndarray:
    """The inverse of `fold`."""
    half = len(cube)
    return cube.reshape(half, half, half, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5).reshape(*(2 * half,) * 3, -1)
