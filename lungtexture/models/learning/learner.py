"""The steps, a model, its tuning, its cut-off and its calibration, as one scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from lungtexture.errors import InputError
from lungtexture.models.data.outcomes import as_outcome, is_survival, patient_numbers
from lungtexture.models.evaluation.concordance import concordance, count_pairs
from lungtexture.models.evaluation.folds import patient_folds, splits
from lungtexture.models.learning.estimators import FAMILIES, Parameters
from lungtexture.models.learning.forward import ForwardSelection
from lungtexture.models.learning.selection import RankSumFilter, RedundancyFilter, StabilityFilter, strongest_first
from lungtexture.models.learning.stages import Calibration, Gaussians, Keep, Linear, Scorer, apply_all
from lungtexture.models.learning.steps import ComBat, DropConstant, Impute, QuantileNormalise, Scale, Step
from lungtexture.models.settings import SURVIVAL_MODELS, LearnerSettings

FEATURE_COUNTS = (1, 4, 16, 64)
"""Tried beside all features, when the number is tuned."""

Plan = list[tuple[int | None, list[Parameters]]]
"""Numbers of features (None for all), each with the model's grid."""


class Learner(BaseEstimator):
    """Fits what `settings` describes. `scorer_` holds the result, and `tuned_` the choices that were made.

    An inner cross-validation by patient (`groups`) refits every step. Its held-out scores pick the parameters by AUC or
    C-index, and for a label the cut-off (Youden's) and the calibration (Platt's). For survival the cut-off is the
    median training score.
    """

    def __init__(self, settings: LearnerSettings | Mapping[str, Any] | None = None) -> None:
        self.settings = settings

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        values, outcome = np.asarray(X, dtype=float), as_outcome(y)
        if values.ndim != 2 or len(values) != len(outcome):
            raise InputError(f"Give a row of features for each of the {len(outcome)} outcomes, not {values.shape}.")
        patients, settings = patient_numbers(groups, len(outcome)), LearnerSettings.parse(self.settings)
        settings = settings.resolved(survival=is_survival(outcome), patients=patients.max() + 1)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.scorer_, self.tuned_ = _fit(values, outcome, patients, settings)
        self.prevalence_ = None if is_survival(outcome) else float(outcome.mean())
        self.classes_ = np.array([0, 1])
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if LearnerSettings.parse(self.settings).model not in SURVIVAL_MODELS:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The AUC or the C-index."""
        return concordance(y, self.decision_function(X))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The score less its cut-off."""
        return self.scorer_.score(np.asarray(X, dtype=float)) - self.scorer_.threshold

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Labels; or risk scores for survival, as scikit-survival's models give."""
        scores = self.decision_function(X)
        return scores if self.prevalence_ is None else (scores > 0).astype(int)

    @available_if(lambda self: getattr(self, "prevalence_", True) is not None)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probabilities of both labels, at the prevalence of the training rows."""
        assert self.scorer_.calibration is not None and self.prevalence_ is not None
        positive = self.scorer_.calibration.probability(self.scorer_.score(np.asarray(X, float)), self.prevalence_)
        return np.column_stack([1 - positive, positive])


def _fit(
    values: np.ndarray, outcome: np.ndarray, patients: np.ndarray, settings: LearnerSettings
) -> tuple[Scorer, dict[str, float]]:
    stages, prepared = _prepare(values, outcome, patients, settings)
    plan = _plan(prepared.shape, settings)
    candidates = [(count, parameters) for count, grid in plan for parameters in grid]
    best, held_out = 0, np.empty((len(candidates), len(outcome)))
    if len(candidates) > 1 or not is_survival(outcome):
        folds = patient_folds(outcome, patients, folds=settings.inner_folds or 5, seed=settings.seed)
        for train, test in splits(folds):
            inner, trained = _prepare(values[train], outcome[train], patients[train], settings)
            tested = apply_all(inner, values[test])
            held_out[:, test] = [
                apply_all(fit, tested)[:, 0] for fit in _fit_plan(trained, outcome[train], plan, settings)
            ]
        best = int(count_pairs(outcome, held_out, np.broadcast_to(folds, held_out.shape))[0].sum(axis=1).argmax())
    count, parameters = candidates[best]
    stages += _fit_plan(prepared, outcome, [(count, [parameters])], settings)[0]
    if is_survival(outcome):
        threshold, calibration = float(np.median(apply_all(stages, values))), None
    else:
        threshold, calibration = _youden(held_out[best], outcome), _platt(held_out[best], outcome)
    scorer = Scorer(inputs=values.shape[1], stages=stages, threshold=threshold, calibration=calibration)
    return scorer, {"features": len(scorer.used_columns()), **parameters}


def _prepare(
    values: np.ndarray, outcome: np.ndarray, patients: np.ndarray, settings: LearnerSettings
) -> tuple[tuple[Any, ...], np.ndarray]:
    """The fitted stage of each step before the model, and what they make of the values."""
    stages = []
    for step in (
        Impute(),
        settings.combat and ComBat(),
        DropConstant(),
        settings.quantiles != "none" and QuantileNormalise(settings.quantiles),
        Scale(),
        settings.rank_sum and RankSumFilter(settings.rank_sum, at_least=settings.forward or 1),
        settings.stability and StabilityFilter(settings.stability, settings.seed),
        settings.redundancy and RedundancyFilter(settings.redundancy),
        settings.forward and ForwardSelection(settings.forward, seed=settings.seed),
    ):
        if isinstance(step, Step):
            stages.append(step.learn(values, outcome, patients))
            values = stages[-1].apply(values)
    return tuple(stages), values


def _plan(shape: tuple[int, ...], settings: LearnerSettings) -> Plan:
    rows, features = shape
    counts: list[int | None] = [None]
    if settings.strongest == "tuned":
        counts = [*(count for count in FEATURE_COUNTS if 2 * count <= features), None]
    elif isinstance(settings.strongest, int):
        counts = [min(settings.strongest, features)]
    return [(count, FAMILIES[str(settings.model)].grid(rows, count or features)) for count in counts]


def _fit_plan(
    values: np.ndarray, outcome: np.ndarray, plan: Plan, settings: LearnerSettings
) -> list[tuple[Keep, Linear | Gaussians]]:
    order = strongest_first(values, outcome) if any(count for count, _ in plan) else np.arange(values.shape[1])
    family, fits = FAMILIES[str(settings.model)], []
    for count, grid in plan:
        keep = Keep(columns=np.sort(order[:count]))
        kept = keep.apply(values)
        fits += [(keep, _standardised(fit, kept)) for fit in family.fit_grid(kept, outcome, grid)]
    return fits


def _standardised(fit: Linear | Gaussians, values: np.ndarray) -> Linear | Gaussians:
    """Rescaled to mean 0 and SD 1 on its training rows, which puts the fits of all folds on one scale."""
    scores = fit.apply(values)
    sd = scores.std() if scores.std() > 1e-12 else np.inf
    return fit.model_copy(update={"weights": fit.weights / sd, "offset": float((fit.offset - scores.mean()) / sd)})


def _youden(scores: np.ndarray, labels: np.ndarray) -> float:
    """Halfway between the two scores at which sensitivity plus specificity peaks; 0 if no cut beats chance."""
    false_positive, true_positive, cuts = roc_curve(labels, scores, drop_intermediate=False)
    best = int((true_positive - false_positive).round(12).argmax())
    return float(cuts[best : best + 2].mean()) if best else 0.0


def _platt(scores: np.ndarray, labels: np.ndarray) -> Calibration:
    """Scores that rank no better than chance get a flat calibration, never a reversed one."""
    sd = scores.std() or 1.0
    fitted = LogisticRegression().fit(scores[:, np.newaxis] / sd, labels)
    if fitted.coef_[0, 0] <= 0:
        return Calibration(slope=0.0, offset=0.0)
    return Calibration(slope=fitted.coef_[0, 0] / sd, offset=fitted.intercept_[0] - logit(labels.mean()))
