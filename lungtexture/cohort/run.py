"""A cases table in, one table of features out: in parallel, and resumably."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lungtexture.analysis import Settings, resolve_settings
from lungtexture.cohort import plan
from lungtexture.cohort.cases.row import Case
from lungtexture.cohort.cases.table import Cases, read_cases, relative_path
from lungtexture.cohort.collect import collect
from lungtexture.cohort.job import EXTRA, Extra, Job, Outcome
from lungtexture.cohort.store.folder import REPORT, SETTINGS, TABLE, RunFolder
from lungtexture.cohort.store.records import Record
from lungtexture.cohort.workers import executors
from lungtexture.cohort.workers.processes import Lost
from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, replacing, write_json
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
    notes: tuple[str, ...]

    def extras(self) -> Iterator[tuple[Case, dict[str, Any]]]:
        """What the `Extra` gave for each row that did not fail, read from the folder one at a time."""
        folder = RunFolder(self.folder)
        for case in self.cases:
            record = _record(folder, case, EXTRA)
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
    _require_sane(jobs, scheduler, minutes_per_case)
    resolved = resolve_settings(preset, settings)
    if not isinstance(cases, Cases):
        cases = read_cases(cases, use_lines=use_lines)
    elif use_lines and not cases.use_lines:
        raise InputError("These cases were read with their masks. Give `use_lines` to `read_cases`.")
    run = RunFolder(folder)
    run.require_ours()
    with run.locked():
        rows = [plan.corrected(case, run) for case in cases]
        everyone = [*rows, *(plan.corrected(case, run) for case in cases.left_out)]
        work = [Job(*row, resolved, extra, dicom) for row in zip(rows, plan.neighbours(rows, everyone), strict=True)]
        run.begin(_manifest(run, cases, work, resumable=extra is None and not cases.left_out))
        pending = _pending(work, run, progress)
        tasks = executors.completed(
            pending, jobs=jobs, scheduler=scheduler, minutes=minutes_per_case, scratch=run.records
        )
        with closing(tasks):
            _store_all(tasks, pending, run, len(work), progress)
        progress(_MEASURING_SHARE, "Writing the table and the report")
        table, notes = _write_results(run, cases, resolved)
    progress(1.0, "Done")
    failures = table.loc[table["status"] != "ok", "status"]
    failed = tuple(f"{cases[place].label}: {status.removeprefix('failed: ')}" for place, status in failures.items())
    done, reused = len(pending) - len(failed), len(work) - len(pending)
    return BatchResult(table.reset_index(drop=True), failed, run.path, cases, resolved, done, reused, notes)


def _require_sane(jobs: int | None, scheduler: str | None, minutes: float) -> None:
    if jobs is not None and scheduler:
        raise InputError("A scheduler's own workers decide how many cases run at once. Give jobs or a scheduler.")
    if jobs is not None and not 1 <= jobs <= executors.MOST_JOBS:
        raise InputError(
            f"{jobs} jobs are asked for. Give 1 to {executors.MOST_JOBS}, or leave it out to use all cores."
        )
    if not 0 < minutes <= 10_000:
        raise InputError(f"The time for a case is {minutes} minutes. Give more than 0, and at most 10000.")


def _manifest(run: RunFolder, cases: Cases, work: Sequence[Job], *, resumable: bool) -> dict[str, Any]:
    entries = [
        {
            **{name: getattr(job.case, name) for name in ("key", "name", "lesion", "reader", "patient", "series")},
            "ct": job.case.ct and relative_path(job.case.ct, run.path),
            "recipe": job.recipe,
        }
        for job in work
    ]
    return {
        "cases": relative_path(cases.path, run.path) if resumable else None,
        "use_lines": cases.use_lines,
        "dicom": work[0].dicom,
        "settings": work[0].settings.model_dump(mode="json"),
        "entries": entries,
    }


def _pending(work: Sequence[Job], run: RunFolder, progress: Progress) -> list[Job]:
    pending = []
    for job in work:
        progress(0.0, "Looking for earlier results")
        if not plan.is_current(job, run):
            pending.append(job)
    return pending


def _store_all(
    tasks: Iterator[tuple[int, Any] | None], pending: Sequence[Job], run: RunFolder, total: int, progress: Progress
) -> None:
    """The share that is done counts only this run's work, so that the time left follows from it."""
    finished = failed = 0
    for item in tasks:
        if item:
            place, result = item
            outcome = Outcome.failure(result.reason) if isinstance(result, Lost) else result
            run.store(pending[place].case, outcome)
            finished += 1
            failed += "failure" in outcome.record
        step = f"{total - len(pending) + finished} of {total} cases" + (f", {failed} failed" if failed else "")
        progress(_MEASURING_SHARE * finished / len(pending), step)


def _record(run: RunFolder, case: Case, *arrays: str) -> Record:
    record = run.record(case.key, arrays)
    if record is None:
        raise InputError(f"The results of '{case.label}' were removed from the folder. Run the batch again.")
    return record


def _write_results(run: RunFolder, cases: Cases, settings: Settings) -> tuple[pd.DataFrame, tuple[str, ...]]:
    from lungtexture.cohort.cases.scan_differences import mixed_scans
    from lungtexture.io.tables import write_table
    from lungtexture.report.cohort import Contour, write_cohort_report

    contours = []

    def read(case: Case) -> Record:
        record = _record(run, case, "values")
        contours.append(Contour(case.label, record.get("thumbnail"), record["segmentation"]))
        return record

    table, renamed = collect(cases, map(read, cases), settings.id)
    unused = [
        f"The corrected mask '{path.name}' is not used: no row has its case, lesion and reader."
        for path in run.segmentations.unused_corrections(case.key for case in (*cases, *cases.left_out))
    ]
    notes = (*cases.notes, *renamed, *unused, *mixed_scans(table[table["status"] == "ok"].drop_duplicates("case")))
    with replacing(run.path / TABLE) as new_table:
        write_table(table, new_table)
        (run.path / TABLE).unlink(missing_ok=True)  # No table may ever lie beside another's settings.
        write_json(run.path / SETTINGS, settings.model_dump(mode="json"))
    write_cohort_report(table, contours, run.path / REPORT, notes=notes)
    return table, notes
