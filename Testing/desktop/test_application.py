"""The modules as parts of Slicer, and the test host's names against the application's."""

import ctk
import pytest
import qt
import slicer

from lungtexture.bridge import engine
from Testing.desktop import user
from Testing.desktop.__main__ import MODULES, ROOT
from Testing.host.names import CLASSES
from Testing.host.wheels import ask_for, build_wheel


def example_of(name):
    special = {
        "QAbstractButton": qt.QPushButton,
        "QAbstractItemView": qt.QListView,
        "QHeaderView": lambda: qt.QHeaderView(qt.Qt.Horizontal),
        "QLayout": qt.QVBoxLayout,
        "qSlicerApplication": lambda: slicer.app,
        "qSlicerLayoutManager": slicer.app.layoutManager,
        "qMRMLSegmentEditorWidget": lambda: user.window("SegmentEditor").editor,
        "qSlicerScriptedLoadableModule": lambda: slicer.modules.semiautoseg,
    }
    return (special.get(name) or class_of(name))()


def class_of(name):
    return getattr(ctk if name.startswith("ctk") else qt, name)


def test_the_application_has_every_name_that_the_host_offers():
    wrong = []
    for name, names in CLASSES.items():
        wrong += [f"{name}.{each}" for each in names.statics.split() if not hasattr(class_of(name), each)]
        example = example_of(name) if any(names[:3]) else None
        wrong += [f"{name}.{each}" for each in names.properties.split() if callable(getattr(example, each, len))]
        wrong += [f"{name}.{each}()" for each in names.methods.split() if not callable(getattr(example, each, None))]
        wrong += [f"{name}.{each}" for each in names.signals.split() if not example.connect(each, lambda: None)]
    assert not wrong


def test_the_self_tests_pass_and_leave_the_users_work_alone():
    own = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode")
    for name in MODULES:
        slicer.selfTests[name](msec=1)
    assert slicer.mrmlScene.IsNodePresent(own) and not slicer.util.getNodesByClass("vtkMRMLVolumeNode")


def test_installing_shows_in_every_module_and_ends_developer_mode(look, tmp_path, monkeypatch):
    user.open_module("Data")
    ask_for(monkeypatch, tmp_path, ["needed"], [])
    build_wheel(tmp_path / "wheels", "needed")
    monkeypatch.setattr(engine, "WARM_UP_STAGES", ())
    qt.QSettings().setValue("Developer/DeveloperMode", "true")
    first = user.open_module("SemiAutoSeg")
    look("offer")
    with user.choosing(tmp_path / "wheels"):
        user.press(first.frame.install_offline)
    slicer.util.selectModule("RadiomicsRind")
    second = user.window("RadiomicsRind")
    user.wait_until(lambda: slicer.util.findChild(second.frame.engine_job_holder, "progress").visible, 20)
    assert not second.frame.install.enabled
    user.settle()
    assert second.frame.content.enabled and qt.QSettings().value("Developer/DeveloperMode") == "false"


def test_a_scene_of_the_first_release_opens_whole(look):
    texture = user.open_module("RecurrenceTexture")
    slicer.util.loadScene(str(ROOT / "Testing" / "stored" / "version_1" / "scene.mrb"))
    user.settle()
    look("stored")
    assert "21.1 × 17.0 mm" in texture.ui.summary.text and not texture.ui.out_of_date.visible


@pytest.mark.parametrize("name", MODULES)
def test_no_panel_is_wider_than_a_small_screen_allows_or_offers_to_close_the_scene(name):
    panel = user.open_module(name).parent
    sections = slicer.util.findChildren(panel, className="ctkCollapsibleButton")
    folded = [section.collapsed for section in sections]
    for section in sections:
        section.collapsed = False
    user.settle()
    assert panel.minimumSizeHint.width() <= 460 and not slicer.util.findChildren(panel, text="Reload*")
    for section, was_folded in zip(sections, folded, strict=True):
        section.collapsed = was_folded
