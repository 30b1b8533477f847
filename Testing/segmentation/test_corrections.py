import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lungtexture.errors import InputError
from lungtexture.image import RecistLine
from lungtexture.segmentation import segment
from Testing.segmentation.lumps import TISSUE_HU, across, dice, ellipsoid, holds, scan, voxels

LUMP, LINE = ellipsoid(15, 12, 13), across(30)
CT = scan((LUMP, TISSUE_HU))
BURIED = scan((LUMP, TISSUE_HU), (lambda x, y, z: y > 0, TISSUE_HU))
VOXEL = st.tuples(st.integers(9, 31), st.integers(20, 70), st.integers(22, 78))


@settings(max_examples=12)
@given(st.lists(VOXEL, min_size=2, max_size=6, unique=True))
def test_every_point_is_obeyed_in_any_order(indices):
    points = CT.grid.to_patient(indices)
    mask = segment(CT, LINE, include=points[::2], exclude=points[1::2]).mask
    assert [holds(mask, point) for point in points] == [number % 2 == 0 for number in range(len(points))]
    again = segment(CT, LINE, include=points[::2][::-1], exclude=points[1::2][::-1]).mask
    assert np.array_equal(again.array, mask.array)


def test_one_point_brings_in_a_satellite_but_not_the_lung_between():
    satellite = ellipsoid(5, 5, 5, (0, 23, 0))
    ct = scan((LUMP, TISSUE_HU), (satellite, TISSUE_HU))
    assert not holds(segment(ct, LINE).mask, (0, 23, 0))
    mask = segment(ct, LINE, include=[(0, 23, 0)]).mask
    assert mask.array[voxels(ct.grid, satellite)].mean() > 0.9
    assert not holds(mask, (0, 15, 0))


def test_one_point_removes_a_lobe_and_spares_the_rest():
    lobe = ellipsoid(6, 6, 6, (0, 13, 0))
    ct = scan((LUMP, TISSUE_HU), (lobe, TISSUE_HU))
    beyond = voxels(ct.grid, lobe) & ~voxels(ct.grid, LUMP)
    assert segment(ct, LINE).mask.array[beyond].mean() > 0.5
    mask = segment(ct, LINE, exclude=[(0, 15, 0)]).mask
    assert mask.array[beyond].mean() < 0.15
    assert dice(mask, LUMP) > 0.95


def test_points_that_agree_with_the_mask_change_nothing():
    corrected = segment(CT, LINE, include=[(2, 3, 2)], exclude=[(0, 20, 0), (35, 35, 35)])
    assert np.array_equal(corrected.mask.array, segment(CT, LINE).mask.array)


def test_a_cavity_can_be_excluded():
    cavity = ellipsoid(6, 5, 6)
    ct = scan((LUMP, TISSUE_HU), (cavity, -980))
    assert segment(ct, LINE, exclude=[(0, 0, 0)]).mask.array[voxels(ct.grid, cavity)].mean() < 0.2


@pytest.mark.parametrize("depth", [7.2, 13.5])
def test_the_short_axis_sets_the_depth_in_a_wall(depth):
    def depths(**corrections):
        rows = segment(BURIED, LINE, **corrections).mask.array.any(axis=(0, 2))
        return BURIED.grid.origin[1] + 0.9 * np.flatnonzero(rows)[[0, -1]]

    assert abs(depths()[1] - depth) > 2.5
    assert depths(short_axis=RecistLine((0, -11.7, 0), (0, depth, 0))) == pytest.approx((-11.7, depth), abs=1)


@pytest.mark.parametrize(
    ("corrections", "message"),
    [
        ({"include": [(0, 0, 0)], "exclude": [(0.1, 0, 0)]}, "same voxel"),
        ({"include": (1, 2, 3)}, "list of positions"),
        ({"exclude": [(1, np.nan, 3)]}, "list of positions"),
        ({"exclude": [(0, 0, 500)]}, "outside the scan"),
        ({"include": [(39, 39, 0)]}, "search ends at"),
        ({"include": [(0, 0, 0)] * 201}, "at most 200"),
        ({"short_axis": across(20, y=2)}, "runs along the line"),
        ({"short_axis": RecistLine((39, 20, 0), (39, 39, 0))}, "far from the line"),
        ({"short_axis": RecistLine((0, 0, 0), (0, 90, 0))}, "outside the scan"),
        ({"method": "onecut", "include": [(0, 0, 0)]}, "OneCut takes no points"),
    ],
)
def test_refusals(corrections, message):
    with pytest.raises(InputError, match=message):
        segment(CT, LINE, **corrections)


def test_padding_cannot_be_included():
    ct = scan((LUMP, TISSUE_HU), (lambda x, y, z: y > 20, -2000))
    with pytest.raises(InputError, match="field of view"):
        segment(ct, LINE, include=[(0, 25, 0)])
