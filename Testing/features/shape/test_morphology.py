import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize, special
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes, mesh_surface_area

from lungtexture.features import extract
from lungtexture.features.shape.enclosing_bodies import ellipsoid_area, smallest_box, smallest_ellipsoid
from lungtexture.features.shape.hull import convex_hull
from lungtexture.features.shape.mesh import CUBE_TABLE
from lungtexture.image import Grid, Volume
from Testing.phantoms import OBLIQUE
from tools.cube_table import cube_table

SPACING_KJI = (2.5, 0.9, 0.7)


def blob(seed, smoothing, share, shape=(7, 15, 18)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothing, mode="constant")
    return noise >= np.quantile(noise, 1 - share)


def morphology(mask):
    ct = Volume(np.arange(mask.size).reshape(mask.shape), Grid(mask.shape, SPACING_KJI[::-1]))
    return extract(ct, ct.with_array(mask), settings={"resample_mm": None, "features": "morph"})


def test_the_shipped_triangles_are_scikit_images():
    assert np.array_equal(np.load(CUBE_TABLE), cube_table())


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 3]), st.sampled_from([0, 0.002, 0.05, 0.4, 1]))
def test_mesh_and_hull_equal_those_of_scikit_image_and_qhull(seed, smoothing, share):
    mask = blob(seed, smoothing, share)
    vertices, faces, _, _ = marching_cubes(np.pad(mask, 1).astype(np.float32), 0.5)
    vertices = vertices.astype(float) * SPACING_KJI
    volume, area = abs(np.linalg.det(vertices[faces]).sum()) / 6, mesh_surface_area(vertices, faces)
    hull, features = ConvexHull(vertices), morphology(mask)
    expected = {
        "morph_volume": volume,
        "morph_area_mesh": area,
        "morph_diam": pdist(vertices[hull.vertices]).max(),
        "morph_vol_dens_conv_hull": volume / hull.volume,
        "morph_area_dens_conv_hull": area / hull.area,
        "morph_vol_dens_aabb": volume / np.ptp(vertices, axis=0).prod(),
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)
    assert features["morph_vol_dens_aabb"] * (1 - 1e-4) <= features["morph_vol_dens_ombb"]
    assert max(features["morph_vol_dens_ombb"], features["morph_vol_dens_mvee"]) <= features["morph_vol_dens_conv_hull"]


def test_the_bodies_around_a_turned_box_are_known():
    sides = np.array([30.0, 17.0, 8.0])
    corners = OBLIQUE @ (np.indices((2, 2, 2)).reshape(3, -1) * sides[:, None]) + 40
    assert sorted(smallest_box(corners, np.eye(3))) == pytest.approx(sorted(sides), rel=5e-3)
    assert smallest_ellipsoid(corners) == pytest.approx(sides * math.sqrt(3) / 2, rel=3e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_enclosing_bodies_are_near_those_of_long_searches(seed):
    mask = blob(seed, 2, 0.15)
    points, features = convex_hull(np.pad(mask, 1), SPACING_KJI).points, morphology(mask)

    def box(turn):
        return np.ptp(Rotation.from_rotvec(turn).as_matrix() @ points, axis=-1).prod(axis=-1)

    turns = Rotation.random(3000, rng=seed).as_rotvec()
    least = min(optimize.minimize(box, turn, method="Nelder-Mead").fun for turn in turns[box(turns).argsort()[:3]])
    assert features["morph_volume"] / features["morph_vol_dens_ombb"] == pytest.approx(least, rel=0.04)

    lifted, weights = np.vstack([points, np.ones(points.shape[1])]), np.full(points.shape[1], 1 / points.shape[1])
    for _ in range(2000):
        weights *= (lifted * np.linalg.solve(lifted * weights @ lifted.T, lifted)).sum(axis=0) / 4
    ellipsoid = 4 / 3 * math.pi * math.sqrt(27 * np.linalg.det(lifted * weights @ lifted.T))
    assert features["morph_volume"] / features["morph_vol_dens_mvee"] == pytest.approx(ellipsoid, rel=2e-3)


def test_the_series_gives_the_area_of_a_sphere_and_of_an_evenly_graded_ellipsoid():
    for axes in ((4.0, 4.0, 4.0), (9.0, 6.0, 4.0)):
        exact = 4 * math.pi * math.prod(axes) * special.elliprg(*np.power(axes, -2))
        assert ellipsoid_area(*axes) == pytest.approx(exact, rel=1e-4)
