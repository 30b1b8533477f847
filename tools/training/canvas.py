"""A block of synthetic CT to paint on. Positions are `(z, y, x)` in millimetres from its centre."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lungtexture.image.grid import make_box


class Canvas:
    def __init__(self, shape, spacing, random):
        self.shape, self.spacing, self.random = tuple(shape), np.asarray(spacing, float), random
        self.axes = [
            ((np.arange(size) - (size - 1) / 2) * step).astype(np.float32)
            for size, step in zip(shape, spacing, strict=True)
        ]
        self.hu = np.zeros(shape, np.float32)

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return float(self.random.uniform(low, high))

    def heading(self, upright=1.0):
        """A random direction; a small `upright` keeps it near the axial plane."""
        direction = self.random.normal(0, (upright, 1, 1))
        return direction / np.linalg.norm(direction)

    def points(self, voxels):
        return (np.asarray(voxels) - (np.array(self.shape) - 1) / 2) * self.spacing

    def along(self, direction, origin=(0, 0, 0)):
        """Each voxel's position along a direction."""
        z, y, x = self._offsets(origin)
        return z * float(direction[0]) + (y * float(direction[1]) + x * float(direction[2]))

    def distance(self, origin):
        z, y, x = self._offsets(origin)
        return np.sqrt(z**2 + (y**2 + x**2))

    def ellipsoid(self, centre, radii, tilt):
        """Roughly the millimetres outside an ellipsoid, turned at random about z and tilted by about `tilt` radians."""
        turn = Rotation.from_rotvec(self.random.normal(0, tilt, 3)) * Rotation.from_rotvec((self.between(0, 7), 0, 0))
        scaled = turn.as_matrix().T / np.reshape(radii, (3, 1))
        return (np.sqrt(sum(self.along(row, centre) ** 2 for row in scaled)) - 1) * float(np.prod(radii) ** (1 / 3))

    def waves(self, scale_mm):
        """Smooth noise with a standard deviation near one."""
        bases = []
        for axis in self.axes:
            step = max(1.5 * scale_mm, axis[1] - axis[0])
            knots = np.arange(axis[0] - step * self.between(1, 2), axis[-1] + 2 * step, step)
            basis = np.exp(-(np.minimum(np.abs(axis[:, None] - knots) / step, 4) ** 2))
            bases.append((basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32))
        noise = self.random.standard_normal([basis.shape[1] for basis in bases], np.float32)
        for basis in bases:
            noise = np.tensordot(noise, basis, (0, 1))
        return noise

    def share(self, outside_mm, blur_mm=0.0):
        """How much of each voxel lies where `outside_mm` is negative, given that a slice averages over its depth."""
        width = np.abs(np.gradient(outside_mm, axis=0)) + float(self.spacing[1] + blur_mm)
        return np.clip(0.5 - outside_mm / width, 0, 1)

    def paint(self, share, hu):
        self.hu += share * (hu - self.hu)

    def tube(self, start, end, radius_mm, hu, spare=None):
        """Paint a tube with round ends, except on the mask `spare`."""
        corners = np.array([start, end]) / self.spacing + (np.array(self.shape) - 1) / 2
        margin = radius_mm / self.spacing + 1.5
        box = make_box(*np.clip([corners.min(axis=0) - margin, corners.max(axis=0) + margin + 1], 0, self.shape))
        # Thick slices are squeezed, so that a thin tube between two of them fades and does not vanish.
        squeeze = np.array(((radius_mm + self.spacing[1] / 2) / (radius_mm + self.spacing[0] / 2), 1, 1), np.float32)
        offsets = [offset * factor for offset, factor in zip(self._offsets(start, box), squeeze, strict=True)]
        run = ((np.asarray(end) - start) * squeeze).astype(np.float32)
        along = np.clip(sum(o * r for o, r in zip(offsets, run / (run @ run), strict=True)), 0, 1)
        distance = np.sqrt(sum((o - along * r) ** 2 for o, r in zip(offsets, run, strict=True)))
        share = np.clip(0.5 + (radius_mm - distance) / self.spacing[1], 0, 1) * min(
            1, 2.2 * radius_mm / self.spacing[0]
        )
        self.hu[box] += (share if spare is None else share * ~spare[box]) * (hu - self.hu[box])

    def blur(self, voxels):
        self.hu = ndimage.gaussian_filter(
            self.hu, (0.35 if self.spacing[0] > 1.5 else voxels, voxels, voxels), truncate=3
        )

    def noise(self, hu):
        return hu * self.waves(self.spacing[1] * self.between(0.5, 1.1))

    def _offsets(self, origin, box=(slice(None),) * 3):
        return np.ix_(*(axis[side] - float(at) for axis, side, at in zip(self.axes, box, origin, strict=True)))
