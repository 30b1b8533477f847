"""Tasks of RecurrenceTexture's cohort section."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from lungtexture import cohort, io
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.io.placement import place
from lungtexture.progress import Progress


def check(progress: Progress, cases: str, use_lines: bool) -> dict[str, Any]:
    found = cohort.check_cases(cases, use_lines=use_lines, progress=progress)
    return {"problems": found.problems, "notes": found.notes}


def draft(progress: Progress, folder: str, path: str) -> dict[str, Any]:
    drafted = cohort.draft_cases(folder, path, progress=progress)
    return {"rows": len(drafted.table), "notes": drafted.notes}


def run(progress: Progress, cases: str, folder: str, **options: Any) -> dict[str, Any]:
    return _outcome(cohort.batch(cases, folder, progress=progress, **options))


def resume(progress: Progress, folder: str, jobs: int | None) -> dict[str, Any]:
    return _outcome(cohort.resume(folder, jobs=jobs, progress=progress))


def entries(progress: Progress, folder: str) -> list[dict[str, Any]]:
    return [asdict(entry) for entry in cohort.list_run(folder)]


def open_case(progress: Progress, folder: str, key: str) -> dict[str, Any]:
    """A case's CT and segments, read just as the run read them."""
    entry = next((entry for entry in cohort.list_run(folder) if entry.key == key), None)
    if entry is None or entry.ct is None:
        raise InputError("This case has no CT in the run's table. Mend its row, and run the cohort again.")
    ct = io.read_ct(entry.ct, series=entry.series)
    masks = io.read_masks(entry.segmentation, ct) if entry.segmentation else {}
    return {"case": entry.case, "lesion": entry.lesion, "ct": ct, "masks": masks}


def correct(progress: Progress, folder: str, key: str, grid: Grid, mask: Volume, name: str) -> None:
    cohort.store_correction(folder, key, place(mask, grid, name))


def _outcome(result: cohort.BatchResult) -> dict[str, Any]:
    return {"done": result.done, "reused": result.reused, "failed": result.failed, "notes": result.notes}
