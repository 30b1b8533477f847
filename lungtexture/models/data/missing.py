"""Numbers that stand for "missing", such as -999, and how much of a table is missing."""

from __future__ import annotations

import numpy as np
import pandas as pd

from lungtexture.models.data.parsing import listed
from lungtexture.notes import Note

LONG_CODES = [float(digit * length + end) for digit in "789" for length in range(3, 10) for end in ("", ".9", ".99")]
_CUSTOMARY = [sign * code for code in (9, 77, 88, 98, 99, 99.9, 99.99, 998, 9998, *LONG_CODES) for sign in (1, -1)]
_ROUND = [-1e3, -1e4, -1e5, -1e6, 1e20, 1e30]
"""Not a million, which is PyRadiomics' coarseness of a flat region."""
_MUCH_MISSING = 0.2


def without_codes(table: pd.DataFrame, notes: list[Note], known: np.ndarray | None = None) -> pd.DataFrame:
    """The table with its codes as missing values. `known` are further rows to judge them by, as a model's range.

    Only a customary code that can't be a value of its column is taken out. One that may be either stays, with a note.
    """
    values = table.to_numpy() if known is None else np.vstack([table, known])
    suspect = np.isin(values, [-1, *_CUSTOMARY, *_ROUND])
    coded, doubtful = np.zeros((2, *table.shape), bool)
    for column in np.flatnonzero(suspect[: len(table)].any(axis=0)):
        cells = values[:, column]
        rest = cells[~suspect[:, column] & ~np.isnan(cells)]
        for value in np.unique(cells[suspect[:, column]]) if len(np.unique(rest)) > 1 else ():
            here = cells[: len(table)] == value
            coded[here, column], doubtful[here, column] = _judge(value, here.sum(), rest)
    for code, marked, verdict in (
        ("missing-code", coded, "is read as a code for 'missing', since it does not fit the other values of {}."),
        ("possible-code", doubtful & ~coded, "is read as a number in {}. If it means 'missing', clear those cells."),
    ):
        if marked.any():
            where = f"{listed(table.columns[marked.any(axis=0)])} ({marked.sum()} cells)"
            codes = listed(f"{each:g}" for each in np.unique(table.to_numpy()[marked]))
            notes.append(Note(code, f"{codes} {verdict.format(where)}"))
    return table.mask(coded) if coded.any() else table


def gaps(features: pd.DataFrame) -> list[Note]:
    """A note on the features that are imputed for many rows."""
    shares = features.isna().mean().sort_values(ascending=False, kind="stable")
    many = [f"{name} ({share:.0%})" for name, share in shares[shares > _MUCH_MISSING].items()]
    return [Note("much-missing", f"Often missing, and filled with medians: {listed(many)}.")] if many else []


def _judge(value: float, count: int, rest: np.ndarray) -> tuple[bool, bool]:
    """Whether a value is surely a code among the `rest` of its column, and whether it may be one."""
    low, high, fractions = rest.min(), rest.max(), (rest % 1 != 0).mean() > 0.8
    distance = max(low - value, value - high) / (high - low)
    stands_out = count >= 2 * np.unique(rest, return_counts=True)[1].max()
    if value == -1:
        # It may also be the step below 0 of a scale, or the lower bound of a correlation.
        return low > 0 or (fractions and (low == 0 or (stands_out and low < -1))), low == 0
    if value in _ROUND:
        # Air is -1000 HU, so a round number must lie much further off.
        return count > 1 and distance > 100, False
    # One stray whole number may well be a count of 9, or the lowest HU of a lesion that touches air.
    may_stray = count == 1 and not fractions and (value == 9 or (low < 0 and -1024 < value < -9))
    far = distance > 1 and abs(value) > 2 * max(-low, high) and not may_stray
    may_be = distance > 1 or (abs(value) > 9 and count > 2 and (stands_out or distance > 0.1))
    return far or value < 0 <= low or (fractions and stands_out), may_be
