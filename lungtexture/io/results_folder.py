"""The folder that a command writes its results to. A rerun loses nothing, and never leaves a mixture of two runs.

The folder's ledger says what kind of work owns it, what the results cover, and each file's digest. A file whose digest
is no longer the recorded one has been edited, and is its user's. Results are made in a hidden stage and moved into
place by a journal, from which the next command undoes the moves of one that failed or was killed.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from lungtexture.columns import RUN_FILE
from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, write_json
from lungtexture.notes import Note, Severity

REPORT, FEATURES, SETTINGS, METRICS = "report.html", "features.csv", "settings.json", "metrics.json"
LEDGER, EARLIER = ".lungtexture.json", "earlier"
Content = str | bytes | Callable[[Path], object]
"""A file's text, its bytes, or a function that writes it to a given path."""
_SEAL = b"# Written by a LungTexture batch run, and not edited while this holds: sha256 "


class _Ledger(NamedTuple):
    kind: str
    files: Mapping[str, str | None] = {}
    covers: tuple[str, ...] = ("unknown",)
    version: int = 1


class ResultsFolder:
    """Make it before the work, since it refuses a folder that can't take the results.

    `kind` names the work, such as "training". Files under `names` that it did not write are refused as other work.
    Results that share their folder with others, as a single table does, each have a `ledger` of their own.
    """

    def __init__(self, path: PathLike, kind: str, names: Iterable[str] = (), *, ledger: str = LEDGER) -> None:
        self.path, self.kind, self._names, self._ledger = Path(path), kind, tuple(names), ledger
        self._stage = self.path / f"{ledger}.partial"
        self._journal = self._stage / "moves.json"
        nearest = next(path for path in (self.path, *self.path.resolve().parents) if os.access(path, os.F_OK))
        if not nearest.is_dir():
            raise InputError(f"'{nearest.name}' is a file, so results can't be written there. Give a folder.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"Results can't be written to '{self.path.name}'. Choose a folder that you can write to.")
        self.covered()

    def covered(self) -> set[str]:
        """What the results that are in the folder cover."""
        if not self._stage.exists():
            return set(self._earlier_run().covers)
        with self._alone() as old:
            return set(old.covers)

    def cover(self, facts: Iterable[str]) -> None:
        """Add to what the folder's results are known to cover."""
        with self._alone() as old:
            write_json(self.path / self._ledger, old._replace(covers=(*old.covers, *facts))._asdict())

    def write(
        self, files: Mapping[str, Content], covers: Iterable[str] | None = None, along: Mapping[str, Path] = {}
    ) -> list[Note]:
        """Put all of `files` in the place of the earlier results, or none, and say what was kept of those.

        They move to `earlier/N` unless the new results cover all that they did. By default that takes the same content,
        pages aside. Folders in `along` go with them, under its names. An edited file is renamed to `NAME-edited-N`.
        """
        new, gone = self._stage / "new", self._stage / "old"
        with self._alone() as old:
            gone.mkdir(parents=True)
            digests = {name: _put(content, new / name) for name, content in files.items()}
            covers = (digests[name] for name in files if not name.endswith(".html")) if covers is None else covers
            ledger = _Ledger(self.kind, digests, tuple(sorted(set(covers))))
            _put(json.dumps(ledger._asdict()), new / self._ledger)
            moves, notes = self._clearance(old, files, gone)
            has_results = any(path.stat().st_size for path, kept in moves if gone in kept.parents)
            others = {**along, self._ledger: self.path / self._ledger}
            moves += [(path, gone / name) for name, path in others.items() if path.exists()]
            if has_results and not set(old.covers) <= set(ledger.covers):
                moves.append((gone, home := _free(self.path / EARLIER)))
                text = f"The folder held other results, which are kept in {EARLIER}/{home.name}."
                notes.append(Note("earlier-results-kept", text, Severity.INFO))
            self._move_all(moves + [(new / name, self.path / name) for name in (self._ledger, *files)])
        return notes

    def _clearance(self, old: _Ledger, names: Iterable[str], gone: Path) -> tuple[list[tuple[Path, Path]], list[Note]]:
        """Where each file that is in the way goes: to `gone`, or aside if it is its user's."""
        moves, notes = [], []
        for name in dict.fromkeys([*old.files, *names]):
            path, kept, recorded = self.path / name, gone / name, old.files.get(name, "not ours")
            if not path.is_file():
                continue
            if recorded and is_edited(path, recorded):
                stem, dot, ending = path.name.partition(".")
                kept = _free(path.parent, f"{stem}-edited-", dot + ending)
                notes.append(Note("edit-kept", f"The {name} here may hold your work, and is kept as {kept.name}."))
            moves.append((path, kept))
        return moves, notes

    @contextmanager
    def _alone(self) -> Iterator[_Ledger]:
        """Wait for any other writer, and give the earlier run whole."""
        lock = self.path / f"{self._ledger}.lock"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(lock):
                try:
                    self._undo()
                    yield self._earlier_run()
                finally:
                    self._undo()
                    with suppress(OSError):
                        lock.unlink()
        except OSError as error:
            raise InputError(
                f"The results could not be written: {error.strerror or error}. Earlier ones are as they were. "
                "Choose a folder that you can write to and that has free space."
            ) from error

    def _move_all(self, moves: list[tuple[Path, Path]]) -> None:
        self._journal.write_text(json.dumps([[os.path.relpath(path, self.path) for path in move] for move in moves]))
        for source, target in moves:
            _move(source, target)
        self._journal.unlink()

    def _undo(self) -> None:
        """Take back the moves of a journal that is still there. This too may be stopped and begun again."""
        with suppress(ValueError, TypeError, RecursionError):  # A journal that is not whole has moved nothing.
            moves = json.loads(self._journal.read_bytes()) if self._journal.exists() else []
            for move in filter(self._are_inside, reversed(moves)):
                source, target = (self.path / name for name in move)
                if target.exists() and not source.exists():
                    _move(target, source)
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._stage, ignore_errors=True)

    def _earlier_run(self) -> _Ledger:
        try:
            stored = json.loads((self.path / self._ledger).read_bytes())
            files, covers = dict(stored.get("files", {})), tuple(stored.get("covers", ()))
            old = _Ledger(stored["kind"], files, covers, int(stored["version"]))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            old = (self._ledger == LEDGER and _without_ledger(self.path)) or _Ledger(self.kind)
        if old.version > 1:
            raise InputError("A later LungTexture wrote these results. Update LungTexture, or choose another folder.")
        if old.kind != self.kind:
            raise InputError(f"The folder holds results of other work ({old.kind}). Choose another folder.")
        for name in self._names:
            if name not in old.files and (self.path / name).exists():
                raise InputError(f"The folder holds a {name} of other work, which would be replaced. Choose another.")
        files = {name: digest for name, digest in old.files.items() if self._are_inside([name])}
        for name in files:
            _require_closed(self.path / name)
        return old._replace(files=files)

    def _are_inside(self, names: Iterable[str]) -> bool:
        """A ledger or a journal may come from anywhere, and must not have files outside its folder moved."""
        return all((self.path / name).parent.resolve().is_relative_to(self.path.resolve()) for name in names)


def single_file(path: Path, kind: str = "a single step", names: Iterable[str] = ()) -> ResultsFolder:
    """The place of a result that shares its folder with other files."""
    return ResultsFolder(path.parent, kind, names, ledger=f".{path.name}{LEDGER}")


def is_edited(path: Path, recorded: str | None = None) -> bool:
    """Whether a file's digest differs from the one that a ledger recorded, or else from the one that `sealed` did.

    An empty file, as a power cut leaves one, is nobody's work.
    """
    with path.open("rb") as file:
        if recorded is None:
            file.readline()
            recorded = file.readline().removeprefix(_SEAL).strip().decode(errors="replace")
        return hashlib.file_digest(file, "sha256").hexdigest() != recorded and file.tell() > 0


def sealed(nrrd: bytes) -> bytes:
    """An NRRD file that records its own digest, for files that arrive one by one in a run that may be killed."""
    magic, _, rest = nrrd.partition(b"\n")
    return b"\n".join((magic, _SEAL + hashlib.sha256(rest).hexdigest().encode(), rest))


def _without_ledger(folder: Path) -> _Ledger | None:
    """Release 0.1.0 kept no ledger. Its folders are known by a file that only one kind of work wrote."""
    fingerprint = folder / ".segmentation.sha256"
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if (folder / RUN_FILE).exists():
            pages = [f"report/{page.name}" for page in folder.glob("report/page-*.html")]
            return _Ledger(kind="batch", files=dict.fromkeys([REPORT, FEATURES, SETTINGS, *pages]))
        if fingerprint.exists():
            files = dict.fromkeys([REPORT, FEATURES, SETTINGS, "scores.json", fingerprint.name])
            return _Ledger(kind="analysis", files=files | {"segmentation.seg.nrrd": fingerprint.read_text()})
        metrics = json.loads((folder / METRICS).read_bytes())
        if "study" in metrics:
            return _Ledger(kind=f"study {metrics['study']}", files=dict.fromkeys([REPORT, METRICS, *metrics["tables"]]))
        if (folder / "model.json").exists():
            names = [REPORT, METRICS, "model.json", "scores.csv", "extraction.json"]
            return _Ledger(kind="training", files=dict.fromkeys(names))
    return None


def _require_closed(path: Path) -> None:
    """Windows won't rename a file that Excel has open, even to its own name."""
    try:
        with suppress(FileNotFoundError):
            path.replace(path)
    except OSError:
        raise InputError(f"'{path.name}' is open in another program, or protected. Close it, and try again.") from None


def _put(content: Content, path: Path) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _free(folder: Path, before: str = "", after: str = "") -> Path:
    return next(path for number in count(1) if not (path := folder / f"{before}{number}{after}").exists())


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
