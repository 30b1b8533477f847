"""Step through a run's cases, correct one, and have it redone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lungtexture import columns, io
from lungtexture.cohort.cases.table import absolute_path
from lungtexture.cohort.collect import status_of
from lungtexture.cohort.run import BatchResult, batch
from lungtexture.cohort.store.folder import RunFolder
from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.atomic import PathLike
from lungtexture.palette import colour_of
from lungtexture.progress import Progress, silent


@dataclass(frozen=True)
class RunEntry:
    """One row of a run's cases table. In `segmentation`, the lesion's segment is named as `lesion` is."""

    key: str
    case: str
    lesion: str
    reader: str | None
    patient: str | None
    ct: Path | None
    series: str | None
    segmentation: Path | None
    status: str
    """Either "ok", "failed: " and the cause, or "pending" if it has not run since it was corrected or changed."""
    warnings: tuple[str, ...]
    corrected: bool


def list_run(folder: PathLike) -> list[RunEntry]:
    """The rows of the folder's last run in their table's order, whether or not it has finished."""
    run = RunFolder(folder)
    return [_entry(run, entry) for entry in run.manifest()["entries"]]


def store_correction(folder: PathLike, key: str, mask: Volume) -> Path:
    """Make `mask` the outline of the row with this `RunEntry.key`, in every later run. Earlier corrections are kept."""
    run = RunFolder(folder)
    lesion = {entry["key"]: entry["lesion"] for entry in run.manifest()["entries"]}.get(key)
    if lesion is None:
        raise InputError(f"The run has no case '{key}'. List its cases again.")
    if not mask.count():
        raise InputError("The corrected mask is empty. To leave a lesion out, remove its row from the cases table.")
    with run.locked():
        path = run.segmentations.next_path(key)
        io.write_segmentation({lesion: mask}, path, colours={lesion: colour_of("whole")})
    return path


def resume(folder: PathLike, *, jobs: int | None = None, progress: Progress = silent) -> BatchResult:
    """Run the folder's table again with the same settings, which redoes the corrected, changed and failed rows."""
    run = RunFolder(folder)
    last = run.manifest()
    table = absolute_path(last["cases"], run.path)
    if table is None:
        raise InputError("A study or a script made this run. Run that again, and it will use the corrections.")
    return batch(
        table,
        folder,
        settings=last["settings"],
        use_lines=last["use_lines"],
        dicom=last["dicom"],
        jobs=jobs,
        progress=progress,
    )


def _entry(run: RunFolder, entry: dict[str, Any]) -> RunEntry:
    record = run.record(entry["key"]) or {}
    correction = run.segmentations.correction(entry["key"])
    written = run.segmentations.next_path(entry["key"])
    has_same_outline = record.get("correction") == (correction and correction.name)
    is_measured = has_same_outline and record.get("recipe") == entry["recipe"] and written.exists()
    has_failed = has_same_outline and "failure" in record
    warnings = record["rows"][0]["warnings"] if is_measured else ""
    return RunEntry(
        key=entry["key"],
        case=entry["name"],
        lesion=entry["lesion"],
        reader=entry["reader"],
        patient=entry["patient"],
        ct=absolute_path(entry["ct"], run.path),
        series=entry["series"],
        segmentation=written if is_measured else correction,
        status=status_of(record) if is_measured or has_failed else "pending",
        warnings=tuple(filter(None, warnings.split(columns.LIST_SEPARATOR))),
        corrected=correction is not None,
    )
