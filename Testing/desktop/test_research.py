"""A cohort, its classifier, and Slicer without a window."""

import qt
import slicer

from lungtexture import __version__
from Testing.desktop import cases, user


def test_a_cohort_is_run_stepped_through_by_key_and_trains_a_model_twice(headless, look, tmp_path):
    assert headless("demo", "-o", tmp_path / "demo").returncode == 0
    texture = user.open_module("RecurrenceTexture")
    cohort, model = texture.cohort.ui, texture.model.ui
    user.reach(texture.ui.case_section)
    user.reach(texture.ui.cohort_section)
    cohort.cases.currentPath = str(next((tmp_path / "demo").rglob("cases.csv")))
    cohort.folder.currentPath = str(tmp_path / "run")
    user.settle()
    user.reach(cohort.run)
    assert "0 failed" in texture.cohort.runs.ui.message.text

    user.click_row(cohort.entries, 0)
    for _ in range(3):
        user.key(cohort.entries, qt.Qt.Key_Down)
    user.settle()
    user.scroll_to(cohort.correct)
    look("cohort")
    (ct,) = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    assert ct.GetName() == cases.cells(cohort.entries)[3][0] and user.red_pixels("Red") > 50

    user.reach(texture.ui.cohort_section)
    user.reach(texture.ui.model_section)
    assert model.features.currentPath == str(tmp_path / "run" / "features.csv") and model.folder.currentPath
    look("classifier")
    model.label.currentText = "recurrence"
    user.settle()
    user.reach(model.train)
    look("trained")
    assert model.plot.height >= model.plot.pixmap.height() // 2
    first = (tmp_path / "run" / "model" / "model.json").read_bytes()

    user.reach(model.apply)
    look("applied")
    assert "Score" in texture.ui.score.text and cases.analysis_of(ct).rows[0]["outline"] == "graphcut"

    model.learner.currentText = "Linear Bayes normal"
    user.reach(model.train)
    models = [path.read_bytes() for path in (tmp_path / "run").rglob("model.json")]
    assert len(set(models)) == 2 and first in models
    user.reach(texture.ui.model_section)


def test_headless_output_keeps_its_letters_and_its_status(headless, tmp_path):
    version = headless("--version")
    assert version.returncode == 0 and __version__.encode() in version.stdout
    refused = headless("batch", tmp_path / "Müller 肺 ×.csv", "-o", tmp_path / "out")
    assert refused.returncode == 2 and "Müller 肺 ×.csv".encode() in refused.stdout
    refused = headless("download", "--wheels", tmp_path, "Müller 肺")
    assert refused.returncode == 2 and "Müller 肺".encode() in refused.stdout
