"""The work of one row, as a worker does it. A worker reads files and returns bytes: only the run writes its folder."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lungtexture import __version__, columns, io
from lungtexture.analysis import CaseResult, Settings, analyze
from lungtexture.cohort.cases.loading import Inputs, load
from lungtexture.cohort.cases.row import Case, LesionSource
from lungtexture.cohort.store import fingerprints as sources
from lungtexture.cohort.store import records
from lungtexture.cohort.store.fingerprints import Source
from lungtexture.cohort.store.segmentations import sealed
from lungtexture.errors import InputError
from lungtexture.image import RecistLine
from lungtexture.report.cohort_thumbnails import thumbnail

EXTRA = "extra."
"""In a record, what stands in front of the names that an `Extra` gives."""


@dataclass(frozen=True)
class Extra:
    """More work for each row, done in the worker as `function(inputs, result, parameters)`.

    It returns a dictionary of arrays and of anything that JSON holds. Rows are redone when the function's name or the
    parameters change, but not when its code does.
    """

    function: Callable[[Inputs, CaseResult, Any], Mapping[str, Any]]
    parameters: Any = None
    """Anything that JSON holds."""

    @cached_property
    def identity(self) -> str:
        try:
            return json.dumps([self.function.__module__, self.function.__qualname__, self.parameters], sort_keys=True)
        except (AttributeError, TypeError) as error:
            raise InputError(f"An Extra needs a named function, and parameters that JSON holds: {error}.") from None


@dataclass(frozen=True)
class Outcome:
    record: records.Record
    segmentation: bytes | None = None
    dicom: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def failure(cls, reason: str) -> Outcome:
        return cls({"failure": reason})


@dataclass(frozen=True)
class Job:
    case: Case
    neighbours: tuple[LesionSource, ...]
    settings: Settings
    extra: Extra | None = None
    dicom: bool = False

    @property
    def recipe(self) -> str:
        """A fingerprint of all that decides the result, apart from the files. It holds no path, so data may move."""
        case = self.case
        outlines = [
            [bool(outline.mask), outline.names, outline.corrected, _ends(outline)]
            for outline in (case.outline, *self.neighbours)
        ]
        parts: list[object] = [__version__, self.settings.id, self.extra and self.extra.identity]
        parts += [case.series, case.months, case.lung_names, case.problem or case.outline.problem, outlines]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    @property
    def sources(self) -> list[Source]:
        outlines = (self.case.outline, *self.neighbours)
        files = [self.case.lung, *(path for outline in outlines for path in (outline.mask, outline.line_file))]
        scan = [Source(self.case.ct, is_ct=True)] if self.case.ct else []
        return scan + [Source(path) for path in files if path]

    def __call__(self) -> Outcome:
        try:
            return self._run()
        except Exception as error:
            return Outcome.failure(explain(error, [source.path for source in self.sources]))

    def _run(self) -> Outcome:
        """The fingerprints come first, so that a file that changes meanwhile counts as changed."""
        case = self.case
        files = self.sources
        fingerprints = {"recipe": self.recipe, "stamp": sources.stamp(files), "digest": sources.digest(files)}
        inputs = load(case, self.neighbours, self.settings)
        result = analyze(
            inputs.ct,
            [inputs.target],
            self.settings,
            case=case.name,
            months=case.months,
            lung=inputs.lung,
            others=inputs.others,
            threads=1,
        )
        extras = self.extra.function(inputs, result, self.extra.parameters) if self.extra else {}
        if extras:
            records.pack(extras)  # What can't be stored fails here, at the cost of its own row.
        segmentation = sealed(io.segmentation_bytes(result.segments(), colours=result.colours()))
        dicom, notes = _dicom_objects(result) if self.dicom else ({}, ())
        record = {
            **fingerprints,
            **_table_part(result, case.outline, (*inputs.warnings, *notes)),
            "dicom": self.dicom,
            "thumbnail": thumbnail(result),
            **{EXTRA + name: value for name, value in extras.items()},
        }
        return Outcome(record, segmentation, dicom)


def explain(error: Exception, paths: Iterable[Path]) -> str:
    """Why a row failed. Libraries quote paths, whose folders may be named after the patient."""
    if isinstance(error, InputError):
        return str(error)
    message = str(error)
    for path in paths:
        folder = str(path if os.path.isdir(path) else path.parent)  # noqa: PTH112 (Path.is_dir may raise)
        for spelling in (folder, repr(folder)[1:-1]):
            message = message.replace(spelling, "…")
    return f"An unexpected {type(error).__name__} occurred: {' '.join(message.split()):.300}"


def _ends(outline: LesionSource) -> list[list[float]] | None:
    return outline.line.points.tolist() if isinstance(outline.line, RecistLine) else None


def _table_part(result: CaseResult, outline: LesionSource, warnings: tuple[str, ...]) -> records.Record:
    """The rows, with their features as one array: a cohort's would not fit in memory as Python floats."""
    rows = result.rows()
    reserved = set(columns.RESERVED)
    names = list(dict.fromkeys(name for row in rows for name in row if name not in reserved))
    facts = [{name: row.get(name) for name in columns.RESERVED} for row in rows]
    for row in facts:
        row["warnings"] = columns.LIST_SEPARATOR.join(filter(None, (row["warnings"], *warnings)))
        row["outline"] = "corrected" if outline.corrected else row["outline"]
    values = np.array([[row.get(name, np.nan) for name in names] for row in rows], float)
    return {"rows": facts, "names": names, "values": values}


def _dicom_objects(result: CaseResult) -> tuple[dict[str, bytes], tuple[str, ...]]:
    """A scan that can't be referred to gets a warning, and keeps its numbers."""
    if not result.ct.info.series_uid:
        return {}, ()
    objects, notes = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for kind, write in (("SEG", io.write_dicom_seg), ("RTSTRUCT", io.write_rtstruct)):
            try:
                write(result.segments(), result.ct, path := Path(scratch, f"{kind}.dcm"))
                objects[kind] = path.read_bytes()
            except InputError as error:
                notes.append(f"No {kind} was written. {error}")
    return objects, tuple(notes)
