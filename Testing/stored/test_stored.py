"""Files that a release wrote, of the demo's synthetic cohort. They never change: add a folder for a new version."""

import json
from pathlib import Path

import pytest

import lungtexture as lt
from lungtexture import identity
from lungtexture.analysis import resolve_settings, settings_of
from Testing.stored import pinned

versions = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("version_*")), ids=lambda path: path.name
)


@versions
def test_stored_settings_keep_their_id_while_the_algorithms_do(folder, monkeypatch):
    (stored_id,) = set(lt.read_table(folder / "features.csv").settings_id)
    stored = json.loads((folder / "settings.json").read_bytes())
    assert identity.settings_id(stored) == stored_id
    monkeypatch.setattr(identity, "ALGORITHMS", identity.upgraded(stored)["algorithms"])
    assert resolve_settings(None, folder / "settings.json").id == stored_id
    assert settings_of(lt.load_model(folder / "model.json")).id == stored_id


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("preset", pinned.PRESETS)
def test_the_numbers_under_an_id_never_change(preset, version):
    """If this fails, raise the algorithm's version in `identity.ALGORITHMS`, or give the new setting its old value."""
    settings_id, values = pinned.measured({"preset": preset, "version": version})
    # Another processor may tip a voxel of the network's outline.
    assert values == pytest.approx(json.loads(pinned.FILE.read_bytes())[settings_id], rel=1e-3)


def test_a_stored_model_scores_a_scan_where_the_features_mean_the_same_and_else_names_what_differs(chest):
    model = lt.load_model(Path(__file__).parent / "version_1/model.json")

    def score(settings):
        return lt.analyze(chest.ct, chest.line, settings, model=model).lesions[0].score

    own, wider = score(None), {"version": 1, "segmentation": {"method": "onecut"}, "features": {"bins": {"width": 9}}}
    assert score(wider).score == own.score is not None
    assert any("shells.sphere" in flag for flag in score(wider | {"version": 2}).flags)
    with pytest.raises(lt.InputError, match=r"shells\.periconsolidative_mm is 10"):
        score(wider | {"shells": {"periconsolidative_mm": 10}})


def test_a_model_of_users_masks_under_onecut_keeps_growing_from_their_solid_part():
    model = lt.load_model(Path(__file__).parent / "version_1/model.json")
    assert settings_of(model).shells.consolidation == "mask"
    assert settings_of(model.model_copy(update={"acquisition": {"outline": ["mask"]}})).shells.consolidation == "solid"


@versions
def test_a_stored_model_gives_its_scores_on_a_stored_table(folder):
    prediction = lt.predict(lt.load_model(folder / "model.json"), lt.read_table(folder / "features.csv"))
    assert list(prediction.table.score) == pytest.approx(list(lt.read_table(folder / "scores.csv").score))


def test_a_model_and_a_table_of_version_1_say_that_an_older_segmenter_outlined_them():
    folder = Path(__file__).parent / "version_1"
    table, stored = lt.read_table(folder / "features.csv"), json.loads((folder / "settings.json").read_bytes())
    assert "older-segmenter" in {note.code for note in lt.predict(lt.load_model(folder / "model.json"), table).warnings}
    assert identity.older_outlines(stored, ["onecut"], "Its") and not identity.older_outlines(stored, ["mask"], "Its")
    assert not identity.older_outlines(resolve_settings(None, stored).model_dump(mode="json"), ["onecut"], "Its")
