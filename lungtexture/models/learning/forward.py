"""Forward selection by the cross-validated accuracy of a linear SVM.

It picks what scikit-learn's `SequentialFeatureSelector` picks, with the same libsvm solver, but calls the solver
directly and skips the fits whose result is known:

- Leaving out rows that are no support vectors changes nothing, so they stay rightly classified.
- A row that is misclassified although it was trained on stays misclassified when it alone is left out.
- A candidate is given up as soon as it has too many errors to win.
"""

from __future__ import annotations

import heapq

import numpy as np
from sklearn.svm import _libsvm

from lungtexture.models.evaluation.folds import leave_one_out, patient_folds, splits
from lungtexture.models.learning.stages import Keep
from lungtexture.models.learning.steps import Step

LEAVE_ONE_OUT_LIMIT = 100
_SOLVER_SLACK = 0.05
"""Decision values nearer to 0 than this are refitted, since libsvm stops at a tolerance."""

Split = tuple[np.ndarray, np.ndarray]


class ForwardSelection(Step):
    """Adds `count` features one by one, each time the first with the fewest errors. `order_` lists them as added.

    Each patient is left out in turn; above `LEAVE_ONE_OUT_LIMIT` patients there are five folds. Scale the values first.
    """

    def __init__(self, count: int = 4, C: float = 1.0, seed: int = 0) -> None:
        self.count = count
        self.C = C
        self.seed = seed

    def learn(self, values: np.ndarray, outcome: np.ndarray, patients: np.ndarray) -> Keep:
        few = len(np.unique(patients)) <= LEAVE_ONE_OUT_LIMIT
        folds = list(splits(leave_one_out(patients) if few else patient_folds(outcome, patients, seed=self.seed)))
        self.order_: list[int] = []
        for _ in range(min(self.count, values.shape[1])):
            trials = {
                column: _Trial(values[:, sorted([*self.order_, column])], outcome, folds, self.C)
                for column in range(values.shape[1])
                if column not in self.order_
            }
            self.order_.append(_winner(trials))
        return Keep(columns=np.sort(self.order_))


def svm_mistakes(values: np.ndarray, labels: np.ndarray, folds: list[Split], C: float = 1.0) -> np.ndarray:
    """Which rows a linear SVM misclassifies when they are held out. `folds` are the `splits` of one repeat."""
    trial = _Trial(np.asarray(values, dtype=float), labels, folds, C)
    while trial.open:
        trial.advance()
    return np.isin(np.arange(len(labels)), trial.wrong)


class _Trial:
    """One candidate's cross-validation, run only as far as needed. `wrong` is complete once `open` is empty."""

    def __init__(self, values: np.ndarray, labels: np.ndarray, folds: list[Split], C: float) -> None:
        self.values, self.labels, self.C = np.ascontiguousarray(values), labels.astype(float), C
        _libsvm.set_verbosity_wrap(0)
        weights, offset, support, alphas = self._fit(slice(None))
        margin = (2 * self.labels - 1) * (self.values @ weights + offset)
        # Without a support vector on the margin itself, the offset depends on all rows.
        matters = np.full(len(labels), not (np.abs(alphas) < C).any())
        matters[support] = True
        self.wrong: list[int] = []
        doubtful = []
        margins, mattering = margin.tolist(), set(np.flatnonzero(matters).tolist())
        for train, test in folds:
            rows = test.tolist()
            if len(rows) == 1 and margins[rows[0]] < -_SOLVER_SLACK:
                self.wrong += rows
            elif not mattering.isdisjoint(rows):
                doubtful.append((min(margins[row] for row in rows), train, test))
        self.open = [(train, test) for _, train, test in sorted(doubtful, key=lambda fold: -fold[0])]

    def advance(self) -> None:
        """Run the open fold that is likeliest to add an error."""
        train, test = self.open.pop()
        weights, offset, _, _ = self._fit(train)
        self.wrong += test[(self.values[test] @ weights + offset >= 0) != self.labels[test]].tolist()

    def _fit(self, rows: np.ndarray | slice) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        support, vectors, _, alphas, offset, *_ = _libsvm.fit(
            self.values[rows], self.labels[rows], kernel="linear", C=self.C
        )
        return -alphas[0] @ vectors, -offset[0], support, alphas[0]


def _winner(trials: dict[int, _Trial]) -> int:
    """Always advance the candidate with the fewest errors so far. Errors only grow, so the first to finish has won."""
    queue = sorted((len(trial.wrong), column) for column, trial in trials.items())
    while (trial := trials[column := queue[0][1]]).open:
        trial.advance()
        heapq.heapreplace(queue, (len(trial.wrong), column))
    return column
