import runpy
import shutil
import sys
from pathlib import Path

import pytest
import slicer

from lungtexture import __version__
from lungtexture.bridge import engine, installer
from Testing.host.wheels import ask_for, build_wheel


@pytest.fixture
def headless(monkeypatch):
    """Run the script as `--python-script` does, and return the status with which it ended Slicer."""

    def run(*arguments):
        script, statuses = Path(engine.__file__).with_name("headless.py"), []
        monkeypatch.setattr(slicer.util, "exit", statuses.append)
        monkeypatch.setattr(sys, "argv", [str(script), *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        runpy.run_path(str(script), run_name="__main__")
        (status,) = statuses
        return status

    return run


def test_commands_pass_on_their_output_and_status(headless, installed, capfd, tmp_path, monkeypatch):
    assert headless("--version") == 0
    assert capfd.readouterr().out.strip() == __version__
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("case,ct,mask\nA,absent.nrrd,absent.nrrd\n")
    assert headless("batch", "cases.csv", "-o", "results", "--jobs", "1") == 1
    assert "failed" in (tmp_path / "results" / "features.csv").read_text()
    assert headless("no-such-command") == 2


def test_the_output_goes_through_slicers_python_with_its_letters(headless, installed, capsys):
    assert headless("Müller-肺") == 2
    assert "Müller-肺" in capsys.readouterr().err


def test_only_the_install_command_installs(headless, capfd, tmp_path, monkeypatch):
    ask_for(monkeypatch, tmp_path, ["needed"], [])
    build_wheel(tmp_path / "online", "needed")
    monkeypatch.setattr(engine, "WARM_UP_STAGES", ())
    assert headless("--version") == 2
    assert "the command 'install'" in capfd.readouterr().err
    assert headless("install", "--misspelt") == 2
    assert not installer.home().exists()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "online"))
    assert headless("download", "--wheels", tmp_path / "wheels") == 0
    assert not installer.is_installed()
    shutil.rmtree(tmp_path / "online")
    assert headless("install", "--wheels", tmp_path / "wheels") == 0
    assert installer.is_installed()


def test_slicer_exits_even_after_an_unforeseen_error(headless, capfd, monkeypatch):
    monkeypatch.setattr(installer, "PROJECT_FILE", Path("absent.toml"))
    assert headless("--version") == 1
    assert "FileNotFoundError" in capfd.readouterr().err
