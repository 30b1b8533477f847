"""The folder that a command writes its results to. A rerun loses nothing, and never leaves a mixture of two runs.

The folder's ledger says what kind of work owns it, what the results cover, and each file's digest. A file whose digest
is no longer the recorded one has been edited, and is its user's.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from lungtexture.columns import RUN_FILE
from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike
from lungtexture.notes import Note, Severity

REPORT, FEATURES, SETTINGS, METRICS = "report.html", "features.csv", "settings.json", "metrics.json"
LEDGER, EARLIER = ".lungtexture.json", "earlier"
Content = str | bytes | Callable[[Path], object]
"""A file's text, its bytes, or a function that writes it to a given path."""
_SEAL = b"# Written by a LungTexture batch run, and not edited while this holds: sha256 "


class _Ledger(BaseModel):
    version: int = 1
    kind: str
    files: dict[str, str | None] = {}
    covers: set[str] = {"unknown"}


class ResultsFolder:
    """Make it before the work, since it refuses a folder that can't take the results.

    `kind` names the work, such as "training". Files under `names` that it did not write are refused as other work.
    Results that share their folder with others, as a single table does, each have a `ledger` of their own.
    """

    def __init__(self, path: PathLike, kind: str, names: Iterable[str] = (), *, ledger: str = LEDGER) -> None:
        self.path, self.kind, self._names, self._ledger = Path(path), kind, tuple(names), ledger
        self._earlier_run()

    def covered(self) -> set[str]:
        """What the results that are in the folder cover."""
        return self._earlier_run().covers

    def write(self, files: Mapping[str, Content], covers: Iterable[str] | None = None) -> list[Note]:
        """Put all of `files` in the place of the earlier results, or none, and say what was kept of those.

        They move to `earlier/N` unless the new results cover all that they did. By default that takes the same content,
        pages aside. An edited file is renamed to `NAME-edited-N`.
        """
        old = self._earlier_run()
        scratch = self.path / f".partial-{uuid.uuid4().hex[:8]}"
        try:
            digests = {name: _put(content, scratch / "new" / name) for name, content in files.items()}
            covers = (digests[name] for name in files if not name.endswith(".html")) if covers is None else covers
            new = _Ledger(kind=self.kind, files={**digests}, covers=set(covers))
            _put(new.model_dump_json(), scratch / "new" / self._ledger)
            moves, notes = self._clearance(old, new, scratch / "old")
            _move_all(moves + [(scratch / "new" / name, self.path / name) for name in (self._ledger, *files)])
        except OSError as error:
            raise InputError(
                f"The results could not be written: {error.strerror or error}. Earlier ones are as they were. "
                "Choose a folder that you can write to and that has free space."
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return notes

    def _clearance(self, old: _Ledger, new: _Ledger, discarded: Path) -> tuple[list[tuple[Path, Path]], list[Note]]:
        """Where each file that is in the way goes. The ledger is last, so that a killed run leaves none unaccounted."""
        present = [name for name in {**old.files, **new.files} if (self.path / name).is_file()]
        moves, notes, unedited = [], [], []
        for name in present:
            path, recorded = self.path / name, old.files.get(name, "not ours")
            if recorded and is_edited(path, recorded):
                stem, dot, ending = path.name.partition(".")
                moves.append((path, kept := _free(path.parent, f"{stem}-edited-", dot + ending)))
                notes.append(Note("edit-kept", f"The {name} here had been edited, and is kept as {kept.name}."))
            else:
                unedited.append(name)
        home = discarded
        if unedited and not old.covers <= new.covers:
            home = _free(self.path / EARLIER)
            text = f"The folder held other results, which are kept in {EARLIER}/{home.name}."
            notes.append(Note("earlier-results-kept", text, Severity.INFO))
        unedited += [self._ledger] if (self.path / self._ledger).exists() else []
        return moves + [(self.path / name, home / name) for name in unedited], notes

    def _earlier_run(self) -> _Ledger:
        nearest = next(path for path in (self.path, *self.path.resolve().parents) if os.access(path, os.F_OK))
        if not nearest.is_dir():
            raise InputError(f"'{nearest.name}' is a file, so results can't be written there. Give a folder.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"Results can't be written to '{self.path.name}'. Choose a folder that you can write to.")
        try:
            old = _Ledger.model_validate_json((self.path / self._ledger).read_bytes())
        except (OSError, ValueError):
            old = (self._ledger == LEDGER and _without_ledger(self.path)) or _Ledger(kind=self.kind)
        if old.version > 1:
            raise InputError("A later LungTexture wrote these results. Update LungTexture, or choose another folder.")
        if old.kind != self.kind:
            raise InputError(f"The folder holds results of other work ({old.kind}). Choose another folder.")
        for name in self._names:
            if name not in old.files and (self.path / name).exists():
                raise InputError(f"The folder holds a {name} of other work, which would be replaced. Choose another.")
        # A ledger may come from anywhere, and must not have files outside its folder moved.
        old.files = {name: digest for name, digest in old.files.items() if _is_inside(self.path, name)}
        for name in old.files:
            _require_closed(self.path / name)
        return old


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


def _is_inside(folder: Path, name: str) -> bool:
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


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


def _move_all(moves: Iterable[tuple[Path, Path]]) -> None:
    """If one move fails or is interrupted, those before it are undone."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
