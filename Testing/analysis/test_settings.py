import json

import pytest

import lungtexture as lt
from lungtexture import features
from lungtexture.analysis import PRESETS, resolve_settings


def test_every_feature_preset_is_a_preset():
    assert set(PRESETS) == set(features.PRESETS)


@pytest.mark.parametrize("preset", PRESETS)
def test_resolved_settings_read_back_as_they_were(preset, tmp_path):
    settings = resolve_settings(preset)
    path = tmp_path / "réglages.json"
    path.write_text(json.dumps(settings.model_dump(mode="json")), encoding="utf-8-sig")
    assert resolve_settings(None, path) == settings
    assert resolve_settings(None, path).id == settings.id


def test_changes_keep_the_rest_of_the_preset_and_change_the_id():
    changed = resolve_settings(None, {"preset": "rind-survival", "shells": {"outer_mm": 9}})
    assert (changed.shells.outer_mm, changed.shells.slicewise) == (9, True)
    assert changed.id != resolve_settings("rind-survival").id


def test_the_letter_case_of_a_choice_does_not_matter():
    spelt = resolve_settings(None, {"preset": " IBSI-C", "segmentation": {"method": "OneCut"}})
    assert spelt == resolve_settings("ibsi-c", {"segmentation": {"method": "onecut"}})


def test_the_spelling_of_a_number_does_not_change_the_id():
    assert resolve_settings(None, {"shells": {"outer_mm": 6}, "features": {"resample_mm": 1}}).id == lt.Settings().id


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"shells": {"outer": 3}}', "under 'shells': there is no setting 'outer'"),
        ('{"shels": {}}', "no setting 'shels'"),
        ('{"shells": {"outer_mm": -3}}', "'outer_mm' is -3"),
        ('{"shells": {"outer_mm": NaN}}', "outer_mm"),
        ('{"shells": {"outer_mm": true}}', "outer_mm"),
        ('{"features": {"filters": [{"type": "log"}]}}', "sigma_mm' is missing"),
        ('{"version": 3, "novelty": 1}', "update it"),
        ('{"preset": "later", "shells": {"novelty": 1}, "version": 3}', "update it"),
        ('{"preset": "lungs"}', "no preset 'lungs'"),
        ('{"shells": {}, "shells": {}}', "'shells' is given twice"),
        ('{"shells": {},}', "line 1"),
        ("[1]", "no group of settings"),
        ("[" * 100_000, "can't be read: groups and lists are nested more than 8 deep"),
        *(('{"shells":' * depth + "1" + "}" * depth, "nested more than 8 deep") for depth in (9, 300, 900, 5000)),
        ('{"features": {"filters": ' + "[" * 500 + "]" * 500 + "}}", "nested more than 8 deep"),
        (" " * 1_000_001, "larger than 1 MB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused(text, message, tmp_path):
    (tmp_path / "settings.json").write_text(text)
    with pytest.raises(lt.InputError, match=message):
        resolve_settings(None, tmp_path / "settings.json")


def test_a_missing_file_and_two_presets_are_refused(tmp_path):
    with pytest.raises(lt.InputError, match="can't be read"):
        resolve_settings(None, tmp_path / "absent.json")
    with pytest.raises(lt.InputError, match="Leave one out"):
        resolve_settings("ibsi-a", {"preset": "ibsi-b"})


def test_version_1_and_a_file_without_a_version_keep_the_presets_of_their_time(tmp_path):
    (tmp_path / "old.json").write_text('{"preset": "rind-survival"}')
    old = resolve_settings(None, tmp_path / "old.json")
    assert old == resolve_settings("rind-survival", {"version": 1})
    assert (old.shells.inner_mm, old.shells.outer_mm, old.shells.sphere) == (6, 6, "line")
    new = resolve_settings(None, {"preset": "rind-survival"})
    assert (new.shells.inner_mm, new.shells.outer_mm, new.shells.sphere) == (16, 16, "mask")
    assert lt.Settings(version=1) == resolve_settings(None, {"version": 1.0})


def test_another_segmenter_brings_its_consolidation_unless_one_is_stated():
    def rule(preset, method, **shells):
        return resolve_settings(preset, {"segmentation": {"method": method}, "shells": shells}).shells.consolidation

    assert (rule("lung", "onecut"), rule("sabr-recurrence", "graphcut")) == ("mask", "solid")
    assert rule("lung", "onecut", consolidation="solid") == "solid"
