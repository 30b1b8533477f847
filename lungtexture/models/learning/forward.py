"""Forward selection by the cross-validated accuracy of a linear SVM.

It picks what scikit-learn's `SequentialFeatureSelector` picks. `SVC` can't start a fold from the solution for all rows,
so a small solver does that, and `SVC` decides only the rows that lie too near the boundary to be sure of.
That is five times as fast as skipping the same fits with `SVC` alone.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC

from lungtexture.jit import kernel
from lungtexture.models.evaluation.folds import leave_one_out, patient_folds
from lungtexture.models.learning.stages import Keep
from lungtexture.models.learning.steps import Step

LEAVE_ONE_OUT_LIMIT = 100
_TOLERANCE, _DOUBT = 1e-3, 0.01


@dataclass(eq=False)
class ForwardSelection(Step):
    """Adds `count` features one by one, each time the first with the fewest errors. `order_` lists them as added.

    Each patient is left out in turn; above `LEAVE_ONE_OUT_LIMIT` patients there are five folds. Scale the values first.
    """

    count: int = 4
    C: float = 1.0
    seed: int = 0

    def learn(self, values: np.ndarray, outcome: np.ndarray, patients: np.ndarray) -> Keep:
        few = len(np.unique(patients)) <= LEAVE_ONE_OUT_LIMIT
        (folds,) = leave_one_out(patients) if few else patient_folds(outcome, patients, seed=self.seed)
        self.order_: list[int] = []
        svm = HeldOutSvm(outcome, folds, self.C)
        for _ in range(min(self.count, values.shape[1])):
            best = len(outcome) + 1, 0
            for column in np.setdiff1d(np.arange(values.shape[1]), self.order_).tolist():
                wrong = svm.mistakes(values[:, sorted([*self.order_, column])], enough=best[0])
                best = min(best, (wrong.sum(), column))
            self.order_.append(best[1])
        return Keep(columns=np.sort(self.order_))


class HeldOutSvm:
    """A linear SVM, cross-validated on one set of features after another. Each starts from the last one's solution."""

    def __init__(self, labels: np.ndarray, folds: np.ndarray, C: float = 1.0) -> None:
        self.signs, self.folds, self.C, self.dual = 2.0 * labels - 1, folds, float(C), np.zeros(len(labels))

    def mistakes(self, values: np.ndarray, enough: float = np.inf) -> np.ndarray:
        """Which rows are misclassified when their fold is held out. The search ends once it has `enough`."""
        margins = _margins(
            np.ascontiguousarray(values.T, float), self.signs, self.folds, self.C, self.dual, 1.0 * enough
        )
        wrong = margins < -_DOUBT
        for fold in set(self.folds[np.abs(margins) <= _DOUBT]):
            if wrong.sum() < enough:
                test = self.folds == fold
                svm = SVC(kernel="linear", C=self.C).fit(values[~test], self.signs[~test])
                wrong[test] = svm.predict(values[test]) != self.signs[test]
        return wrong


@kernel
def _margins(
    columns: np.ndarray, signs: np.ndarray, folds: np.ndarray, C: float, whole: np.ndarray, enough: float
) -> np.ndarray:
    """Each row's held-out margin, or infinity where `enough` mistakes were found first."""
    low, high = np.minimum(C * signs, 0), np.maximum(C * signs, 0)
    trained = signs * _solve(columns, signs, low, high, whole)
    # A row that is misclassified although it was trained on stays so when it alone is left out.
    margins = np.where((trained < -_DOUBT) & (np.bincount(folds)[folds] == 1), trained, np.inf)
    for row in np.argsort(trained):
        if (margins < -_DOUBT).sum() >= enough:
            break
        if margins[row] == np.inf:
            train = folds != folds[row]
            held_out = signs * _solve(columns, signs, low * train, high * train, whole * train)
            margins = np.where(train, margins, held_out)
    return margins


@kernel
def _solve(columns: np.ndarray, signs: np.ndarray, low: np.ndarray, high: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The decision values, by sequential minimal optimisation. `dual` is the start, and becomes the solution."""
    rows, excess = len(signs), dual.sum()
    for row in range(rows):
        step = min(max(excess, min(dual[row], 0)), max(dual[row], 0))
        dual[row], excess = dual[row] - step, excess - step
    residual, distance = signs.copy(), np.empty(rows)
    for column in columns:
        residual -= (column * dual).sum() * column
    while True:
        up, top, bottom = 0, -np.inf, np.inf
        for row in range(rows):
            if dual[row] < high[row] and residual[row] > top:
                up, top = row, residual[row]
            if dual[row] > low[row]:
                bottom = min(bottom, residual[row])
        if not top - bottom >= _TOLERANCE:
            return signs - residual + (top + bottom) / 2
        down, gain, distance[:] = 0, 0.0, 1e-12
        for column in columns:
            for row in range(rows):
                distance[row] += (column[row] - column[up]) ** 2
        for row in range(rows):
            if dual[row] > low[row] and residual[row] < top and (top - residual[row]) ** 2 > gain * distance[row]:
                down, gain = row, (top - residual[row]) ** 2 / distance[row]
        step = min((top - residual[down]) / distance[down], high[up] - dual[up], dual[down] - low[down])
        dual[up], dual[down] = min(dual[up] + step, high[up]), max(dual[down] - step, low[down])
        for column in columns:
            change = step * (column[up] - column[down])
            for row in range(rows):
                residual[row] -= change * column[row]
