"""Cross-validation by patient of any scikit-learn estimator or pipeline, and tests between the results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from lungtexture.errors import InputError
from lungtexture.models.data.outcomes import as_outcome, is_survival, patient_numbers
from lungtexture.models.evaluation.folds import patient_folds, splits
from lungtexture.models.evaluation.intervals import Difference, Estimate, Share
from lungtexture.models.evaluation.performance import Performance
from lungtexture.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Validation(Performance):
    """Out-of-fold scores and their figures.

    `probabilities[repeat, row]` are at the cohort's own prevalence, and None if the estimator gives none.
    `details` holds what `describe` made of each fitted estimator, fold by fold.
    """

    probabilities: np.ndarray | None = None
    details: tuple[Any, ...] = ()

    @property
    def brier(self) -> Estimate | None:
        """The mean squared error of the probabilities."""
        if self.probabilities is None:
            return None
        squares = ((self.probabilities - self.outcome) ** 2).mean(axis=0)
        return Share.of(squares, np.ones(len(squares)), self.patients).estimate(self.inflation)


def cross_validate(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    folds: int | np.ndarray = 5,
    repeats: int = 5,
    seed: int = 0,
    describe: Callable[[Any], Any] | None = None,
    jobs: int = 1,
    progress: Progress = silent,
) -> Validation:
    """Fit a fresh copy of `estimator` in each training fold, and score the fold that it never saw.

    `X` is any array with an entry per row, so a pipeline's first step may learn from images or other objects.
    Each step whose `fit` takes `groups` gets the patients. `folds` is a number, or a `[repeat, row]` array such as
    `leave_one_out` gives. The same outcome, patients and seed give the same folds, so results can be paired.
    """
    values, outcome = np.asarray(X), as_outcome(y)
    patients = patient_numbers(patients, len(outcome))
    if len(values) != len(outcome):
        raise InputError(f"There are {len(values)} rows but {len(outcome)} outcomes. Give one outcome for each row.")
    if not isinstance(folds, np.ndarray):
        folds = patient_folds(outcome, patients, folds=folds, repeats=repeats, seed=seed)
    _check_patients_stay_together(folds, patients)
    every_split = list(splits(folds))
    results = Parallel(n_jobs=jobs, return_as="generator")(
        delayed(_run_fold)(estimator, values, outcome, patients, split, describe) for split in every_split
    )
    scores, probabilities, details = np.empty(folds.shape), np.full(folds.shape, np.nan), []
    repeat_of = np.repeat(np.arange(len(folds)), folds.max(axis=1) + 1)
    for number, (result, (_, test)) in enumerate(zip(results, every_split, strict=True)):
        scores[repeat_of[number], test], probabilities[repeat_of[number], test], detail = result
        details.append(detail)
        progress((number + 1) / len(every_split), "Cross-validating")
    known = None if np.isnan(probabilities).any() else probabilities
    return Validation(outcome, patients, scores, folds, known, tuple(details) if describe else ())


def fit_by_patient(estimator: Any, X: np.ndarray, y: np.ndarray, patients: np.ndarray) -> Any:
    """A fitted copy of `estimator`, with `groups=patients` passed to every step that takes it."""
    return clone(estimator).fit(X, y, **dict.fromkeys(_group_parameters(estimator), patients))


def corrected_paired_test(first: Performance, second: Performance) -> Difference:
    """The mean difference in AUC or C-index over shared folds, by Nadeau and Bengio's corrected resampled t-test.

    Training folds overlap, so the plain paired t-test would find anything significant, given enough repeats.
    """
    if not np.array_equal(first.folds, second.folds):
        raise InputError("A paired test needs both results on the same folds. Use the same rows, folds and seed.")
    differences = first.per_fold - second.per_fold
    folds, differences = differences.shape[1], differences[np.isfinite(differences)]
    if len(differences) < 2:
        raise InputError("A paired test needs at least two folds that hold both classes. Use fewer, larger folds.")
    mean = float(differences.mean())
    error = float(np.sqrt((1 / len(differences) + 1 / (folds - 1)) * differences.var(ddof=1)))
    student = stats.t(len(differences) - 1)
    p_value = 2 * float(student.sf(abs(mean) / error)) if error > 0 else float(mean == 0)
    half = float(student.ppf(0.975)) * error
    return Difference(mean, mean - half, mean + half, p_value)


def holm(p_values: ArrayLike) -> np.ndarray:
    """P-values adjusted for their number, by Holm's method. Missing ones stay missing and are not counted."""
    p_values = np.asarray(p_values, dtype=float)
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _run_fold(
    estimator: Any,
    values: np.ndarray,
    outcome: np.ndarray,
    patients: np.ndarray,
    split: tuple[np.ndarray, np.ndarray],
    describe: Callable[[Any], Any] | None,
) -> tuple[np.ndarray, np.ndarray | float, Any]:
    train, test = split
    fitted = fit_by_patient(estimator, values[train], outcome[train], patients[train])
    probabilities = fitted.predict_proba(values[test])[:, 1] if hasattr(fitted, "predict_proba") else np.nan
    if hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(values[test])
    elif is_survival(outcome):
        scores = fitted.predict(values[test]) - np.median(fitted.predict(values[train]))
    else:
        scores = probabilities - 0.5
    return scores, probabilities, describe(fitted) if describe else None


def _group_parameters(estimator: Any) -> list[str]:
    if isinstance(estimator, Pipeline):
        return [f"{name}__{parameter}" for name, step in estimator.steps for parameter in _group_parameters(step)]
    return ["groups"] if has_fit_parameter(estimator, "groups") else []


def _check_patients_stay_together(folds: np.ndarray, patients: np.ndarray) -> None:
    first_row = np.unique(patients, return_index=True)[1]
    if folds.shape[1:] != patients.shape or (folds != folds[:, first_row[patients]]).any():
        raise InputError("The folds must have an entry per row, and keep a patient together. Use `patient_folds`.")
