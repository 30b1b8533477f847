"""Fixtures for tests of the bridge and the modules. Each test process has one scene and one warm engine."""

import importlib
import os
import sys

import pytest


def need(module, reason):
    """Skip where a library can't be had, except in CI."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{reason} ({error})", allow_module_level=True)


@pytest.fixture
def installed(tmp_path_factory, monkeypatch):
    """An empty folder of packages counts as installed, so the worker finds those of the test environment."""
    from lungtexture.bridge import installer

    monkeypatch.setenv("LUNGTEXTURE_HOME", str(tmp_path_factory.getbasetemp() / "home"))
    installer.packages_folder().mkdir(parents=True, exist_ok=True)


@pytest.fixture
def scene(tmp_path_factory, monkeypatch):
    """An empty scene. An exception in a slot or an observer, which Slicer would only print, fails the test."""
    import slicer

    from Testing.host.scene import start_scene

    start_scene(tmp_path_factory.getbasetemp())
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: errors.append(error))
    yield slicer.mrmlScene
    slicer.mrmlScene.Clear()
    if errors:
        raise errors[0]


@pytest.fixture
def app(scene, installed, tmp_path_factory, monkeypatch):
    """The application, with no module selected yet."""
    from lungtexture.bridge.engine import Engine
    from Testing.host.application import start_application
    from Testing.host.scene import start_scene
    from Testing.host.views import add_views

    logic = start_scene(tmp_path_factory.getbasetemp())
    add_views(logic)
    application = start_application(logic)
    yield application
    with monkeypatch.context() as keeping_warm:
        keeping_warm.setattr(Engine, "stop", lambda engine: None)
        application.close_windows()
    application.user.__init__()
