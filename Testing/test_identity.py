import pytest

import lungtexture as lt
from lungtexture import identity
from lungtexture.analysis import resolve_settings


def content(changes=None, preset=None):
    return resolve_settings(preset, changes).model_dump(mode="json")


def names(*arguments):
    return [each.name for each in identity.differences(*arguments)]


def test_a_new_version_of_an_algorithm_changes_the_id_of_what_uses_it_and_is_named(monkeypatch):
    stored, by_onecut = content(), resolve_settings("sabr-recurrence").id
    stored_id = identity.settings_id(stored)
    monkeypatch.setitem(identity.ALGORITHMS, "graphcut", 99)
    assert identity.settings_id(stored) == stored_id != resolve_settings(None, stored).id
    assert resolve_settings("sabr-recurrence").id == by_onecut
    (found,) = identity.differences(stored, content())
    assert str(found).startswith("the version of the algorithm graphcut is 99, not ")
    assert not found.changes_meaning


def test_more_columns_are_no_difference_and_another_width_is_one():
    more = {"shells": {"regions": ["core", "outer", "whole"]}, "features": {"filters": [{"type": "laws"}]}}
    assert names(content(), content(more)) == []
    assert names(content(more), content()) == ["features.filters"]
    (found,) = identity.differences(content(), content({"shells": {"outer_mm": 9}}))
    assert (str(found), found.changes_meaning) == ("shells.outer_mm is 9.0, not 6.0", True)


def test_with_the_largest_slice_every_region_has_a_say():
    other = content({"shells": {"regions": ["solid", "outer"]}}, "nodule-components")
    assert names(content(None, "nodule-components"), other, ["solid"]) == ["shells.regions"]


BASE = {
    "shells": {"regions": ["whole", "inner", "outer", "core", "solid", "periconsolidative"], "bands_mm": [[-2, 9]]},
    "features": {
        "resample_mm": 2,
        "features": ["morph_volume", "stat_mean", "ih_entropy", "ivh_i10", "cm_contrast", "sabr_sd"],
        "filters": [{"type": "log", "sigma_mm": 3}],
        "filtered_features": ["ih_entropy"],
    },
}


@pytest.fixture(scope="module")
def before(chest):
    return lt.analyze(chest.ct, chest.lesion, BASE)


@pytest.mark.parametrize(
    "change",
    [
        *({"shells": each} for each in ({"inner_mm": 4}, {"outer_mm": 9}, {"slicewise": True}, {"solid_hu": 20})),
        *({"shells": each} for each in ({"clip_to_lung": False}, {"periconsolidative_mm": 8})),
        *({"features": each} for each in ({"bins": {"count": 8}}, {"ivh_bins": {"count": 8}}, {"outlier_sd": 1})),
        *({"features": each} for each in ({"filtered_bins": {"count": 8}}, {"resample_mm": 3}, {"round_hu": False})),
        {"features": {"range_hu": [-900, 0]}},
    ],
    ids=str,
)
def test_every_value_that_a_setting_moves_is_told_to_differ_and_some_are_spared(chest, before, change):
    after = lt.analyze(chest.ct, chest.lesion, before.settings.changed(change))
    first, second = (each.settings.model_dump(mode="json") for each in (before, after))
    spared = [
        (value, after.lesions[0].features[region][name])
        for region, values in before.lesions[0].features.items()
        for name, value in values.items()
        if not names(first, second, [region], [name])
    ]
    assert spared
    assert names(first, second)
    assert [old for old, _ in spared] == pytest.approx([new for _, new in spared], nan_ok=True)
