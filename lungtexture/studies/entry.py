"""`study`: from a name and a cases table to a folder of results."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lungtexture.errors import InputError
from lungtexture.progress import Progress, silent
from lungtexture.studies.catalogue import module_of

if TYPE_CHECKING:
    import pandas as pd

    from lungtexture.analysis import Settings
    from lungtexture.cohort import Cases
    from lungtexture.io.atomic import PathLike


@dataclass(frozen=True)
class StudyResult:
    report: Path
    summary: str
    """The main result in words."""
    metrics: dict[str, Any]
    """The content of `metrics.json`."""
    tables: dict[str, pd.DataFrame]
    """The content of each CSV file, by its name without the ending."""
    warnings: tuple[str, ...]
    failed: tuple[str, ...]
    """Each row of the cases table that could not be measured, and the cause."""


def study(
    name: str,
    cases: Cases | PathLike,
    folder: PathLike,
    *,
    label: str | None = None,
    time: str | None = None,
    event: str | None = None,
    positive: str | int | None = None,
    outcomes: PathLike | None = None,
    horizon: float | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    permutations: int | None = None,
    random_sets: int | None = None,
    pairs: str | None = None,
    perturb_mm: float | None = None,
    seed: int | None = None,
    preset: str | None = None,
    settings: Settings | Mapping[str, Any] | PathLike | None = None,
    use_lines: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> StudyResult:
    """Run one of `STUDIES`, and write `report.html`, `metrics.json` and its tables to `folder`.

    What is left out follows the paper, and outcome columns with obvious names are found. `settings` are laid over the
    study's preset. The cases are measured as by `batch`, in the subfolder `features`, and a second run reuses them.
    """
    from lungtexture.analysis import resolve_settings
    from lungtexture.cohort import Cases, read_cases
    from lungtexture.io.tables import read_table
    from lungtexture.studies.folder import StudyFolder
    from lungtexture.studies.options import StudyOptions
    from lungtexture.studies.run import Run

    method = module_of(name)
    target = {"label": label, "time": time, "event": event, "positive": None if positive is None else str(positive)}
    design = {"horizon": horizon, "folds": folds, "repeats": repeats, "permutations": permutations, "seed": seed}
    controls = {"random_sets": random_sets, "pairs": pairs, "perturb_mm": perturb_mm}
    options = StudyOptions.of(name, method.DEFAULTS, target | design | controls)
    if preset not in (None, name) and name != "reproducibility":
        raise InputError(f"The study {name} needs its own preset's features. Only reproducibility takes another.")
    if outcomes is not None and "label" not in method.DEFAULTS:
        raise InputError(f"The study {name} has no use for outcomes. Leave them out.")
    results = StudyFolder(Path(folder), name)
    run = Run(
        cases if isinstance(cases, Cases) else read_cases(cases, use_lines=use_lines),
        None if outcomes is None else read_table(outcomes),
        options,
        resolve_settings(preset or name, settings),
        results.batch,
        use_lines,
        jobs,
        scheduler,
        progress,
    )
    findings = method.conduct(run)
    progress(0.97, "Writing the report")
    warnings = tuple(dict.fromkeys(run.warnings))
    facts: dict[str, Any] = {
        "options": options.model_dump(include={*method.DEFAULTS, "seed"}),
        "settings_id": run.settings.id,
    }
    facts |= {"failed": run.failed, "left_out": run.left_out}
    metrics, tables = results.write(method.TITLE, method.PAPER, findings, warnings, facts)
    progress(1.0, "Done")
    return StudyResult(results.report, findings.summary, metrics, tables, warnings, run.failed)
