import math
import pickle
from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from lungtexture import filters
from lungtexture.errors import InputError
from lungtexture.features import PRESETS, extract, extract_regions, feature_map, feature_names, reach_mm
from lungtexture.features.families import spatial_intensity
from lungtexture.features.preparation import resampled
from lungtexture.image import Grid, Volume
from lungtexture.image.grid import make_box
from Testing.phantoms import OBLIQUE, ball, noise, resample, restack

NATIVE = {"resample_mm": None}
EVERYTHING = {
    **NATIVE,
    "features": (*PRESETS["ibsi-c"].features, "fractal", "hu", "sabr"),
    "aggregations": ("2D_avg", "2_5D_comb", "2D_largest", "3D_avg", "3D_comb"),
    "filters": [{"type": "log", "sigma_mm": 1.5}, {"type": "laws", "kernels": "E5L5S5"}],
    "per_volume": True,
}


def scene(shape=(24, 70, 80), direction=None):
    ct = noise(shape, direction=direction)
    ct = ct.with_array(ndimage.uniform_filter(ct.array, (1, 2, 3)))
    centre = ct.grid.to_patient(np.multiply(shape, (0.45, 0.52, 0.48)))
    whole = ball(ct.grid, centre, 7)
    return ct, whole, ct.with_array(ball(ct.grid, centre, 11).array & ~whole.array)


def block(ct, start, stop):
    box = make_box(start, stop)
    return Volume.from_block(np.ones(np.subtract(stop, start), bool), box, ct.grid)


def same(one, other):
    return list(one) == list(other) and np.array_equal(list(one.values()), list(other.values()), equal_nan=True)


def check_missing(features):
    assert {name for name, value in features.items() if not math.isfinite(value)} == set(features.missing)
    assert all(math.isnan(features[name]) and reason for name, reason in features.missing.items())


@pytest.mark.parametrize("preset", ["lung", "ibsi-e", "reproducibility", "nodule-components", "nodule-signature"])
def test_neither_the_order_of_axes_nor_a_crop_changes_a_value(preset):
    ct, whole, _ = scene((60, 100, 110), OBLIQUE)
    expected = extract(ct, whole, preset)
    assert list(expected) == feature_names(PRESETS[preset]) and not expected.missing
    turned = restack(ct, (1, 2, 0), (True, False, True))
    assert dict(extract(turned, whole.tight(), preset)) == pytest.approx(dict(expected), rel=1e-9)
    single = Volume(ct.array, Grid(ct.shape, np.float32(ct.spacing), ct.grid.origin, ct.grid.direction))
    assert dict(extract(single, single.with_array(whole.array), preset)) == pytest.approx(dict(expected), 1e-3, 1e-6)
    box = ct.grid.grow(whole.bounding_box(), reach_mm(PRESETS[preset], ct.spacing))
    assert same(extract(ct.crop(box), whole, preset), expected)


def test_regions_give_together_what_they_give_alone_on_any_number_of_threads():
    ct, whole, shell = scene()
    regions = {"whole": whole, "shell": shell, "large": block(ct, (2, 5, 5), (20, 40, 30))}
    distant = {"a": block(ct, (0, 0, 0), (3, 5, 6)), "b": block(ct, (20, 60, 70), (24, 70, 80))}
    for group in (regions, distant):
        settings = EVERYTHING | {"resample_mm": (1, 1.1, 2)}
        together = extract_regions(ct, group, settings, threads=3)
        assert list(together) == list(group)
        assert all(same(together[name], extract(ct, mask, None, settings, threads=1)) for name, mask in group.items())


def test_a_users_image_is_measured_as_a_filters_response_is():
    ct, whole, _ = scene()
    settings = NATIVE | {"filters": [{"type": "log", "sigma_mm": 2}], "filtered_features": ("stat", "cm", "loc", "ivh")}
    image = restack(filters.apply(ct, settings["filters"][0])["log_2mm"], (2, 1, 0), (False, True, False))
    features = extract_regions(ct, {"whole": whole}, settings, images={"mine": image})["whole"]
    assert list(features) == feature_names(settings, ["mine"])
    mine = {name.removeprefix("mine_"): value for name, value in features.items() if name.startswith("mine_")}
    assert mine == pytest.approx({tag: features[f"log_2mm_{tag}"] for tag in mine}) and len(mine) == 77


def test_a_users_image_need_cover_only_the_region():
    ct, whole, _ = scene()
    level = ct.with_array(np.full(ct.shape, -5000.25)).crop(whole.bounding_box())
    features = extract_regions(ct, {"whole": whole}, images={"dose": level})["whole"]
    assert features["dose_stat_min"] == features["dose_stat_max"] == pytest.approx(-5000.25)
    assert "dose_cm_corr_3D_comb" in features.missing


def test_the_default_keeps_an_aerated_rind_whole_and_its_bins_start_at_air():
    ct, _, shell = scene()
    air = ct.with_array((ct.array // 8 - 940).astype(np.int16))
    values = air.array[shell.array]
    assert values.min() < -1000
    features = extract(air, shell, settings=NATIVE)
    assert features["stat_mean"] == pytest.approx(values.mean()) and not features.warnings
    assert features["ih_mean"] == pytest.approx(((values + 1000) // 25 + 1).clip(1).mean())
    assert extract(air.with_array(air.array + 500), shell, settings=NATIVE)["ih_max"] == features["ih_max"] + 20


def test_a_range_meant_for_tumour_says_what_it_did_to_a_rind():
    ct, _, shell = scene()
    emptied = extract(ct.with_array(ct.array // 8 - 900), shell, "ibsi-a")
    check_missing(emptied)
    assert emptied["morph_volume"] > 0 and "re-segmentation" in emptied.missing["stat_mean"]
    assert {name.partition("_")[0] for name in set(emptied) - set(emptied.missing)} == {"morph"}
    assert "left out 100%" in emptied.warnings[0]
    assert "well below 0" in extract(ct, shell, settings={"bins": {"origin": 0}}).warnings[0]


def test_one_voxel():
    ct, _, _ = scene()
    features = extract(ct, block(ct, (5, 6, 7), (6, 7, 8)), None, EVERYTHING)
    check_missing(features)
    assert features["stat_mean"] == ct.array[5, 6, 7] and "only 1 of" in features.warnings[0]
    for name in ("stat_skew", "sabr_sd", "cm_energy_3D_avg", "rlm_sre_2D_avg", "szm_z_perc_3D", "morph_moran_i"):
        assert "one voxel" in features.missing[name]
    assert {"morph_pca_elongation", "fractal_dim_volume", "stat_skew_per_mm3"} <= set(features.missing)


def test_resampling_invents_no_texture_for_one_voxel_and_no_thickness_for_one_slice():
    ct, _, _ = scene()
    voxel = extract(ct, block(ct, (5, 6, 7), (6, 7, 8)), settings={"resample_mm": 0.3})
    plane = extract(ct, block(ct, (5, 6, 7), (6, 17, 21)))
    check_missing(voxel)
    assert {"cm_contrast_3D_avg", "szm_sze_3D", "stat_skew", "morph_pca_elongation"} <= set(voxel.missing)
    assert "stat_mean" not in voxel.missing and voxel["morph_vol_approx"] > 10 * 0.3**3
    assert len(plane.missing) == 4 and "one plane" in plane.missing["morph_pca_flatness"]
    assert "one slice" in plane.warnings[0]


def test_one_slice():
    ct, _, _ = scene()
    features = extract(ct, block(ct, (5, 6, 7), (6, 17, 21)), None, EVERYTHING)
    check_missing(features)
    flat = {"morph_pca_least_axis", "morph_pca_flatness", "morph_vol_dens_aee", "morph_area_dens_aee"}
    assert set(features.missing) == flat and "one plane" in features.missing["morph_pca_flatness"]
    assert features["cm_contrast_3D_avg"] == pytest.approx(features["cm_contrast_2D_avg"])
    assert "one slice" in features.warnings[0]


@pytest.mark.parametrize(
    "more", [{}, {"bins": {"count": 8}}, {"resample_mm": 0.8, "interpolation": "cubic", "round_hu": False}]
)
def test_one_grey_level(more):
    ct, whole, _ = scene()
    features = extract(ct.with_array(np.full(ct.shape, -812.3)), whole, None, EVERYTHING | more)
    check_missing(features)
    undefined = (
        "stat_skew stat_kurt ih_skew cm_corr_3D_comb cm_info_corr1_2D_avg cm_info_corr2_3D_avg ngt_coarseness_3D"
    )
    for tag in [*undefined.split(), "ngt_busyness_3D", "ngt_strength_2D", "ngt_contrast_3D"]:
        assert "one value" in features.missing[tag] and "one value" in features.missing[f"log_1.5mm_{tag}"]
    assert {"morph_geary_c", "sabr_correlation", "ivh_v10", "fractal_dim_p50"} <= set(features.missing)
    assert features["stat_var"] == features["cm_contrast_3D_comb"] == features["laws_E5L5S5_stat_energy"] == 0


def test_voxels_without_neighbours():
    ct, _, _ = scene()
    scattered = np.zeros(ct.shape, bool)
    scattered[::2, ::9, ::7] = True
    features = extract(ct, ct.with_array(scattered), None, EVERYTHING)
    check_missing(features)
    assert "no neighbours" in features.missing["cm_joint_max_3D_comb"] and "ngt_complexity_3D" in features.missing


def test_regions_that_vanish_say_why():
    ct, whole, _ = scene()
    ct.array[:, :4] = -2000
    regions = {
        "empty": Volume.empty_mask(ct.grid),
        "field of view": block(ct, (3, 0, 3), (6, 4, 9)),
        "resampled": block(ct, (11, 36, 38), (12, 37, 39)),
        "whole": whole,
    }
    results = extract_regions(ct, regions, {"resample_mm": 4})
    for name in list(regions)[:3]:
        assert list(results[name].missing) == list(results["whole"]) and name in results[name].missing["stat_mean"]
        check_missing(results[name])
    assert same(pickle.loads(pickle.dumps(results["empty"])), results["empty"])


@pytest.mark.parametrize("more", [{}, {"resample_mm": 1}])
def test_padding_enters_nothing(more):
    ct, whole, _ = scene()
    results = []
    for filling in (-2000, -3024, np.nan):
        padded = ct.with_array(ct.array.astype(np.float32))
        padded.array[:, :33] = filling
        results.append(extract(padded, whole, None, EVERYTHING | more))
    assert same(results[0], results[1]) and same(results[0], results[2])
    assert results[0]["stat_min"] >= -1000 and "field of view" in results[0].warnings[0]


def test_the_largest_slice_is_chosen_for_all_regions_together():
    ct, _, _ = scene()
    solid, glass = block(ct, (4, 10, 10), (7, 16, 16)), block(ct, (6, 16, 10), (9, 20, 30))
    results = extract_regions(
        ct, {"solid": solid, "glass": glass, "low": block(ct, (1, 1, 1), (2, 3, 3))}, PRESETS["nodule-components"]
    )
    assert same(results["solid"], extract(ct, block(ct, (6, 10, 10), (7, 16, 16)), "nodule-components"))
    assert "largest slice" in results["low"].missing["hu_bin_01"] and sum(results["glass"].values()) == pytest.approx(1)


def test_a_label_image_on_another_grid_is_placed_and_that_is_said():
    ct, whole, _ = scene()
    fine = resample(whole, (0.5, 0.5, 0.5))
    features = extract(ct, fine.with_array(fine.array * np.uint8(7)), settings=NATIVE)
    assert features["morph_vol_approx"] == pytest.approx(whole.volume_mm3(), rel=0.05)
    assert "another grid" in features.warnings[0]


def test_refusals(monkeypatch):
    ct, whole, shell = scene()
    infinite = ct.with_array(np.where(whole.array, np.inf, ct.array))
    beside = Volume(np.ones((3, 3, 3), bool), Grid((3, 3, 3), origin=ct.grid.to_patient((0, 0, -2))))
    for cause, call in {
        "mask is empty": lambda: extract(ct, Volume.empty_mask(ct.grid)),
        "mask comes second": lambda: extract(whole, ct),
        "ndarray. Give a Volume": lambda: extract(ct, whole.array),
        "masks by name": lambda: extract_regions(ct, whole),
        "several values": lambda: extract(ct, ct.with_array(whole.array + 2 * shell.array)),
        "outside the scan": lambda: extract(ct, beside),
        "not finite": lambda: extract(infinite, whole, settings=NATIVE),
        "4,096 grey levels": lambda: extract(ct, whole, settings={"bins": {"width": 0.1}}),
        "1,000,000 grey levels": lambda: extract(ct, whole, settings={"ivh_bins": {"width": 1e-5, "origin": 0}}),
        "`threads=` is 0": lambda: extract(ct, whole, threads=0),
        "Resampling would make": lambda: extract(ct, ct.with_array(ct.array < 9000), settings={"resample_mm": 0.05}),
        "can't be the prefix": lambda: extract_regions(ct, {"a": whole}, images={"=sum": ct}),
        "nothing would be measured": lambda: extract_regions(
            ct, {"a": whole}, {"filtered_features": []}, images={"b": ct}
        ),
        "does not cover": lambda: extract_regions(ct, {"a": shell}, images={"b": ct.crop(whole.bounding_box())}),
        "'b' has values that are not": lambda: extract_regions(ct, {"a": whole}, NATIVE, images={"b": infinite}),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()
    monkeypatch.setattr(spatial_intensity, "LARGEST_AUTOCORRELATION_BOX", 100)
    with pytest.raises(InputError, match="Moran's I"):
        extract(ct, whole, "ibsi-a")
    monkeypatch.setattr(resampled, "MOST_VOXELS", 100)
    with pytest.raises(InputError, match="smaller region"):
        extract(ct, whole, settings=NATIVE)


RESAMPLING = {
    "features": (*PRESETS["lung"].features, "fractal", "morph_moran_i"),
    "filters": [
        {"type": "wavelet", "bands": "HLH"},
        {"type": "log", "sigma_mm": 1},
        {"type": "laws", "kernels": "E5L5S5"},
    ],
}


def scan_of(volume, box, move_mm=(0, 0, 0)):
    """A box of a volume as another file would hold it: knowing nothing of the rest."""
    grid = volume.grid.crop(box)
    return Volume(volume.array[box], Grid(grid.shape, grid.spacing, np.add(grid.origin, move_mm), grid.direction))


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("lung", RESAMPLING),
        ("lung", {"resample_mm": 1.7, "interpolation": "nearest"}),
        ("nodule-signature", None),
        ("nodule-components", None),
    ],
)
def test_neither_the_scans_extent_nor_its_origin_changes_a_value(preset, settings):
    ct, whole, shell = scene((44, 110, 130), OBLIQUE)
    regions, chosen = {"whole": whole, "shell": shell}, PRESETS[preset].changed(settings)
    expected = extract_regions(ct, regions, chosen)
    for start, less, move_mm in [
        ((1, 0, 0), (0, 0, 0), (0, 0, 0)),
        ((0, 0, 0), (1, 0, 0), (0, 0, 0)),
        ((0, 3, 0), (0, 0, 1), (0, 0, 0)),
        ((2, 1, 5), (3, 2, 0), (0.37, -412.19, 1000.5)),
    ]:
        box = make_box(start, np.subtract(ct.shape, less))
        found = extract_regions(
            scan_of(ct, box, move_mm), {n: scan_of(m, box, move_mm) for n, m in regions.items()}, chosen
        )
        assert all(same(found[name], expected[name]) for name in regions)


def test_the_ibsis_lattice_follows_the_scan():
    ct, whole, _ = scene()
    box = make_box((1, 0, 0), ct.shape)
    assert {PRESETS[name].lattice for name in PRESETS if name.startswith("ibsi")} == {"scan"}
    shorter, longer = extract(scan_of(ct, box), scan_of(whole, box), "ibsi-c"), extract(ct, whole, "ibsi-c")
    assert shorter["stat_var"] != pytest.approx(longer["stat_var"], rel=1e-3)


def test_a_mirrored_patient_has_the_same_values():
    ct, _, shell = scene()
    ct = ct.with_array(ct.array + np.random.default_rng(0).random(ct.shape))  # No value lies on the edge of a bin.
    settings = {"features": ("stat", "cm", "szm", "morph_vol_approx"), "round_hu": False}
    mirrored = extract(*(each.with_array(np.flip(each.array)) for each in (ct, shell)), settings=settings)
    assert dict(mirrored) == pytest.approx(dict(extract(ct, shell, settings=settings)))


def test_a_lattice_on_the_region_adds_no_volume_on_average():
    ct, _, _ = scene()
    blocks = [
        block(ct, (3, 5, 7), np.add((3, 5, 7), size)) for size in product(range(2, 6), range(5, 15), range(6, 16))
    ]
    found = [extract(ct, mask, settings={"features": "morph_vol_approx"})["morph_vol_approx"] for mask in blocks[::3]]
    assert sum(found) == pytest.approx(sum(mask.volume_mm3() for mask in blocks[::3]), rel=0.02)


def test_the_scans_extent_changes_no_fourier_filter_and_no_map():
    ct, whole, _ = scene((44, 110, 130))
    box = make_box((1, 2, 3), np.subtract(ct.shape, (2, 0, 1)))
    scans = (ct, whole), (scan_of(ct, box), scan_of(whole, box))
    bank = [
        {"type": "simoncelli"},
        {"type": "riesz", "sigma_mm": 1.5},
        {"type": "gabor", "sigma_mm": 2, "lambda_mm": 4},
    ]
    assert same(*(extract(*scan, settings={"filters": bank}) for scan in scans))
    assert np.array_equal(*(feature_map(*scan, "cm_contrast_3D_avg").tight().array for scan in scans))
