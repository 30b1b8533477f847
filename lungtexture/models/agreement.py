"""How well repeated measurements agree: intraclass correlations and Lin's concordance, for many features at once.

Values are `[subject, repeat, feature]`, where a repeat is a scan, a reader or a perturbed mask. A subject that lacks a
repeat of a feature is left out of that feature alone. A feature that is constant, or has too few subjects, gives NaN.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lungtexture.errors import InputError
from lungtexture.models.data.outcomes import patient_numbers
from lungtexture.models.evaluation.intervals import Estimate
from lungtexture.models.learning.steps import varies

Form = Literal["1,1", "2,1", "3,1"]
FORMS: tuple[Form, ...] = get_args(Form)
MIN_SUBJECTS = 3
_UPPER = 0.975
_VALUES_PER_BLOCK = 500_000
_ALMOST_ONE = 1 - 1e-12
_Coefficient = Callable[["_Squares"], np.ndarray]


@dataclass(frozen=True, eq=False)
class Agreement:
    """For each feature: the coefficient, its 95% interval, and how many subjects had every repeat."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    subjects: np.ndarray

    def __getitem__(self, feature: int) -> Estimate:
        return Estimate(float(self.value[feature]), float(self.low[feature]), float(self.high[feature]))


def icc(values: ArrayLike, form: Form = "1,1", patients: ArrayLike | None = None) -> Agreement:
    """Shrout and Fleiss's ICC of one measurement: one-way (1,1), absolute agreement (2,1) or consistency (3,1).

    The interval is McGraw and Wong's, which assumes normal values of independent subjects. Given `patients`, it is
    widened to the jackknife's over patients wherever that is wider.
    """
    if form not in FORMS:
        raise InputError(f"There is no ICC({form}). Choose from {', '.join(map(repr, FORMS))}.")

    return _agreement(values, patients, partial(_icc, form=form), form)


def ccc(values: ArrayLike, patients: ArrayLike | None = None) -> Agreement:
    """Lin's concordance correlation, or for more than two repeats the overall one, with a jackknife interval."""
    return _agreement(values, patients, _ccc, None)


class _Squares(NamedTuple):
    """The mean squares of a two-way analysis of variance of `n` subjects and `k` repeats."""

    subjects: np.ndarray
    repeats: np.ndarray
    error: np.ndarray
    n: np.ndarray
    k: int

    @classmethod
    def of(cls, terms: np.ndarray) -> _Squares:
        n, total, of_sums, *by_repeat = np.moveaxis(terms, -2, 0)
        k = len(by_repeat)
        of_mean = sum(by_repeat) ** 2 / (n * k)
        subjects = np.maximum(of_sums / k - of_mean, 0)
        repeats = np.maximum(sum(each**2 for each in by_repeat) / n - of_mean, 0)
        error = np.maximum(total - of_mean - subjects - repeats, 0)
        return cls(subjects / (n - 1), repeats / (k - 1), error / ((n - 1) * (k - 1)), n, k)

    @property
    def within(self) -> np.ndarray:
        return (self.repeats + (self.n - 1) * self.error) / self.n


def _agreement(
    values: ArrayLike, patients: ArrayLike | None, coefficient: _Coefficient, form: Form | None
) -> Agreement:
    values = np.asarray(values, dtype=float)
    if values.ndim not in (2, 3) or values.shape[1] < 2 or len(values) < MIN_SUBJECTS or not values.size:
        raise InputError(
            f"Agreement needs {MIN_SUBJECTS} or more subjects with 2 or more repeats each, as "
            f"[subject, repeat] or [subject, repeat, feature]. These values have the shape {values.shape}."
        )
    values, numbers = np.atleast_3d(values), patient_numbers(patients, len(values))
    parts = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for block in np.array_split(values, min(values.shape[2], 1 + values.size // _VALUES_PER_BLOCK), axis=2):
            terms = _terms(block)
            squares = _Squares.of(terms.sum(axis=0))
            ends = [_f_interval(squares, form)] if form else []
            ends += [_jackknife_interval(coefficient, terms, numbers)] if not form or patients is not None else []
            parts.append([coefficient(squares), np.fmin.reduce(ends)[0], np.fmax.reduce(ends)[1]])
    figures = np.concatenate(parts, axis=1)
    subjects = np.isfinite(values).all(axis=1).sum(axis=0)
    value, low, high = np.where((subjects >= MIN_SUBJECTS) & np.isfinite(figures[0]), figures, np.nan)
    return Agreement(value, np.minimum(low, value), np.maximum(high, value), subjects)


def _terms(values: np.ndarray) -> np.ndarray:
    """`[subject, term, feature]`, which add up over subjects: 1, the squares' sum, the sum's square, each repeat."""
    complete = np.isfinite(values).all(axis=1, keepdims=True)
    known = np.where(complete, values, np.nan).reshape(-1, values.shape[2])
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    scaled = np.where(complete & varies(known), (values - (low + high) / 2) / (high - low), 0)
    sums = [(scaled**2).sum(axis=1, keepdims=True), scaled.sum(axis=1, keepdims=True) ** 2]
    return np.concatenate([complete, *sums, scaled], axis=1)


def _icc(squares: _Squares, form: Form) -> np.ndarray:
    subjects, repeats, error, n, k = squares
    noise = squares.within if form == "1,1" else error
    bias = k * (repeats - error) / n if form == "2,1" else 0
    return (subjects - noise) / (subjects + (k - 1) * noise + bias)


def _ccc(squares: _Squares) -> np.ndarray:
    subjects, repeats, error, n, k = squares
    return (subjects - error) / (subjects + (k - 1) * error + k * repeats / (n - 1))


def _f_interval(squares: _Squares, form: Form) -> tuple[np.ndarray, ...]:
    """The coefficient again, with the subjects' mean square divided and multiplied by quantiles of F."""
    _, repeats, error, n, k = squares
    freedom = (n if form == "1,1" else n - 1) * (k - 1)
    if form == "2,1":
        value = _icc(squares, form)
        of_repeats, of_error = k * value * repeats, (n * (1 - value) + k * value * (n - 1)) * error
        satterthwaite = (of_repeats + of_error) ** 2 / (of_repeats**2 / (k - 1) + of_error**2 / freedom)
        freedom = np.where(satterthwaite > 0, satterthwaite, freedom)
    low = squares._replace(subjects=squares.subjects / special.fdtri(n - 1, freedom, _UPPER))
    high = squares._replace(subjects=squares.subjects * special.fdtri(freedom, n - 1, _UPPER))
    return _icc(low, form), _icc(high, form)


def _jackknife_interval(coefficient: _Coefficient, terms: np.ndarray, patients: np.ndarray) -> tuple[np.ndarray, ...]:
    """Leave out one patient at a time, on Fisher's z scale. Where that leaves no variation, the interval is -1 to 1."""
    total, shares = terms.sum(axis=0), np.zeros((patients.max() + 1, *terms.shape[1:]))
    np.add.at(shares, patients, terms)
    whole, without = (
        np.arctanh(coefficient(_Squares.of(each)).clip(-_ALMOST_ONE, _ALMOST_ONE)) for each in (total, total - shares)
    )
    present = shares[:, 0] > 0
    count = present.sum(axis=0)
    spread = ((without - without.sum(axis=0, where=present) / count) ** 2).sum(axis=0, where=present)
    half = np.nan_to_num(special.stdtrit(count - 1, _UPPER) * np.sqrt(spread * (count - 1) / count), nan=np.inf)
    return np.tanh(whole - half), np.tanh(whole + half)
