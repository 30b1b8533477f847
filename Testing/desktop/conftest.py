import os
import subprocess
import sys
import tarfile
from pathlib import Path

import ctk
import pytest
import qt
import slicer
from DICOMLib import DICOMUtils

from Testing.desktop import user
from Testing.desktop.__main__ import HOME, ROOT, slicer_command

NOT_OURS = (
    "Unable to find subject hierarchy item for segmentation node",  # On closing any scene with two segmentations.
    "XCB error",  # On a screen without a window manager.
    "DICOM plugin",  # On the irregular series that tests load.
    "Irregular volume geometry",
    "Geometric issues were found",
    "Non uniform sampling",
    "ctkSliderWidget::setSingleStep",
)
"""Words of the warnings that Slicer gives without our doing."""


@pytest.fixture(autouse=True)
def application(tmp_path, monkeypatch, look):
    """An empty scene and DICOM database on a small screen. Any Python error, or Qt or VTK warning, fails the test."""
    slicer.app.setAttribute(qt.Qt.AA_DontUseNativeDialogs, True)
    user.use_screen(user.SMALL_SCREEN)
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    monkeypatch.chdir(tmp_path)
    log, errors = slicer.app.errorLogModel(), []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: errors.append(error))
    warned = []

    def note(level):
        if level >= ctk.ctkErrorLogLevel.Warning:
            warned.append(log.logEntryDescription(log.logEntryCount() - 1))

    def refuse_dialog():
        """One that nobody answers would stop the tests for good."""
        dialog = slicer.app.activeModalWidget()
        if dialog and dialog.inherits("QMessageBox") and not user.expected_dialogs:
            errors.append(AssertionError(f"An unexpected dialog: {dialog.text}"))
            dialog.reject()

    watchdog = qt.QTimer()
    watchdog.connect("timeout()", refuse_dialog)
    watchdog.start(1000)
    log.connect("entryAdded(ctkErrorLogLevel::LogLevel)", note)
    with DICOMUtils.TemporaryDICOMDatabase(str(tmp_path / "database")):
        yield
        look("end")
        user.settle()
        slicer.mrmlScene.Clear()
        user.settle()
    watchdog.stop()
    log.disconnect("entryAdded(ctkErrorLogLevel::LogLevel)", note)
    if errors:
        raise errors[0]
    assert not [text for text in warned if not any(each in text for each in NOT_OURS)]


@pytest.fixture
def look(request):
    """A function that saves the screen, if the environment variable PICTURES names a folder for that."""

    def save(name, widget=None):
        if folder := os.environ.get("PICTURES"):
            user.screenshot(Path(folder, f"{request.node.name[5:25]}-{name}.png"), widget)

    return save


@pytest.fixture
def opened(monkeypatch):
    """The files that were handed to the browser."""
    paths = []
    monkeypatch.setattr("lungtexture.bridge.panels.parts.open_file", lambda path: paths.append(Path(path)))
    return paths


@pytest.fixture
def lung1(tmp_path):
    archive = ROOT.parent / "shared" / "data" / "dicom" / "LUNG1-001.tar.xz"
    if not archive.exists():
        pytest.skip("needs the reference data in ../shared")
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "LUNG1-001", filter="data")
    return tmp_path / "LUNG1-001"


@pytest.fixture
def headless():
    """A function that runs a command in another Slicer, without a window."""

    def run(*words):
        script = ROOT / "lungtexture" / "bridge" / "headless.py"
        command = slicer_command("--no-main-window", "--python-script", script, "--", *words)
        environment = {**slicer.util.startupEnvironment(), "LUNGTEXTURE_HOME": str(HOME)}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    return run
