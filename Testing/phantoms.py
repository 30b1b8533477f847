"""Small volumes that differ on every axis."""

import numpy as np
from scipy.spatial.transform import Rotation

from lungtexture.image import Grid, Volume
from lungtexture.image.resample import Resampling

OBLIQUE = Rotation.from_euler("xyz", (9, -14, 21), degrees=True).as_matrix()


def noise(shape=(7, 9, 11), spacing=(0.7, 0.9, 2.5), direction=None, seed=0):
    array = np.random.default_rng(seed).integers(-1000, 300, shape).astype(np.int16)
    return Volume(array, Grid(shape, spacing, (-31.0, 12.5, 204.0), np.eye(3) if direction is None else direction))


def restack(volume, order=(0, 1, 2), flips=(False, False, False)):
    """The same voxels in the same places, stored with the array's axes in another order and direction."""
    array, affine = volume.array, volume.grid.affine.copy()
    for axis in np.flatnonzero(flips):
        array = np.flip(array, axis)
        affine[:3, 3] += affine[:3, axis] * (array.shape[axis] - 1)
        affine[:3, axis] *= -1
    array = np.ascontiguousarray(array.transpose(order))
    return Volume(array, Grid.from_affine(array.shape, affine[:, [*order, 3]]), volume.info)


def ball(grid, centre, radius_mm):
    return Volume(grid.distance_mm(centre) <= radius_mm, grid)


def resample(volume, spacing, interpolation="linear"):
    """The whole volume at another spacing."""
    resampling = Resampling(volume, spacing)
    return Volume(resampling.values(lambda box: volume.array[box], resampling.grid.box, interpolation), resampling.grid)
