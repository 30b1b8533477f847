"""95% intervals over patients.

AUC, C-index, sensitivity and the like are all shares: hits over trials, where a trial is a row or a pair of rows.
Their variance comes from the jackknife, which leaves out one patient at a time with all of that patient's trials.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import erfc, inf, nan, sqrt

import numpy as np

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True)
class Difference(Estimate):
    """One figure less another, with the two-sided p-value for no difference."""

    p_value: float


@dataclass(frozen=True, eq=False)
class Share:
    """A share, and how leaving out each patient changes it.

    `worth` is the most independent trials that the patients can stand for. It keeps the interval open where every
    trial is a hit, and the jackknife sees no variance.
    """

    value: float
    changes: np.ndarray
    worth: float

    @classmethod
    def of(
        cls, hits: np.ndarray, trials: np.ndarray, patients: np.ndarray, *, worth: float = inf, rows_per_trial: int = 1
    ) -> Share:
        """From the hits and trials in which each row takes part. Without any trial, the share is NaN."""
        hits, trials = np.bincount(patients, hits), np.bincount(patients, trials)
        total = trials.sum() / rows_per_trial
        if total == 0:
            return cls(nan, np.zeros(len(trials)), worth)
        value = hits.sum() / trials.sum()
        left = total - trials
        changes = np.divide(value * trials - hits, left, out=np.ones(len(left)), where=left > 0)
        return cls(float(value), changes, worth)

    @classmethod
    def of_rows(cls, hits: np.ndarray, among: np.ndarray, patients: np.ndarray) -> Share:
        """The mean of `hits[repeat, row]` over the rows marked in `among`."""
        return cls.of(hits.mean(axis=0) * among, among, patients, worth=len(np.unique(patients[among])))

    def estimate(self, inflation: float = 1.0) -> Estimate:
        """Wilson's interval for as many independent trials as would give the variance, times `inflation`."""
        if np.isnan(self.value):
            return Estimate(nan, nan, nan)
        spread, variance = self.value * (1 - self.value), _variance(self.changes)
        trials = min(self.worth, spread / variance if spread > 0 and variance > 0 else inf)
        pull = Z_95**2 * inflation / trials
        centre, half = self.value + pull / 2, sqrt(pull * spread + pull**2 / 4)
        low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
        return Estimate(self.value, min(max(low, 0.0), self.value), max(min(high, 1.0), self.value))

    def minus(self, other: Share, inflation: float = 1.0) -> Difference:
        """The paired difference from a share of the same patients."""
        value, error = self.value - other.value, sqrt(inflation * _variance(self.changes - other.changes))
        p_value = erfc(abs(value) / error / sqrt(2)) if error > 0 else float(value == 0)
        return Difference(value, max(value - Z_95 * error, -1.0), min(value + Z_95 * error, 1.0), p_value)


def _variance(changes: np.ndarray) -> float:
    return float((len(changes) - 1) * changes.var())
