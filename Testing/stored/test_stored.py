"""Files that a release wrote, of the demo's synthetic cohort. They never change: add a folder for a new version."""

from pathlib import Path

import pytest

import lungtexture as lt
from lungtexture.analysis import resolve_settings, settings_of

versions = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("version_*")), ids=lambda path: path.name
)


@versions
def test_stored_settings_keep_their_id(folder):
    (stored_id,) = set(lt.read_table(folder / "features.csv").settings_id)
    assert resolve_settings(None, folder / "settings.json").id == stored_id
    assert settings_of(lt.load_model(folder / "model.json")).id == stored_id


@versions
def test_a_stored_model_gives_its_scores_on_a_stored_table(folder):
    prediction = lt.predict(lt.load_model(folder / "model.json"), lt.read_table(folder / "features.csv"))
    assert list(prediction.table.score) == pytest.approx(list(lt.read_table(folder / "scores.csv").score))
