"""A run's folder. One process at a time writes it, each file whole or not at all, and a row's record last."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from lungtexture.cohort.cases.row import Case
from lungtexture.cohort.store import records
from lungtexture.cohort.store.segmentations import Segmentations
from lungtexture.columns import RUN_FILE
from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, replacing, write_json

if TYPE_CHECKING:
    from lungtexture.cohort.job import Outcome

FORMAT_VERSION = 1
TABLE, SETTINGS, REPORT = "features.csv", "settings.json", "report.html"


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).resolve()
        self.records = self.path / "records"

    @cached_property
    def segmentations(self) -> Segmentations:
        return Segmentations(self.path / "segmentations")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system holds the lock, so it ends with its process, however that ends."""
        lock = FileLock(self.records / "run.lock", timeout=0)
        try:
            self.records.mkdir(parents=True, exist_ok=True)
            with lock:
                yield
        except Timeout:
            raise InputError("Another run is using this folder. Wait for it to end, or choose another.") from None
        except OSError as error:
            raise InputError(
                f"The run can't be written: {error.strerror or error}. Choose a folder that you can write to."
            ) from error

    def require_ours(self) -> None:
        """Refuse a folder in which a run would replace something else."""
        if (self.path / RUN_FILE).exists():
            self.manifest()
            return
        for name in (TABLE, SETTINGS, REPORT):
            if (self.path / name).exists():
                raise InputError(f"The results folder has a '{name}' that no batch run wrote. Choose another folder.")

    def manifest(self) -> dict[str, Any]:
        try:
            content = json.loads((self.path / RUN_FILE).read_bytes())
            is_newer = content["version"] > FORMAT_VERSION
        except (FileNotFoundError, NotADirectoryError):
            raise InputError("The folder holds no batch run. Choose the folder that the run wrote to.") from None
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(
                f"'{RUN_FILE}' is damaged. Remove it with {TABLE}, {SETTINGS} and {REPORT}, and run the batch again."
            ) from None
        if is_newer:
            raise InputError("A later LungTexture wrote this run. Update LungTexture, or choose another folder.")
        return content

    def begin(self, manifest: dict[str, Any]) -> None:
        """Note what is being run, and sweep up after a run that was killed."""
        for name in (".", "records", "segmentations", "dicom", "report"):
            for partial in (self.path / name).glob(".partial-*"):
                partial.unlink(missing_ok=True)
        write_json(self.path / RUN_FILE, {"version": FORMAT_VERSION, **manifest})

    def record(self, key: str, arrays: tuple[str, ...] = ()) -> records.Record | None:
        """A row's record, with the arrays whose names start with one of `arrays`."""
        return records.unpack(self.records / f"{key}.zip", arrays)

    def write_record(self, key: str, record: records.Record) -> None:
        with replacing(self.records / f"{key}.zip") as partial:
            partial.write_bytes(records.pack(record))

    def store(self, case: Case, outcome: Outcome) -> None:
        """The old record goes first: it must never vouch for a newer segmentation."""
        key = case.key
        (self.records / f"{key}.zip").unlink(missing_ok=True)
        name = outcome.segmentation and self.segmentations.store(key, outcome.segmentation)
        for kind, content in outcome.dicom.items():
            paths = (self.path / "dicom" / f"{key}.{number}.{kind}.dcm" for number in count(1))
            with replacing(next(path for path in paths if not path.exists())) as partial:
                partial.write_bytes(content)
        correction = case.outline.mask.name if case.outline.mask and case.outline.corrected else None
        self.write_record(key, {**outcome.record, "segmentation": name, "correction": correction})
