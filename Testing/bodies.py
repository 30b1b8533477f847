"""Synthetic bodies whose distance from the surface is known exactly, and a plain synthetic chest."""

import numpy as np

from lungtexture.image import Grid, Volume
from Testing.phantoms import OBLIQUE

LUNG_HU, TISSUE_HU = -850, 30


def centred_grid(size_mm, spacing, offset=(0, 0, 0)):
    """A grid with the patient's origin at a voxel centre, less an offset in voxels along i, j and k."""
    half = np.ceil(np.divide(size_mm, 2) / np.array(spacing))
    return Grid((2 * half + 1)[::-1], spacing, -(half + offset) * spacing)


def positions(grid):
    return grid.to_patient(np.stack(np.indices(grid.shape), axis=-1))


def sphere(points):
    return np.linalg.norm(points, axis=-1) - 20


def capsule(points):
    """A tilted rod with round ends, 60 mm long and 24 mm thick."""
    axis = np.array((0.6, 0.48, 0.64))
    return np.linalg.norm(points - np.clip(points @ axis, -18, 18)[..., None] * axis, axis=-1) - 12


def brick(points):
    """A tilted block of 50 x 38 x 30 mm with rounded edges."""
    beyond = np.abs(points @ OBLIQUE) - (20, 14, 10)
    return np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(axis=-1), 0) - 5


def ring(points):
    """A tilted torus, 66 mm across and 22 mm thick."""
    x, y, z = np.moveaxis(points @ OBLIQUE, -1, 0)
    return np.hypot(np.hypot(x, y) - 22, z) - 11


def in_lung(mask):
    """A scan of a solid lesion with nothing but lung around it."""
    return Volume(np.where(mask.array, TISSUE_HU, LUNG_HU).astype(np.int16), mask.grid)


class Chest:
    """Two lungs between x = ±20 and ±110, with ribs, a heart, a dome under the right one, a trachea and a couch."""

    def __init__(self, spacing=(1.4, 1.5, 3.0)):
        self.grid = centred_grid((290, 240, 170), spacing, (0.2, 0.3, 0.1))
        self.x, self.y, self.z = x, y, z = np.moveaxis(positions(self.grid), -1, 0)
        self.heart = self.ball((10, -30, -60), 50)
        self.dome = self.ball((-65, 0, -120), 75)
        self.trachea = (np.hypot(x, y - 20) < 9) & (z > 20) | (np.hypot(y - 20, z - 20) < 6) & (abs(x) < 25)
        self.cavity = np.hypot(x / 110, y / 75) < 1
        self.lung = self.cavity & (abs(x) > 20) & (z < 75) & ~self.heart & ~self.dome
        self.body = np.hypot(x / 132, y / 97) < 1
        ribs = (abs(np.hypot(x / 117, y / 82) - 1) < 0.04) & (z % 24 < 10)
        vessels = self.lung & (np.hypot(x % 22 - 11, y % 20 - 10) < 1.8)
        couch = (y > 100) & (y < 114) & (abs(x) < 120)
        foam = (y > 103) & (y < 111) & (abs(x) < 117)
        parts = [ribs, vessels, self.lung, self.trachea, self.body, foam, couch]
        hu = np.select(parts, [600, TISSUE_HU, LUNG_HU, -1000, TISSUE_HU, -935, 100], -1000)
        self.hu = (hu + np.random.default_rng(0).normal(0, 20, hu.shape)).astype(np.int16)

    def ball(self, centre, radius_mm):
        return self.grid.distance_mm(centre) <= radius_mm

    def with_lesion(self, centre, radius_mm, hu=TISSUE_HU):
        """The scan with the part of a ball that lies in the lung, and that part's mask."""
        lesion = self.ball(centre, radius_mm) & self.lung
        return Volume(np.where(lesion, hu, self.hu).astype(np.int16), self.grid), Volume(lesion, self.grid)
