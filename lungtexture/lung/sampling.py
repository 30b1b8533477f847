"""Every few voxels of a scan: the lung's large features need no more."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lungtexture.image import Grid

IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
"""With this structure, `ndimage` treats each slice on its own."""


@dataclass(frozen=True)
class Sampling:
    """The middle voxel of each block of a grid, where blocks are about `step_mm` long."""

    grid: Grid
    step_mm: float
    anchor: np.ndarray
    """The index of a voxel at which a block starts. It may lie outside the grid."""

    @property
    def strides(self) -> np.ndarray:
        strides = np.round(self.step_mm / np.array(self.grid.spacing_kji) + 1e-3)
        return np.clip(strides, 1, self.grid.shape).astype(int)

    @property
    def firsts(self) -> np.ndarray:
        return (self.anchor + self.strides // 2) % self.strides

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between samples, as `(k, j, i)`."""
        return self.strides * self.grid.spacing_kji

    @property
    def area_mm2(self) -> float:
        """The area of one sample in its slice."""
        return float(self.spacing[1:].prod())

    def take(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(
            array[tuple(slice(a, None, n) for a, n in zip(self.firsts, self.strides, strict=True))]
        )

    def spread(self, samples: np.ndarray) -> np.ndarray:
        """Give each voxel of the grid its block's sample."""
        for axis in (2, 1, 0):
            blocks = (np.arange(self.grid.shape[axis]) - self.firsts[axis] + self.strides[axis] // 2) // self.strides[
                axis
            ]
            samples = samples.take(blocks, axis, mode="clip")
        return samples

    def window(self, reach_mm: float) -> np.ndarray:
        """The size of a filter that reaches so far each way."""
        return 2 * np.round(reach_mm / self.spacing + 1e-3).astype(int) + 1

    def near(self, samples: np.ndarray, reach_mm: float) -> np.ndarray:
        """The samples within a reach of the given ones, along every axis."""
        return ndimage.maximum_filter(samples, self.window(reach_mm))


def rim(array: np.ndarray) -> np.ndarray:
    """The values on the four edges of every slice."""
    return np.concatenate([array[..., (0, -1), :].ravel(), array[..., (0, -1)].ravel()])


def fill_holes(mask: np.ndarray, most_pixels: float) -> np.ndarray:
    """The mask with its holes filled up to a size, slice by slice."""
    filled = mask.copy()
    for plane in filled:
        if plane.any():
            labels, _ = ndimage.label(~plane)
            small = np.bincount(labels.ravel()) <= most_pixels
            small[rim(labels)] = False
            plane |= small.take(labels)
    return filled


class Parts:
    """Labelled parts of a mask. Results are indexed by label, and label 0 is the rest, which is never chosen."""

    def __init__(self, labels: np.ndarray, count: int) -> None:
        self.labels = labels
        self._inside = labels > 0
        self._owners = labels[self._inside]
        self.sizes = np.bincount(self._owners, minlength=count + 1)

    def within(self, mask: np.ndarray) -> Parts:
        return Parts(self.labels * mask, len(self.sizes) - 1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each part's mean value. Of a mask, that is the share of the part that it covers."""
        inside = np.broadcast_to(values, self.labels.shape)[self._inside]
        return np.bincount(self._owners, inside, len(self.sizes)) / np.maximum(self.sizes, 1)

    def enclosed(self) -> np.ndarray:
        """Whether each part keeps clear of the slices' edges."""
        enclosed = self.sizes > 0
        enclosed[rim(self.labels)] = False
        return enclosed
