import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from lungtexture.bridge import engine, installer
from lungtexture.bridge.steps import wait
from lungtexture.errors import InputError
from Testing.host.wheels import ask_for, build_wheel

PRIVATE_TYPER = "import os; raise SystemExit(f\"the private typer, plug-ins {os.environ.get('ITK_AUTOLOAD_PATH')}\")"


def installed_names():
    return sorted(path.stem for path in installer.packages_folder().glob("*.py"))


def test_the_requirements_are_those_of_the_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert installer.requirements() == (project["dependencies"], project["optional-dependencies"]["survival"])


def test_wheels_go_into_a_private_folder_that_wins_over_slicers_packages(tmp_path, monkeypatch):
    ask_for(monkeypatch, tmp_path, ["typer"], ["optional"])
    build_wheel(tmp_path / "wheels", "typer", PRIVATE_TYPER, requires=["indirect"])
    for name in ("indirect", "optional", "unasked"):
        build_wheel(tmp_path / "wheels", name)
    interrupted = installer.home() / "partial-earlier" / "packages"
    interrupted.mkdir(parents=True)
    assert not installer.is_installed()

    wait(installer.install(tmp_path / "wheels"))

    assert installed_names() == ["indirect", "optional", "typer"]
    assert list(installer.home().iterdir()) == [installer.packages_folder()]
    command = [sys.executable, engine.LAUNCH_SCRIPT, installer.packages_folder(), "run"]
    monkeypatch.setenv("ITK_AUTOLOAD_PATH", "ITKFactories")
    assert "the private typer, plug-ins None" in subprocess.run(command, capture_output=True, text=True).stderr
    ask_for(monkeypatch, tmp_path, ["typer>=2"], ["optional"])
    assert not installer.is_installed()


def test_from_an_index_the_extra_is_left_out_where_it_has_no_wheel(tmp_path, monkeypatch):
    ask_for(monkeypatch, tmp_path, ["needed"], ["optional"])
    build_wheel(tmp_path / "index" / "needed", "needed")
    (tmp_path / "index" / "optional").mkdir()
    (tmp_path / "index" / "optional" / "optional-1.0.tar.gz").write_text("This would need a compiler.")
    for project in (tmp_path / "index").iterdir():
        (project / "index.html").write_text("".join(f'<a href="{file.name}">file</a>' for file in project.iterdir()))
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index").as_uri())

    wait(installer.install())

    assert installed_names() == ["needed"]


def test_a_failed_or_cancelled_install_leaves_nothing(tmp_path, monkeypatch):
    ask_for(monkeypatch, tmp_path, ["absent"], [])
    with pytest.raises(InputError, match=r"holds no \.whl files"):
        wait(installer.install(tmp_path))
    build_wheel(tmp_path, "other")
    with pytest.raises(InputError, match="No matching distribution found for absent"):
        wait(installer.install(tmp_path))
    cancelled = installer.install(tmp_path)
    next(cancelled)
    cancelled.close()
    assert not list(installer.home().iterdir())


def test_an_install_waits_for_a_virus_scanner_but_not_for_ever(tmp_path, monkeypatch):
    def locked(path, target):
        raise PermissionError

    monkeypatch.setenv("LUNGTEXTURE_HOME", str(tmp_path))
    (tmp_path / "new").mkdir()
    patient = installer._move_into_place(tmp_path / "new")
    with monkeypatch.context() as scanning:
        scanning.setattr(Path, "rename", locked)
        assert "Waiting" in next(patient)[1]
        scanning.setattr(installer, "_MOST_LOCKED_SECONDS", 0)
        with pytest.raises(InputError, match="keeps the new packages open"):
            wait(installer._move_into_place(tmp_path / "new"))
    wait(patient)
    assert installer.is_installed()


def test_a_home_that_cannot_be_made_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LUNGTEXTURE_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(InputError, match="LUNGTEXTURE_HOME"):
        wait(installer.install())
