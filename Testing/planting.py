"""Synthetic lesions on the pleura of a healthy lung, whose outline is then the truth.

They are plain, and share no code with the lesions that the networks were trained on.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from lungtexture.image import Volume
from lungtexture.image.pieces import pieces
from Testing.bodies import LUNG_HU, TISSUE_HU, centred_grid, positions

SITES = ("costal", "apical", "mediastinal", "diaphragm")
KINDS = {
    "ball": ((8, 25), None),
    "lens": ((15, 30), (6, 10)),
    "broad": ((30, 40), (15, 25)),
    "ground glass": ((8, 25), None),
    "consolidation": ((18, 32), None),
}
"""Ranges of the radius and the thickness, in mm. What has a thickness follows the wall, and thins towards its rim."""


@dataclass(frozen=True)
class Planted:
    lesion: Volume
    hu: np.ndarray
    """The values of the lesion's voxels."""
    beside: Volume
    """What lies within 10 mm of the lesion and over 2 mm outside the lung."""

    def shares_in(self, whole):
        """The share of the lesion that a mask keeps, and what it takes beside the lung, as a share of the lesion."""
        found = whole.on_grid(self.lesion.grid).array
        return found[self.lesion.array].mean(), found[self.beside.array].sum() / self.lesion.count()


class Pleura:
    """The surface of a lung mask in LPS order, by site. The costal part is on the convex hull of both lungs."""

    def __init__(self, lung):
        self.lung = lung
        tight = lung.tight(6)
        solid = ndimage.binary_fill_holes(tight.array)
        surface = np.argwhere(solid & ~ndimage.binary_erosion(solid))
        points = tight.grid.to_patient(surface)
        some = np.random.default_rng(0).permutation(len(points))[:40000]
        surface, points = surface[some], points[some]
        spacing = np.array(tight.grid.spacing_kji)
        slopes = np.gradient(ndimage.gaussian_filter(solid, 3 / spacing, output=np.float32), *spacing)
        slopes = np.array([each[tuple(surface.T)] for each in slopes])
        faces = ConvexHull(points[:8000]).equations
        outermost = np.array([(faces[:, :3] @ point + faces[:, 3]).max() for point in points]) > -5
        below = slopes[0] > 0.6 * np.linalg.norm(slopes, axis=0)
        site = np.select([points[:, 2] > points[:, 2].max() - 25, below, outermost], [1, 3, 0], 2)
        self.points = {name: points[site == number] for number, name in enumerate(SITES)}

    def scatter(self, kind, random, sites=SITES):
        """Sites and their lesions, taking the sites in turn, for as long as the lesions fit 100 mm apart."""
        free = dict(self.points)
        for site in sites * 12:
            if len(free[site]):
                centre = random.choice(free[site])
                free = {name: points[np.linalg.norm(points - centre, axis=1) > 100] for name, points in free.items()}
                yield site, self.plant(site, centre, kind, random)

    def plant(self, site, centre, kind, random):
        """A lesion on a small grid of its own, centred on the pleura."""
        radii, thicknesses = KINDS[kind]
        radius_mm = random.uniform(*radii)
        healthy = self.lung.crop(self.lung.grid.box_around(centre, radius_mm + 10))
        grid, spacing = healthy.grid, healthy.grid.spacing_kji
        distance_mm = grid.distance_mm(centre)
        lesion = healthy.array & (distance_mm <= radius_mm)
        if thicknesses:
            depth_mm = KDTree(self.points[site]).query(grid.to_patient(np.argwhere(lesion)))[0]
            along = (distance_mm[lesion] ** 2 - depth_mm**2) / radius_mm**2
            lesion[lesion] = depth_mm <= random.uniform(*thicknesses) * (1 - along)
        hu = random.normal(TISSUE_HU, 15, grid.shape)
        if kind == "ground glass":
            patches = ndimage.gaussian_filter(random.normal(size=grid.shape), 2 / np.array(spacing))
            hu += random.uniform(-350, -100) - TISSUE_HU + 30 * patches / patches.std()
        beside = (ndimage.distance_transform_edt(~lesion, spacing) <= 10) & (
            ndimage.distance_transform_edt(~healthy.array, spacing) > 2
        )
        return Planted(Volume(lesion, grid), hu[lesion], Volume(beside, grid))


def consolidations(ct, lung, count, random):
    """For each site, so many crops of a real chest with one consolidation: the site, the crop and the lesion."""
    pleura = Pleura(lung)
    for site in SITES:
        for centre in random.choice(pleura.points[site], count):
            planted = pleura.plant(site, centre, "consolidation", random)
            crop = diseased(ct.crop(ct.grid.box_around(centre, 90)), [planted])
            yield site, crop, pieces(planted.lesion)[0].on_grid(crop.grid)


def ribless_chest(spacing=(1.5, 1.6, 2.5)):
    """The scan and the lungs of the plainest phantom: two ellipsoids in an elliptic body, with noise."""
    grid = centred_grid((300, 220, 220), spacing)
    x, y, z = np.moveaxis(positions(grid), -1, 0)
    lung = ((abs(x) - 68) / 50) ** 2 + (y / 70) ** 2 + (z / 95) ** 2 < 1
    hu = np.select([lung, np.hypot(x / 142, y / 100) < 1], [LUNG_HU, TISSUE_HU], -1000)
    return Volume((hu + np.random.default_rng(0).normal(0, 20, hu.shape)).astype(np.int16), grid), Volume(lung, grid)


def diseased(ct, lesions):
    hu = ct.array.copy()
    for each in lesions:
        hu[each.lesion.on_grid(ct.grid).array] = each.hu
    return ct.with_array(hu)
