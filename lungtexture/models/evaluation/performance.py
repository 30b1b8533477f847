"""The figures of held-out scores, each with an interval over patients."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lungtexture.errors import InputError
from lungtexture.models.data.outcomes import as_outcome, events, is_survival, patient_numbers, patients_by_class
from lungtexture.models.evaluation.concordance import count_pairs
from lungtexture.models.evaluation.intervals import Difference, Estimate, Share


@dataclass(frozen=True, eq=False)
class Performance:
    """Scores of rows that their model never saw. `scores` and `folds` are `[repeat, row]`.

    Scores are measured from their model's cut-off, so a row above 0 is called positive, or high risk. Pairs are only
    compared within a fold: scores of different models are not on one scale, and pooling them biases the AUC of noise.
    """

    outcome: np.ndarray
    patients: np.ndarray
    scores: np.ndarray
    folds: np.ndarray

    @staticmethod
    def of_fixed_model(outcome: ArrayLike, scores: ArrayLike, patients: ArrayLike | None = None) -> Performance:
        """For a model that was trained on other patients, or a score that was not trained at all."""
        outcome, scores = as_outcome(outcome), np.asarray(scores, dtype=float)[np.newaxis]
        return Performance(outcome, patient_numbers(patients, len(outcome)), scores, np.zeros(scores.shape, dtype=int))

    @property
    def measure(self) -> str:
        """What `concordance` is called for this outcome: "auc" or "c_index"."""
        return "c_index" if is_survival(self.outcome) else "auc"

    @property
    def concordance(self) -> Estimate:
        """The AUC or the C-index."""
        return self._concordance.estimate(self.inflation)

    @property
    def per_repeat(self) -> np.ndarray:
        """The AUC or C-index of each repeat. Their spread shows the luck of the split, not of the sample."""
        right, pairs = self._pairs
        return _ratio(right.sum(axis=1), pairs.sum(axis=1))

    @property
    def per_fold(self) -> np.ndarray:
        """The AUC or C-index as `[repeat, fold]`; NaN for a fold without a comparable pair."""
        right, pairs = (
            np.array([np.bincount(fold, count) for fold, count in zip(self.folds, counts, strict=True)])
            for counts in self._pairs
        )
        return _ratio(right, pairs)

    @property
    def called(self) -> np.ndarray:
        """Whether each `[repeat, row]` lies above its cut-off."""
        return self.scores > 0

    @property
    def sensitivity(self) -> Estimate:
        return self.rate(self.called, events(self.outcome))

    @property
    def specificity(self) -> Estimate:
        return self.rate(~self.called, ~events(self.outcome))

    @property
    def accuracy(self) -> Estimate:
        return self.rate(self.called == events(self.outcome))

    @property
    def confusion(self) -> np.ndarray:
        """Rows counted as `[label, call]`, averaged over repeats."""
        cell = 2 * events(self.outcome) + self.called
        return np.bincount(cell.ravel(), minlength=4).reshape(2, 2) / len(self.scores)

    def rate(self, hits: np.ndarray, among: np.ndarray | None = None) -> Estimate:
        """The mean of `hits[repeat, row]`, over all rows or those marked in `among`."""
        return self._rate(hits, among).estimate(self.inflation)

    def minus(self, other: Performance) -> Difference:
        """How much higher the AUC or C-index is than that of other scores for the same rows."""
        return self._concordance.minus(other._concordance, self._paired_inflation(other))

    def error_minus(self, other: Performance, among: np.ndarray | None = None) -> Difference:
        """How much more often these calls are wrong than `other`'s. Among the rows of label 0, that is the FPR."""
        inflation = self._paired_inflation(other)
        mine, theirs = (self._rate(each.called != events(self.outcome), among) for each in (self, other))
        return mine.minus(theirs, inflation)

    @cached_property
    def inflation(self) -> float:
        """The factor, 1 to 2, by which the variance exceeds what leaving out patients shows.

        In cross-validation each patient also trains the models that score the others. That doubles the variance where
        a model is all noise, and adds nothing where it is stable. A model that is all noise owes 1 / folds of its
        scores' variance to the split, so that share, times the folds, places this model between the two.
        """
        folds = self.folds.max() + 1
        if folds == 1:
            return 1.0
        if len(self.scores) == 1 or np.ptp(self.scores) == 0:
            return 2.0
        # A cut-off that wavers shifts a whole fold, and is no instability of the model.
        group = (self.folds + folds * np.arange(len(self.folds))[:, np.newaxis]).ravel()
        shift = np.bincount(group, (self.scores - self.scores.mean(axis=0)).ravel()) / np.bincount(group).clip(1)
        rank = np.unique(self.scores.ravel() - shift[group], return_inverse=True)[1].reshape(self.scores.shape)
        return 1 + min(1.0, float(folds * rank.var(axis=0, ddof=1).mean() / max(rank.var(), 1e-9)))

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        return count_pairs(self.outcome, self.scores, self.folds)

    @cached_property
    def _concordance(self) -> Share:
        right, pairs = self._pairs
        with_event, without = patients_by_class(self.outcome, self.patients)
        # The limit of Hanley and McNeil's variance as the AUC nears 1, and a like bound for times.
        worth = 3 * with_event if is_survival(self.outcome) else 4 * with_event * without / (with_event + without)
        worth = min(worth, pairs.sum() / 2)
        return Share.of(right.sum(axis=0), pairs.sum(axis=0), self.patients, worth=worth, rows_per_trial=2)

    def _rate(self, hits: np.ndarray, among: np.ndarray | None) -> Share:
        return Share.of_rows(hits, np.ones(len(self.outcome), dtype=bool) if among is None else among, self.patients)

    def _paired_inflation(self, other: Performance) -> float:
        if not (np.array_equal(self.outcome, other.outcome) and np.array_equal(self.patients, other.patients)):
            raise InputError("A paired comparison needs the same rows in the same order. Score both on one table.")
        return max(self.inflation, other.inflation)


def _ratio(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    return np.divide(hits, trials, out=np.full(hits.shape, np.nan), where=trials > 0)
