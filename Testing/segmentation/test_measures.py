import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from skimage.measure import label, regionprops

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.segmentation import longest_axial_line, measure, split_lesions
from Testing import bodies
from Testing.phantoms import ball, restack
from tools.benchmarks.anatomy_accuracy import real_lesions

GRID = bodies.centred_grid((70, 66, 76), (0.7, 0.8, 2.5))
X, Y, Z = np.moveaxis(bodies.positions(GRID), -1, 0)


@pytest.mark.parametrize("degrees", [0, 30, 45, 100])
def test_an_ellipsoid_has_its_axial_diameters_volume_and_solid_half(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    mask = Volume(((X * cos + Y * sin) / 22) ** 2 + ((Y * cos - X * sin) / 12) ** 2 + (Z / 30) ** 2 <= 1, GRID)
    ct = Volume(np.where(mask.array, np.where(X + 0.01 * Y > 0, -200, -201), -850), GRID)
    found = measure(restack(ct, (2, 0, 1), (True, False, False)), mask)
    assert (found.long_axis_mm, found.short_axis_mm) == pytest.approx((44, 24), abs=0.9)
    assert found.volume_mm3 == pytest.approx(4 / 3 * np.pi * 22 * 12 * 30, rel=0.01)
    assert found.solid_share == pytest.approx(0.5, abs=0.01) and measure(ct, mask, solid_hu=-300).solid_share == 1
    assert np.array_equal(found.ground_glass.on_grid(GRID).array, mask.array & (ct.array < -200))
    assert found.long_axis.points == pytest.approx(longest_axial_line(mask).points)


@given(st.integers(0, 1000))
def test_the_long_axis_is_the_farthest_pair_of_any_island_and_one_pixel(seed):
    mask = Volume(np.random.default_rng(seed).random((3, 9, 12)) < 0.4, Grid((3, 9, 12), (0.8, 0.8, 3)))
    islands = [island for plane in split_lesions(mask)[0].array for island in regionprops(label(plane))]
    farthest = max(pdist(island.coords).max(initial=0) for island in islands)
    line = longest_axial_line(mask)
    assert line.length_mm == pytest.approx(0.8 * (farthest + 1))
    line.require_inside(mask.grid)


def test_separate_lesions_are_counted_and_split_and_not_spanned():
    small, large = ball(GRID, (-20, 0, 0), 5), ball(GRID, (15, 4, 0), 10)
    mask = restack(Volume((small.array | large.array) * np.uint8(3), GRID), (1, 2, 0))
    found = measure(bodies.in_lung(small), mask)
    assert found.pieces == 2 and found.long_axis_mm == pytest.approx(20.5, abs=0.5)
    assert found.volume_mm3 == pytest.approx(small.volume_mm3() + large.volume_mm3())
    parts = [part.on_grid(GRID).array for part in split_lesions(mask)]
    assert np.array_equal(parts, [large.array, small.array]) and split_lesions(Volume.empty_mask(GRID)) == []


def test_one_voxel_has_no_line():
    speck = ball(GRID, (0, 0, 0), 0.1)
    assert measure(bodies.in_lung(speck), speck).long_axis is None
    with pytest.raises(InputError, match="under 1 mm"):
        longest_axial_line(speck)
    with pytest.raises(InputError, match="empty"):
        longest_axial_line(Volume.empty_mask(GRID))


def test_the_diameters_of_real_lesions(data):
    for row, ct, mask, _ in real_lesions(data / "lesions"):
        assert measure(ct, mask).long_axis_mm == pytest.approx(float(row["diameter_mm"]), abs=0.06)


def test_values_that_are_not_hounsfield_units_have_sizes_but_no_solid_share(chest):
    right, shifted = (measure(chest.ct.with_array(chest.ct.array + offset), chest.lesion) for offset in (0, 1024))
    assert 0 < right.solid_share <= 1 and np.isnan(shifted.solid_share)
    assert shifted.volume_mm3 == right.volume_mm3
