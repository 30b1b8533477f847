"""What every study does: measure the cases, join their outcomes, and validate models on the same workers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from lungtexture import models
from lungtexture.analysis import Settings
from lungtexture.cohort import BatchResult, Cases, Extra, batch
from lungtexture.cohort.store.folder import RunFolder
from lungtexture.cohort.workers import executors
from lungtexture.cohort.workers.processes import Lost
from lungtexture.errors import InputError
from lungtexture.features import feature_names
from lungtexture.models import Validation
from lungtexture.models.data.dataset import MIN_PATIENTS
from lungtexture.models.data.joining import OutcomeColumns
from lungtexture.models.data.outcomes import limiting_count, patient_numbers, patients_by_class
from lungtexture.models.data.parsing import as_key, listed
from lungtexture.models.data.samples import ACQUISITION
from lungtexture.progress import Progress
from lungtexture.studies.options import StudyOptions
from lungtexture.studies.targets import Outcomes

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")
_MINUTES_PER_FIT = 10_000
_WORKING_SHARE = 0.95
_NOT_REPEATED = ("Possible leak", "Not used, since they are", *(f"The cases differ in {name}" for name in ACQUISITION))
"""Warnings that ask for other columns, where a study measures its own; and those that the batch has given."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """The lesions that have features and an outcome. `rows` are their places in the cases table."""

    rows: np.ndarray
    features: pd.DataFrame
    outcome: np.ndarray
    patients: np.ndarray
    volume: np.ndarray
    coding: str

    def __getitem__(self, keep: np.ndarray) -> Cohort:
        rows = self.rows[keep]
        patients = patient_numbers(self.patients[keep], len(rows))
        return Cohort(rows, self.features.iloc[keep], self.outcome[keep], patients, self.volume[keep], self.coding)

    def with_outcome(self, outcome: np.ndarray) -> Cohort:
        return replace(self, outcome=outcome)

    def values(self, region: str, names: Sequence[str]) -> np.ndarray:
        """`[lesion, feature]`. A feature that is the same for all lesions counts as missing."""
        return self.features.reindex(columns=[f"{region}/{name}" for name in names]).to_numpy(float)

    def require_enough(self, which: str) -> None:
        if limiting_count(self.outcome, self.patients) < MIN_PATIENTS:
            with_event, without = patients_by_class(self.outcome, self.patients)
            raise InputError(
                f"Of the patients {which}, {with_event} have the event and {without} do not. "
                f"Validation needs at least {MIN_PATIENTS} of each. Check the outcome, or add patients."
            )

    def __str__(self) -> str:
        return f"{len(self.rows)} lesions of {self.patients.max() + 1} patients"


class Candidate(NamedTuple):
    """An estimator and what it reads. `describe` is called on each fold's fit, for `Validation.details`."""

    estimator: Any
    values: np.ndarray
    describe: Callable[[Any], Any] | None = None


@dataclass
class Run:
    cases: Cases
    outcomes_table: pd.DataFrame | None
    options: StudyOptions
    settings: Settings
    folder: Path
    use_lines: bool
    jobs: int | None
    scheduler: str | None
    progress: Progress
    warnings: list[str] = field(default_factory=list)
    failed: tuple[str, ...] = ()
    left_out: dict[str, list[str]] = field(default_factory=dict)
    _done: float = 0.0

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.cases, self.outcomes_table, self.options, self.warnings)

    def measure(self, share: float, *, regions: Sequence[str] = (), extra: Extra | None = None) -> BatchResult:
        """Run the batch, with `regions` among the settings' own. `share` is its part of the work that is left."""
        if self.settings.segmentation.pieces == "split":
            raise InputError("A study has one lesion for each row. Set 'pieces' to merge, or give each piece a row.")
        wanted = list(dict.fromkeys([*self.settings.shells.regions, *regions]))
        self.settings = self.settings.changed({"shells": {"regions": wanted}})
        result = batch(
            self.cases,
            self.folder,
            settings=self.settings,
            jobs=self.jobs,
            scheduler=self.scheduler,
            use_lines=self.use_lines,
            extra=extra,
            progress=self._phase(share),
        )
        self.failed = result.failed
        if len(result.failed) == len(self.cases):
            raise InputError(f"No case could be measured. The first: {result.failed[0]}")
        if result.failed:
            self.warnings.append(
                f"{len(result.failed)} of {len(self.cases)} rows failed. The first: {result.failed[0]}"
            )
        if doubtful := (_lesions(result)["warnings"].fillna("") != "").sum():
            self.warnings.append(f"{doubtful} of {len(self.cases)} rows have warnings, which the batch report shows.")
        self.warnings += result.notes
        return result

    def require_features(self, names: Sequence[str]) -> None:
        if absent := sorted(set(names) - set(feature_names(self.settings.features))):
            raise InputError(f"With these settings the study lacks {listed(absent)}. Keep the preset's features.")

    def cohort(self, measured: BatchResult, target: OutcomeColumns) -> Cohort:
        dataset = models.read_dataset(
            measured.table,
            label=target.label,
            time=target.time,
            event=target.event,
            outcomes=self.outcomes_table,
            settings={"positive": target.positive},
        )
        self.warnings += [text for text in dataset.warnings if not text.startswith(_NOT_REPEATED)]
        self.left_out |= dataset.left_out
        rows = dataset.keys.index.to_numpy()
        volume = volumes(measured)[rows]
        return Cohort(rows, dataset.features, dataset.outcome, dataset.patients, volume, dataset.coding)

    def folds(self, cohort: Cohort) -> np.ndarray:
        options = self.options
        return models.patient_folds(
            cohort.outcome, cohort.patients, folds=options.folds, repeats=options.repeats, seed=options.seed
        )

    def validate(
        self, share: float, candidates: Mapping[Key, Candidate], cohort: Cohort, folds: np.ndarray
    ) -> dict[Key, Validation]:
        """Cross-validate each candidate on the same `[repeat, row]` folds."""
        tasks = {
            (key, repeat): partial(
                models.cross_validate,
                *(estimator, values, cohort.outcome, cohort.patients),
                folds=folds[[repeat]],
                describe=describe,
            )
            for key, (estimator, values, describe) in candidates.items()
            for repeat in range(len(folds))
        }
        done = self.each(share, "Cross-validating", tasks)
        return {
            key: Validation(
                cohort.outcome,
                cohort.patients,
                np.concatenate([done[key, repeat].scores for repeat in range(len(folds))]),
                folds,
                details=tuple(detail for repeat in range(len(folds)) for detail in done[key, repeat].details),
            )
            for key in candidates
        }

    def each(self, share: float, step: str, tasks: Mapping[Key, Callable[[], Result]]) -> dict[Key, Result]:
        """Call each task on the workers."""
        keys, progress, results = list(tasks), self._phase(share), dict[Key, Result]()
        finished = executors.completed(
            [partial(_attempt, task) for task in tasks.values()],
            jobs=self.jobs,
            scheduler=self.scheduler,
            minutes=_MINUTES_PER_FIT,
            scratch=RunFolder(self.folder).records,
        )
        with closing(finished):
            for item in finished:
                if item and isinstance(item[1], Lost):
                    raise InputError(f"A model could not be fitted. {item[1].reason}")
                if item:
                    results[keys[item[0]]] = item[1]
                progress(len(results) / len(keys), step)
        return {key: results[key] for key in keys}

    def _phase(self, share: float) -> Progress:
        start, width = self._done, share * (_WORKING_SHARE - self._done)
        self._done += width
        return lambda done, step: self.progress(start + width * done, step)


def _attempt(task: Callable[[], Result]) -> Result | Lost:
    try:
        return task()
    except InputError as error:
        return Lost(str(error))


def patient_ids(measured: BatchResult) -> np.ndarray:
    """The patient of each row of the cases table."""
    return as_key(_lesions(measured)["patient"]).to_numpy(str)


def volumes(measured: BatchResult) -> np.ndarray:
    """The whole lesion's volume for each row of the cases table; NaN where it failed."""
    return region_values(measured, "whole", ["volume_mm3"])[:, 0]


def region_values(measured: BatchResult, region: str, names: Sequence[str]) -> np.ndarray:
    """`[row of the cases table, column]`; NaN where the row failed."""
    table = measured.table
    inside = (table["region"] == region).to_numpy()
    values = np.full((len(measured.cases), len(names)), np.nan)
    values[_first_of_lesion(table).cumsum()[inside] - 1] = table.loc[inside, list(names)].to_numpy(float)
    return values


def extra_values(measured: BatchResult, name: str) -> np.ndarray:
    """What the `Extra` gave under this name, for each row of the cases table; NaN where the row failed."""
    found = {case.key: np.asarray(extras[name], float) for case, extras in measured.extras()}
    nothing = np.full_like(next(iter(found.values())), np.nan)
    return np.stack([found.get(case.key, nothing) for case in measured.cases])


def _lesions(measured: BatchResult) -> pd.DataFrame:
    return measured.table.loc[_first_of_lesion(measured.table), ["patient", "warnings"]]


def _first_of_lesion(table: pd.DataFrame) -> np.ndarray:
    return ~table.duplicated([name for name in ("case", "lesion", "reader") if name in table]).to_numpy()
