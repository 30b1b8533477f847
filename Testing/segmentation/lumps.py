"""Small synthetic scans for the segmenter's tests. Shapes are functions of x, y and z in millimetres."""

import numpy as np

from lungtexture.image import Grid, RecistLine, Volume

LUNG_HU, TISSUE_HU = -850, 30


def ellipsoid(a, b, c, centre=(0, 0, 0)):
    return lambda x, y, z: ((x - centre[0]) / a) ** 2 + ((y - centre[1]) / b) ** 2 + ((z - centre[2]) / c) ** 2 <= 1


def scan(*layers, half_mm=40, spacing=(0.8, 0.9, 2.0), background=LUNG_HU):
    """Noisy lung with each `(shape, hu)` painted in turn. A voxel centre lies at the origin."""
    half = np.ceil(half_mm / np.array(spacing)).astype(int)
    grid = Grid(tuple(2 * half[::-1] + 1), spacing, -half * spacing)
    hu = np.full(grid.shape, background, np.float32)
    for shape, value in layers:
        hu[voxels(grid, shape)] = value
    hu += 15 * np.random.default_rng(0).standard_normal(grid.shape, np.float32)
    return Volume(hu.astype(np.int16), grid)


def voxels(grid, shape):
    axes = zip(np.ogrid[grid.box][::-1], grid.origin, grid.spacing, strict=True)
    return np.broadcast_to(shape(*(start + index * step for index, start, step in axes)), grid.shape)


def across(length_mm, y=0.0):
    """A line along x."""
    return RecistLine((-length_mm / 2, y, 0), (length_mm / 2, y, 0))


def dice(mask, shape):
    truth = voxels(mask.grid, shape)
    return 2 * np.count_nonzero(mask.array & truth) / (mask.count() + np.count_nonzero(truth))


def holds(mask, point):
    return bool(mask.array[tuple(mask.grid.to_index(point).round().astype(int))])
