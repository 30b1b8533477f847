import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lungtexture.errors import InputError
from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.shells import RIND_REGIONS, ShellSettings, build_shells, reach_mm, rinds
from Testing import bodies
from Testing.phantoms import OBLIQUE, ball, restack
from tools.benchmarks.anatomy_accuracy import rind_errors

GRID = bodies.centred_grid((90, 84, 80), (0.9, 1.0, 2.5), (0.2, 0.4, 0.3))
X, Y, Z = np.moveaxis(bodies.positions(GRID), -1, 0)
RADIUS = GRID.distance_mm((0, 0, 0))
LESION = ball(GRID, (0, 0, 0), 12)
CT = bodies.in_lung(LESION)
PERI = {"regions": ["periconsolidative"]}
SHARE = st.floats(0, 1)


def scan_with(where, hu, ct=CT):
    return ct.with_array(np.where(where, hu, ct.array))


def said(shells, words):
    return any(words in warning for warning in shells.warnings)


def dice(region, truth):
    return 2 * np.count_nonzero(region.array & truth) / (region.count() + np.count_nonzero(truth))


@pytest.mark.parametrize("slice_mm", [1, 2.5, 5])
@given(pixel_mm=st.floats(0.8, 1), offset=st.tuples(SHARE, SHARE, SHARE))
@example(pixel_mm=1.0, offset=(0, 0, 0))
@example(pixel_mm=1.0, offset=(0.5, 0.5, 0.5))
def test_rinds_of_a_sphere_have_the_analytic_volume(slice_mm, pixel_mm, offset):
    assert abs(rind_errors(bodies.sphere, (pixel_mm, pixel_mm, slice_mm), offset)).max() < 0.03


def test_the_five_regions_fit_together():
    shells = rinds(CT, LESION, 4, 7)
    whole, inner, outer, both, core = (shells[name].array for name in RIND_REGIONS)
    assert list(shells) == list(RIND_REGIONS) and shells.warnings == () and not any(shells.share_lost.values())
    assert np.array_equal(whole, LESION.array)
    assert np.array_equal(inner.astype(int) + core, whole) and np.array_equal(outer.astype(int) + whole, both)
    assert dice(shells["core"], RADIUS <= 8) > 0.96 and dice(shells["outer"], (RADIUS > 12) & (RADIUS <= 19)) > 0.98


def test_bands_are_disjoint_and_add_up_to_the_rinds():
    shells = rinds(CT, LESION, bands_mm=[(0, 2.5), (6, 2.5), (-3, 0), (-3, -6)])
    assert list(shells)[5:] == ["outer_0_2.5", "outer_2.5_6", "inner_0_3", "inner_3_6"]
    assert np.array_equal(shells["outer_0_2.5"].array.astype(int) + shells["outer_2.5_6"].array, shells["outer"].array)
    assert np.array_equal(shells["inner_0_3"].array.astype(int) + shells["inner_3_6"].array, shells["inner"].array)
    border = rinds(CT, LESION, bands_mm=[(-3, 2.5)])["border_3_2.5"]
    assert np.array_equal(border.array, shells["inner_0_3"].array | shells["outer_0_2.5"].array)


def test_slicewise_rinds_are_annuli():
    shells = rinds(CT, LESION, slicewise=True)
    in_plane, section = np.hypot(X, Y), np.sqrt(np.maximum(12**2 - Z**2, 0))
    assert dice(shells["outer"], (section > 0) & (in_plane > section) & (in_plane <= section + 6)) > 0.98
    assert not shells["outer"].array[abs(Z) > 12].any()


def test_the_lung_clips_shells_but_never_the_lesion():
    walled = scan_with(X > 6, bodies.TISSUE_HU)
    given_lung = Volume(X <= 6, GRID)
    free = rinds(walled, LESION, clip_to_lung=False)
    for shells, slack_mm in ((rinds(walled, LESION), 1.5), (rinds(walled, LESION, lung=given_lung), 0)):
        assert X[shells["outer"].array].max() <= 6 + slack_mm
        assert shells["outer"].array[free["outer"].array & (X <= 6)].all()
        assert shells.share_lost["outer"] == pytest.approx(1 - shells["outer"].count() / free["outer"].count())
        assert shells.share_lost["outer"] == pytest.approx(0.5 - 6 / 2 / 15.2, abs=0.03)
        assert all(shells[name].count() == free[name].count() for name in ("whole", "inner", "core"))
        assert shells["whole_plus_outer"].array[LESION.array].all() and shells.warnings == ()


def test_only_an_unusual_loss_to_the_lungs_wall_is_worth_a_caution():
    (note,) = rinds(CT, LESION, lung=Volume(X <= -8, GRID)).warnings
    assert (note.code, note.severity) == ("region-incomplete", 1) and "'outer'" in note and "outside the lung" in note


def test_without_lung_there_is_no_outer_shell():
    shells = rinds(scan_with(True, 40), LESION)
    assert "clip_to_lung" in shells.absent["outer"] and "outer" not in shells and said(shells, "No aerated lung")
    with pytest.raises(KeyError, match="outside the lung"):
        shells["outer"]


def test_other_lesions_are_left_out():
    other = ball(GRID, (17, 0, 0), 7)
    elsewhere = Volume(np.ones((2, 2, 2), np.uint8), Grid((2, 2, 2), origin=(500, 0, 0)))
    shells = rinds(CT, LESION, others=[restack(other, (2, 0, 1)), elsewhere, Volume.empty_mask(GRID)])
    assert np.array_equal(shells["outer"].array, rinds(CT, LESION)["outer"].array & ~other.array)
    assert shells["whole"].count() == LESION.count() and said(shells, "in another lesion")


def test_a_rind_cut_by_the_scan_or_its_padding_is_flagged():
    full = rinds(CT, LESION)["outer"].count()
    short = CT.crop((slice(0, int((Z[:, 0, 0] < 15).sum())), *GRID.box[1:]))
    for ct in (short, scan_with(Z >= 15, -3024)):
        shells = rinds(ct, LESION, clip_to_lung=False)
        assert shells.share_lost["outer"] == pytest.approx(1 - shells["outer"].count() / full) and full
        assert shells["outer"].count() < full and said(shells, "'outer' is incomplete")
        assert not said(shells, "The lesion reaches")
    shells = rinds(scan_with(X > 8, -2048), LESION)
    assert X[shells["whole"].array].max() <= 8 and said(shells, "The lesion reaches the edge")


def test_thin_and_vanished_rinds_are_flagged():
    assert said(rinds(CT, LESION, outer_mm=2), "'outer' has a rind of 2 mm, thinner than a 2.5 mm slice")
    assert not rinds(CT, LESION, outer_mm=2, slicewise=True).warnings
    small = rinds(CT, ball(GRID, (0, 0, 0), 4), bands_mm=[(0, 0.001)])
    assert "no voxel lies more than 6 mm" in small.absent["core"] and said(small, "'inner' reaches the lesion's centre")
    assert "thinner than the voxels" in small.absent["outer_0_0.001"]


def test_one_voxel_has_an_outer_rind():
    speck = Volume(RADIUS.min() == RADIUS, GRID)
    assert rinds(CT, speck)["outer"].volume_mm3() == pytest.approx(4 / 3 * np.pi * 6.7**3, rel=0.15)


def test_separate_pieces_are_counted_and_each_keeps_its_rind():
    first, second = ball(GRID, (-22, 0, -9), 8), ball(GRID, (20, 5, 6), 11)
    shells = rinds(CT, Volume(first.array | second.array, GRID))
    assert np.array_equal(shells["outer"].array, rinds(CT, first)["outer"].array | rinds(CT, second)["outer"].array)
    assert said(shells, "2 separate pieces")


def test_a_mask_on_another_grid_is_resampled_and_one_outside_is_refused():
    fine = ball(bodies.centred_grid((30, 30, 30), (0.5, 0.5, 0.5)), (0, 0, 0), 12)
    shells = rinds(CT, fine.with_array(fine.array * np.uint8(7)))
    assert dice(shells["whole"], LESION.array) > 0.98 and said(shells, "resampled")
    with pytest.raises(InputError, match="outside the scan"):
        rinds(CT.crop(GRID.box_around((0, 0, 0), 6)), LESION)
    with pytest.raises(InputError, match="empty"):
        rinds(CT, Volume.empty_mask(GRID))
    with pytest.raises(InputError, match="too small"):
        rinds(CT, Volume(np.ones((1, 1, 1), bool), Grid((1, 1, 1), (0.1, 0.1, 0.1))))


def test_the_periconsolidative_region_is_parenchyma_near_the_solid_part_within_the_sphere():
    ct = scan_with(X > 20, bodies.TISSUE_HU, scan_with((RADIUS > 12) & (RADIUS <= 17), -550))
    part_solid = Volume(RADIUS <= 17, GRID)
    expected = (RADIUS > 12) & (RADIUS <= 28) & (X <= 20)
    assert dice(build_shells(ct, part_solid, PERI)["periconsolidative"], expected) > 0.99
    line = RecistLine((-12, 0, 0), (0, 0, 0))
    region = build_shells(ct, part_solid, PERI, line=line)["periconsolidative"]
    assert dice(region, expected & (GRID.distance_mm((-6, 0, 0)) <= 22)) > 0.99
    region = build_shells(ct, part_solid, PERI, solid=part_solid)["periconsolidative"]
    assert dice(region, (RADIUS > 17) & (RADIUS <= 33) & (X <= 20)) > 0.99


def test_ground_glass_has_no_periconsolidative_region_even_with_a_dense_speck():
    ct = scan_with(RADIUS.min() == RADIUS, 0, scan_with(LESION.array, -600))
    shells = build_shells(ct, LESION, {"regions": ["periconsolidative", "solid", "ground_glass"]})
    assert "no solid part" in shells.absent["periconsolidative"] and said(shells, "no solid part")
    assert (shells["solid"].count(), shells["ground_glass"].count()) == (1, LESION.count() - 1)
    assert said(build_shells(scan_with(RADIUS < 3, 0, ct), LESION, PERI), "may be a vessel")


@pytest.mark.parametrize("slicewise", [False, True])
@pytest.mark.parametrize("direction", [np.eye(3), OBLIQUE])
def test_the_order_of_the_axes_changes_nothing(slicewise, direction):
    grid = Grid(GRID.shape, GRID.spacing, GRID.origin, direction)
    mask = Volume(LESION.array | ball(GRID, (7, 9, 5), 8).array, grid)
    ct = scan_with(Y > 14, bodies.TISSUE_HU, bodies.in_lung(mask))
    settings = {"regions": [*RIND_REGIONS, "periconsolidative"], "slicewise": slicewise}
    expected = build_shells(ct, mask, settings)
    turned = build_shells(restack(ct, (1, 2, 0), (True, False, True)), restack(mask, (2, 1, 0)), settings)
    assert turned.share_lost == expected.share_lost
    assert all(np.array_equal(turned[name].on_grid(grid).array, expected[name].array) for name in expected)


@pytest.mark.parametrize("settings", [{}, {"outer_mm": 27}])
def test_a_crop_of_the_stated_reach_gives_the_same_regions(settings):
    ct, mask = bodies.Chest((2, 2.2, 5)).with_lesion((-95, 20, 20), 14)
    crop = ct.crop(ct.grid.grow(mask.bounding_box(), reach_mm(settings)))
    expected, found = build_shells(ct, mask, settings), build_shells(crop, mask, settings)
    assert all(np.array_equal(found[name].on_grid(ct.grid).array, expected[name].array) for name in expected)
    assert found.share_lost == expected.share_lost and expected.share_lost["outer"] > 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"regions": ["rind"]}, "regions"),
        ({"regions": []}, "no region"),
        ({"outer_mm": 0}, "outer_mm"),
        ({"inner_mm": float("nan")}, "inner_mm"),
        ({"bands_mm": [(0, 500)]}, "bands_mm"),
        ({"bands_mm": [(3, 3)]}, "no thickness"),
        ({"bands_mm": [(0, 4), (3, 6)]}, "overlap"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        ShellSettings.parse(settings)
