"""A cases table in, one table of features out: in parallel, and resumably."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lungtexture.analysis import Settings, resolve_settings
from lungtexture.cohort.cases.row import Case
from lungtexture.cohort.cases.table import Cases, read_cases, relative_path
from lungtexture.cohort.steps import plan
from lungtexture.cohort.steps.job import EXTRA, Extra, Job
from lungtexture.cohort.store.folder import RunFolder
from lungtexture.cohort.store.records import notes_in
from lungtexture.cohort.workers import executors
from lungtexture.cohort.workers.processes import Lost
from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, json_text
from lungtexture.io.results_folder import FEATURES, REPORT, SETTINGS, ResultsFolder
from lungtexture.notes import Note, ranked
from lungtexture.progress import Progress, silent

if TYPE_CHECKING:
    import pandas as pd

MINUTES_PER_CASE = 60.0
_MEASURING_SHARE = 0.98


@dataclass(frozen=True)
class BatchResult:
    table: pd.DataFrame
    """The content of `features.csv`."""
    failed: tuple[str, ...]
    """Each failed row's name and the cause."""
    folder: Path
    cases: Cases
    settings: Settings
    done: int
    """How many rows of the cases table were measured this time."""
    reused: int
    notes: tuple[Note, ...]
    doubtful: int
    """How many rows have a warning on their scan or outline that is worth a look."""

    def extras(self) -> Iterator[tuple[Case, dict[str, Any]]]:
        """What the `Extra` gave for each row that did not fail, read from the folder one at a time."""
        for case in self.cases:
            record = RunFolder(self.folder).require_record(case.key, EXTRA)
            if "failure" not in record:
                yield case, {name[len(EXTRA) :]: value for name, value in record.items() if name.startswith(EXTRA)}


def batch(
    cases: Cases | PathLike,
    folder: PathLike,
    *,
    settings: Settings | Mapping[str, Any] | PathLike | None = None,
    preset: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    use_lines: bool = False,
    dicom: bool = False,
    extra: Extra | None = None,
    minutes_per_case: float = MINUTES_PER_CASE,
    progress: Progress = silent,
) -> BatchResult:
    """Analyse each row of a cases table, and write `features.csv`, `report.html` and segmentations to `folder`.

    The work runs in `jobs` processes, by default one for each core, or on the Dask scheduler at the given address.
    A row that fails says why in `status`. Rows whose files and settings are as in the folder's last run are reused.
    `dicom` also writes a SEG and an RTSTRUCT for each lesion on a DICOM scan. Raise from `progress` to stop.
    """
    executors.require_sane(jobs, scheduler, minutes_per_case)
    settings = resolve_settings(preset, settings)
    if not isinstance(cases, Cases):
        cases = read_cases(cases, use_lines=use_lines)
    elif use_lines and not cases.use_lines:
        raise InputError("These cases were read with their masks. Give `use_lines` to `read_cases`.")
    results, run = ResultsFolder(folder, "batch", (FEATURES, SETTINGS, REPORT)), RunFolder(folder)
    with run.locked():
        work = plan.jobs(cases, run, settings, extra, dicom)
        run.begin(_manifest(run, cases, work))
        pending = []
        for job in work:
            progress(0.0, "Looking for earlier results")
            pending += [] if plan.is_current(job, run) else [job]
        tasks = executors.completed(
            pending, jobs=jobs, scheduler=scheduler, minutes=minutes_per_case, scratch=run.records
        )
        with closing(tasks):
            _store_all(tasks, pending, run, len(work), progress)
        progress(_MEASURING_SHARE, "Writing the table and the report")
        result = _write_results(results, run, cases, settings, len(pending))
    progress(1.0, "Done")
    return result


def _manifest(run: RunFolder, cases: Cases, work: Sequence[Job]) -> dict[str, Any]:
    entries = [
        {name: getattr(job.case, name) for name in ("key", "name", "lesion", "reader", "patient", "series")}
        | {"ct": job.case.ct and relative_path(job.case.ct, run.path), "recipe": job.recipe}
        for job in work
    ]
    return {
        "cases": None if work[0].extra or cases.left_out else relative_path(cases.path, run.path),
        "use_lines": cases.use_lines,
        "dicom": work[0].dicom,
        "settings": work[0].settings.model_dump(mode="json"),
        "entries": entries,
    }


def _store_all(
    tasks: Iterator[tuple[int, Any] | None], pending: Sequence[Job], run: RunFolder, total: int, progress: Progress
) -> None:
    """The share that is done counts only this run's work, so that the time left follows from it."""
    finished = failed = 0
    for item in tasks:
        if item:
            case, record = pending[item[0]].case, {"failure": item[1].reason} if isinstance(item[1], Lost) else item[1]
            correction = case.outline.mask.name if case.outline.mask and case.outline.corrected else None
            run.store(case.key, {**record, "correction": correction})
            finished, failed = finished + 1, failed + ("failure" in record)
        step = f"{total - len(pending) + finished} of {total} cases" + (f", {failed} failed" if failed else "")
        progress(_MEASURING_SHARE * finished / len(pending), step)


def _write_results(results: ResultsFolder, run: RunFolder, cases: Cases, settings: Settings, tried: int) -> BatchResult:
    from lungtexture.cohort.steps.collect import collect
    from lungtexture.io.tables import write_table
    from lungtexture.report.cohort import Tile, cohort_pages

    found, tiles, failed, layouts = [], [], [], dict[tuple[str, ...], tuple[str, ...]]()
    for case in cases:
        found.append(record := run.require_record(case.key, "values"))
        if "failure" in record:
            failed.append((case.label, record["failure"]))
        else:
            # Thousands of records would each hold the same thousand names.
            record["names"] = layouts.setdefault(tuple(record["names"]), tuple(record["names"]))
            picture = record["thumbnail"], record["segmentation"]
            tiles.append(Tile(case.label, record["rows"][0], *picture, *notes_in(record)))
    table, notes = collect(cases, found, settings.id)
    notes = [*cases.notes, *notes, *plan.unused_corrections(cases, run)]
    files = {SETTINGS: json_text(settings.model_dump(mode="json")), FEATURES: partial(write_table, table)}
    covers = (f"{settings.id} {case.key}" for case, record in zip(cases, found, strict=True) if "failure" not in record)
    notes += results.write({**files, **cohort_pages(table, tiles, failed, notes)}, covers)
    return BatchResult(
        table=table.reset_index(drop=True),
        failed=tuple(map(": ".join, failed)),
        folder=run.path,
        cases=cases,
        settings=settings,
        done=tried - len(failed),
        reused=len(cases) - tried,
        notes=ranked(notes),
        doubtful=sum(bool(tile.doubts) for tile in tiles),
    )
