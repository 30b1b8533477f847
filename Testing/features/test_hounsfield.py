"""Values that are not HU are refused where the settings assume HU, and measured where they do not."""

import numpy as np
import pytest

import lungtexture as lt
from lungtexture import filters
from lungtexture.features import extract_regions, steered

WITHOUT_HU = {"round_hu": False, "bins": {"count": 16}, "features": ("stat", "cm", "morph")}
NOT_HU = {
    "no intercept": lambda hu: hu + 1024,
    "normalised": lambda hu: (hu - hu.mean()) / hu.std(),
    "mediastinal window": lambda hu: hu.clip(-160, 240),
    "floored": lambda hu: hu.clip(-800),
    "bytes": lambda hu: ((hu.clip(-1000, 400) + 1000) * (255 / 1400)).astype(np.uint8),
}


@pytest.mark.parametrize("kind", NOT_HU)
def test_what_is_not_hu_is_refused_by_every_setting_that_assumes_hu(chest, kind):
    image = chest.ct.with_array(NOT_HU[kind](chest.ct.array))
    assuming = [
        {"round_hu": True},
        {"range_hu": (-500, 400)},
        {"features": "sabr"},
        {"features": "hu"},
        {"bins": {"width": 10}},
    ]
    for more in assuming:
        with pytest.raises(lt.InputError, match="not Hounsfield units"):
            lt.extract(image, chest.lesion, settings=WITHOUT_HU | more)
    with pytest.raises(lt.InputError, match="not Hounsfield units"):
        lt.feature_map(image, chest.lesion)
    with pytest.raises(lt.InputError, match="not Hounsfield units"):
        steered.riesz_moments(image, {"whole": chest.lesion})
    assert ("not-hu", 2) in [(note.code, note.severity) for note in lt.rinds(image, chest.lesion).warnings]
    assert [note.code for note in lt.extract(image, chest.lesion, "reproducibility").warnings] == ["not-hu"]


def test_settings_without_hu_measure_any_values(chest):
    ct, lesion = chest.ct, chest.lesion
    scaled = ct.with_array(ct.array / 4 + 2000)
    found, expected = (lt.extract(image, lesion, settings=WITHOUT_HU) for image in (scaled, ct))
    assert found["stat_mean"] == pytest.approx(expected["stat_mean"] / 4 + 2000)
    assert [note.code for note in found.warnings] == ["not-hu"] and not expected.warnings
    assert lt.extract(scaled, lesion, settings={"resample_mm": None, "features": "stat"})["stat_min"] > 1700
    maps = [lt.feature_map(image, lesion, bin_count=8).array for image in (scaled, ct)]
    assert np.array_equal(*maps, equal_nan=True)


def test_a_users_own_image_may_hold_anything(chest):
    ct = chest.ct.crop(chest.ct.grid.grow(chest.lesion.bounding_box(), 10))
    response = filters.apply(ct, {"type": "laws", "kernels": "L5L5L5"})["laws_L5L5L5"]
    found = extract_regions(ct, {"a": chest.lesion}, {"resample_mm": None}, images={"mine": response})["a"]
    assert found["mine_stat_min"] == response.array[chest.lesion.on_grid(ct.grid).array].min() < -2000


def test_a_digital_phantom_is_measured_and_flagged_where_hu_are_assumed():
    phantom = lt.Volume(np.random.default_rng(0).integers(1, 7, (4, 4, 5)), lt.Grid((4, 4, 5), (2, 2, 2)))
    mask = phantom.with_array(phantom.array > 0)
    assert lt.extract(phantom, mask, "ibsi-digital").warnings == ()
    assert [note.code for note in lt.extract(phantom, mask).warnings] == ["digital-phantom"]
    assert [note.code for note in lt.feature_map(phantom, mask).info.notes] == ["digital-phantom"]


@pytest.mark.parametrize("clip_to_lung", [True, False])
def test_rinds_refuse_a_spacing_in_metres_before_they_fill_the_memory(chest, clip_to_lung):
    grid = lt.Grid(chest.ct.shape, np.divide(chest.ct.spacing, 1000))
    with pytest.raises(lt.InputError, match="spacing is in mm"):
        lt.rinds(lt.Volume(chest.ct.array, grid), lt.Volume(chest.lesion.array, grid), clip_to_lung=clip_to_lung)
