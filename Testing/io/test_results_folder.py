import errno
import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from lungtexture.errors import InputError
from lungtexture.io.results_folder import LEDGER, ResultsFolder, is_edited, sealed

FIRST = {"model.json": "1", "scores.csv": "a\n1\n", "report.html": "one", "report/page-2.html": "two"}
SECOND = {"model.json": "2", "scores.csv": "a\n2\n", "report.html": "uno"}


def write(folder, files, covers=None, kind="training"):
    return [note.code for note in ResultsFolder(folder, kind, ["model.json"]).write(files, covers)]


def content(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def under(prefix, files):
    return {f"{prefix}/{name}": text for name, text in files.items()}


def test_other_results_are_kept_whole_and_the_same_ones_only_once(tmp_path):
    assert write(tmp_path, FIRST) == write(tmp_path, FIRST | {"report.html": "later"}) == write(tmp_path, FIRST) == []
    assert write(tmp_path, SECOND) == write(tmp_path, FIRST) == ["earlier-results-kept"]
    assert content(tmp_path) == FIRST | under("earlier/1", FIRST) | under("earlier/2", SECOND)


def test_results_that_cover_the_earlier_ones_replace_them(tmp_path):
    assert write(tmp_path, FIRST, ["a"]) == write(tmp_path, SECOND, ["a", "b"]) == []
    assert content(tmp_path) == SECOND
    assert write(tmp_path, SECOND, ["b"]) == ["earlier-results-kept"]


def test_every_edit_and_every_stranger_is_kept(tmp_path):
    for name in ("scores.csv", "scores.csv", "notes.txt"):
        (tmp_path / name).write_text(f"mine {len(content(tmp_path))}")
        write(tmp_path, SECOND)
    mine = {"scores-edited-1.csv": "mine 0", "scores-edited-2.csv": "mine 4", "notes.txt": "mine 5"}
    assert content(tmp_path) == SECOND | mine


def test_a_failure_at_any_step_leaves_the_earlier_run_as_it_was(tmp_path, monkeypatch):
    write(tmp_path, FIRST)
    (tmp_path / "scores.csv").write_text("mine")
    before, replace = content(tmp_path), os.replace
    for failing in count():
        calls = count()

        def fail_once(source, target, failing=failing, calls=calls):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left")
            replace(source, target)

        monkeypatch.setattr(os, "replace", fail_once)
        try:
            write(tmp_path, SECOND)
            break
        except InputError:
            assert content(tmp_path) == before
    assert failing > len(FIRST) + len(SECOND) and (tmp_path / "scores-edited-1.csv").read_text() == "mine"


@pytest.mark.parametrize("covers", [None, ["same"]])
def test_a_run_that_is_killed_at_any_step_is_undone_by_the_next(tmp_path, monkeypatch, covers):
    """A copy of the folder before each move is what a kill would leave."""
    write(run := tmp_path / "run", FIRST, covers)
    (run / "scores.csv").write_text("mine")
    before, replace, killed = content(run), os.replace, []

    def copy_first(source, target):
        killed.append(shutil.copytree(run, tmp_path / str(len(killed))))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_first)
        write(run, SECOND, covers)
    assert any(not (folder / "model.json").exists() for folder in killed)
    for folder in killed:
        if not (folder / "report/page-2.html").exists():
            (folder / "report").rmdir()
        ResultsFolder(folder, "training", ["model.json"])
        assert {name: text for name, text in content(folder).items() if not name.endswith(".lock")} == before
        write(folder, SECOND, covers)
        assert content(folder) == content(run)


def test_runs_that_write_at_once_each_stay_whole(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda number: write(tmp_path, dict.fromkeys(FIRST, str(number))), range(12)))
    runs = [{(home / name).read_text() for name in FIRST} for home in (tmp_path, *tmp_path.glob("earlier/*"))]
    assert sorted(map(int, map("|".join, runs))) == list(range(12))


def test_a_file_that_is_held_open_is_named_before_the_work(tmp_path, monkeypatch):
    write(tmp_path, FIRST)
    folder, replace = ResultsFolder(tmp_path, "training"), os.replace

    def as_on_windows(source, target):
        if tmp_path / "scores.csv" in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    for attempt in (lambda: ResultsFolder(tmp_path, "training"), lambda: folder.write(SECOND)):
        with pytest.raises(InputError, match=r"'scores\.csv' is open in another program"):
            attempt()
    assert content(tmp_path) == FIRST


def test_folders_of_other_work_are_refused(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("mine")
    write(tmp_path / "study", FIRST, kind="study x")
    (tmp_path / "later").mkdir()
    (tmp_path / "later" / LEDGER).write_text('{"version": 2, "kind": "training"}')
    for name, message in (
        (".", "model.json of other work"),
        ("model.json/below", "is a file"),
        ("study", r"other work \(study x\)"),
        ("later", "A later LungTexture"),
    ):
        with pytest.raises(InputError, match=message):
            write(tmp_path / name, SECOND)
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK and os.path.lexists(path))
    with pytest.raises(InputError, match="folder that you can write to"):
        write(tmp_path / "new", SECOND)


def test_a_ledger_moves_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "run", SECOND)
    (tmp_path / "mine").write_text("mine")
    ledger = tmp_path / "run" / LEDGER
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | {"files": {"../mine": None, "model.json": None}}))
    (tmp_path / f"run/{LEDGER}.partial").mkdir()
    (tmp_path / f"run/{LEDGER}.partial/moves.json").write_text('[["taken", "../mine"]]')
    write(tmp_path / "run", SECOND)
    assert (tmp_path / "mine").read_text() == "mine"


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("training", {"model.json": "0", "metrics.json": "{}", "scores.csv": "0"}),
        ("study x", {"metrics.json": json.dumps({"study": "x", "tables": ["t.csv"]}), "t.csv": "0"}),
        ("analysis", {".segmentation.sha256": hashlib.sha256(b"0").hexdigest(), "segmentation.seg.nrrd": "0"}),
    ],
)
def test_folders_of_the_first_release_are_known_and_kept(tmp_path, kind, files):
    files |= {"report.html": "old"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="other work"):
        ResultsFolder(tmp_path, "batch")
    ResultsFolder(tmp_path, kind, files).write({"report.html": "new"})
    assert content(tmp_path) == {"report.html": "new"} | under("earlier/1", files)


def test_a_sealed_file_shows_any_edit(tmp_path):
    path, written = tmp_path / "a.seg.nrrd", sealed(b"NRRD0004\ntype: uint8\n\n\x01")
    found = []
    for saved in (written, b"", written[:-1] + b"\x00", b"NRRD0004\ntype: uint8\n\n\x01", b"\xff"):
        path.write_bytes(saved)
        found.append(is_edited(path))
    assert found == [False, False, True, True, True]
