import math
import tracemalloc

import numpy as np
import pytest

import lungtexture as lt
from lungtexture import analysis, columns
from lungtexture.image import Volume
from lungtexture.segmentation import Lesion
from Testing.phantoms import ball, restack

FILTERED = {"features": {"filters": [{"type": "log", "sigma_mm": 2}, {"type": "laws", "kernels": ["E5L5S5"]}]}}


def numbers(result):
    table = result.table()
    return table[[name for name in table if columns.is_feature_name(name)]].to_numpy(float)


def test_the_table_has_a_row_for_each_region_and_only_known_other_columns(chest):
    table = lt.analyze(chest.ct, chest.line, case="007", months=3).table()
    assert list(table.region) == ["whole", "outer", "periconsolidative"]
    assert set(table.case) == {"007"}
    assert {name for name in table if not columns.is_feature_name(name)} == set(columns.RESERVED)


def test_the_five_features_are_of_the_scans_own_voxels_whatever_the_preset(chest):
    for preset in ("lung", "sabr-recurrence"):
        lesion = lt.analyze(chest.ct, chest.lesion, preset=preset).lesions[0]
        values = chest.ct.array[lesion.regions["periconsolidative"].array]
        assert lesion.features["periconsolidative"]["sabr_sd"] == pytest.approx(values.std(ddof=1), rel=1e-4)


@pytest.mark.parametrize("settings", [{"preset": "sabr-recurrence"}, FILTERED])
def test_the_working_box_gives_the_numbers_of_the_scan(chest, settings):
    wide = chest.ct.grid.crop(tuple(slice(-60, n + 70) for n in chest.ct.shape))
    ct = Volume(np.pad(chest.ct.array, (60, 70), constant_values=-1000), wide)
    box = analysis.working_box(ct.grid, chest.line, analysis.resolve_settings(None, settings))
    crop = Volume(ct.array[box].copy(), wide.crop(box), parent=wide)
    assert crop.array.size < ct.array.size
    expected = numbers(lt.analyze(ct, chest.line, settings))
    np.testing.assert_allclose(numbers(lt.analyze(crop, chest.line, settings)), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("settings", [{"preset": "sabr-recurrence"}, FILTERED])
def test_axis_order_and_the_lines_direction_change_nothing(chest, settings):
    stored = restack(chest.ct, (2, 0, 1), (True, False, True))
    backwards = lt.RecistLine(chest.line.end, chest.line.start)
    expected = numbers(lt.analyze(chest.ct, chest.line, settings))
    np.testing.assert_allclose(numbers(lt.analyze(stored, backwards, settings)), expected, rtol=1e-6, atol=1e-9)


def test_memory_follows_the_lesion_and_not_the_scan(chest):
    def peak(ct):
        tracemalloc.start()
        lt.analyze(ct, chest.line, threads=1).segments()  # With threads, the peak depends on how their jobs overlap.
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    def padded(voxels):
        grid = chest.ct.grid.crop(tuple(slice(-voxels, n + voxels) for n in chest.ct.shape))
        return Volume(np.pad(chest.ct.array, voxels, constant_values=-1000), grid)

    lt.analyze(chest.ct, chest.line)
    assert peak(padded(180)) < 1.2 * peak(padded(70))


def test_lesions_stay_out_of_each_others_shells(chest):
    centre = chest.line.midpoint
    masks = [ball(chest.ct.grid, centre + shift, 6) for shift in ((0, -7, 0), (0, 8, 0))]
    first, second = lt.analyze(chest.ct, masks).lesions
    alone = lt.analyze(chest.ct, masks[0]).lesions[0]
    assert (first.name, second.name) == ("lesion-1", "lesion-2")
    assert (alone.regions["outer"].array & masks[1].array).any()
    assert not (first.regions["outer"].array & masks[1].array).any()


def test_pieces_of_one_mask_are_counted_and_merged_or_split(chest):
    centre = chest.line.midpoint
    small, large = ball(chest.ct.grid, centre + np.array((0, 14, 0)), 4), ball(chest.ct.grid, centre, 6)
    both = small.with_array(small.array | large.array)
    (merged,) = lt.analyze(chest.ct, both).lesions
    assert any("2 " in warning and "piece" in warning for warning in merged.warnings)
    split = lt.analyze(chest.ct, both, {"segmentation": {"pieces": "split"}}).lesions
    assert [(lesion.name, lesion.mask.count()) for lesion in split] == [
        ("lesion-1 piece 1", large.count()),
        ("lesion-1 piece 2", small.count()),
    ]


def test_a_region_that_does_not_exist_keeps_its_row_with_the_reason(chest):
    hazy = chest.ct.with_array(np.where(chest.lesion.array, -600, chest.ct.array))
    row = lt.analyze(hazy, chest.lesion).rows()[-1]
    assert row["region"] == "periconsolidative"
    assert all(math.isnan(value) for name, value in row.items() if columns.is_feature_name(name))
    assert row["missing"].startswith("every feature: ")
    assert "no solid part" in row["missing"]


def test_own_shells_and_images_are_measured(chest):
    shell = ball(chest.ct.grid, chest.line.midpoint, 21)
    doubled = chest.ct.with_array(chest.ct.array * 2.0)
    target = lt.Target(mask=chest.lesion, regions={"mine": shell})
    result = lt.analyze(chest.ct, target, {"features": {"resample_mm": None}}, images={"doubled": doubled})
    values = result.lesions[0].features["mine"]
    assert values["doubled_stat_mean"] == pytest.approx(2 * chest.ct.array[shell.array].mean())
    assert "lesion-1 mine" in result.segments()


def test_a_segmented_lesion_gives_what_its_line_gives(chest):
    lesion = lt.segment(chest.ct, chest.line, "onecut")
    from_line, from_lesion = (lt.analyze(chest.ct, given, preset="sabr-recurrence") for given in (chest.line, lesion))
    assert from_lesion.table().equals(from_line.table())


def test_the_lesion_that_fails_is_named(chest):
    in_air = lt.RecistLine((-140, -105, 0), (-130, -105, 0))
    with pytest.raises(lt.InputError, match=r"^lesion-2: OneCut needs solid"):
        lt.analyze(chest.ct, [chest.lesion, in_air], preset="sabr-recurrence")


def test_onecut_sets_a_measurements_short_axis_aside(chest):
    across = lt.RecistLine(*chest.line.midpoint + np.array([(0, -5, 0), (0, 5, 0)]))
    result = lt.analyze(chest.ct, lt.Target(line=chest.line, short_axis=across), preset="sabr-recurrence")
    assert np.array_equal(numbers(result), numbers(lt.analyze(chest.ct, chest.line, preset="sabr-recurrence")))
    assert "no short axis" in result.all_warnings()[-1]


def test_a_line_beside_the_mask_is_set_aside_with_a_warning(chest):
    elsewhere = lt.RecistLine(*(chest.line.points + np.array((0, 45, 0))))
    (lesion,) = lt.analyze(chest.ct, lt.Target(line=elsewhere, mask=chest.lesion), preset="sabr-recurrence").lesions
    assert lesion.line is None
    assert "does not cross the mask" in lesion.warnings[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: lt.analyze(c.ct, []), "no lesion"),
        (lambda c: lt.analyze(c.ct, [(1, 2, 3)]), "given as tuple"),
        (lambda c: lt.analyze(c.ct, lt.Target()), "neither a line nor a mask"),
        (lambda c: lt.analyze(c.ct, [lt.Target(mask=c.lesion)] * 2), "Several lesions are named"),
        (lambda c: lt.analyze(c.ct, c.line, months=2000), "time since SABR"),
        (lambda c: lt.analyze(c.ct, c.line, months=math.nan), "time since SABR"),
        (lambda c: lt.analyze(c.ct, Volume.empty_mask(c.ct.grid)), "empty"),
        (lambda c: lt.analyze(c.ct, lt.Target(mask=c.lesion, regions={"outer": c.lesion})), "built-in"),
        (lambda c: lt.analyze(c.ct, c.line, months="4"), "time since SABR"),
        (lambda c: lt.analyze(c.ct, c.ct.with_array(c.lesion.array + 2 * c.halo.array)), "several values"),
        (lambda c: lt.Target(mask=c.lesion, regions={"own": c.ct}), "region 'own' holds several values"),
        (lambda c: lt.analyze(c.ct.with_array(c.ct.array + 1024), c.lesion), "not Hounsfield units"),
        (lambda c: lt.analyze(c.ct.with_array(c.ct.array + 1024).crop(c.ct.grid.box), c.line), "not Hounsfield"),
        (lambda c: lt.analyze(c.ct.to_sitk(), c.line), "from_sitk"),
        (lambda c: lt.analyze("scan.nrrd", c.line), "read_ct"),
        (lambda c: lt.analyze(c.lesion, c.ct), "mask comes second"),
        (lambda c: lt.analyze(c.ct, c.line, lung=c.lung.array), "lung is given as ndarray"),
        (lambda c: lt.analyze(c.ct, c.line, others=c.halo), "list of masks"),
        (lambda c: lt.analyze(c.ct, c.line, others=[c.line]), "other lesions"),
        (lambda c: lt.analyze(c.ct, c.lesion, images={"own": c.ct.array}), "image 'own' is given as"),
        (lambda c: lt.analyze(c.ct, c.line, model="model.json"), "load_model"),
        (lambda c: lt.analyze(c.ct, c.line, lt.Settings().features), "given as FeatureSettings"),
        (lambda c: lt.Target(mask=Lesion(c.lesion, c.line, "onecut")), "Give its mask"),
        (lambda c: lt.Target(line=c.line.points), "Give a RecistLine"),
        (lambda c: lt.Target(mask=c.lesion, include=[c.line.start]), "correct a line's outline"),
        (lambda c: lt.analyze(c.ct, [lt.Target(n, mask=c.lesion) for n in ("a", "a outer")]), "a region of 'a'"),
        (lambda c: analysis.working_box(c.ct.grid, Volume.empty_mask(c.ct.grid), lt.Settings()), "empty"),
    ],
)
def test_refusals(chest, call, message):
    with pytest.raises(lt.InputError, match=message):
        call(chest)


@pytest.mark.parametrize("preset", ["lung", "sabr-recurrence"])
def test_the_same_mask_saved_and_given_back_gives_the_same_numbers(chest, preset, tmp_path):
    askew = lt.RecistLine(*chest.line.points + np.array([(2, 1, 0), (1, 3, 0)]))
    first = lt.analyze(chest.ct, askew, preset=preset)
    lt.write(first.lesions[0].mask, tmp_path / "mask.nii.gz")
    lt.write(chest.ct, tmp_path / "ct.nrrd")
    ct = lt.read_ct(tmp_path / "ct.nrrd")
    mask = lt.read_mask(tmp_path / "mask.nii.gz", ct)
    for target in (mask, lt.Target(mask=mask, line=chest.line), lt.Target(mask=mask, method="onecut")):
        np.testing.assert_allclose(numbers(lt.analyze(ct, target, preset=preset)), numbers(first), rtol=1e-9)
