"""Numbers that stand for "missing", such as -999, and how much of a table is missing."""

from __future__ import annotations

import numpy as np
import pandas as pd

from lungtexture.models.data.parsing import listed
from lungtexture.notes import Note

_LONG = [float(f"{digit * length}{end}") for digit in "789" for length in range(3, 10) for end in ("", ".9", ".99")]
_LONG += [998, 9998]
_SHORT = [9, 77, 88, 98, 99, 99.9, 99.99]
_FAR_FOR_ANY_NUMBER = 10
_MUCH_MISSING = 0.2


def without_codes(table: pd.DataFrame, notes: list[Note], known: np.ndarray | None = None) -> pd.DataFrame:
    """The table with its codes as missing values. `known` are further rows to judge them by, as a model's range."""
    values = table.to_numpy()
    coded = _codes(values if known is None else np.vstack([values, known]))[: len(values)]
    if coded.any():
        codes = listed(f"{code:g}" for code in np.unique(values[coded]))
        text = (
            f"{codes} is read as a code for 'missing', since it does not fit the other values of "
            f"{listed(table.columns[coded.any(axis=0)])} ({coded.sum()} cells)."
        )
        notes.append(Note("missing-code", text))
    return table.mask(coded) if coded.any() else table


def gaps(features: pd.DataFrame) -> list[Note]:
    """A note on the features that are imputed for many rows."""
    shares = features.isna().mean().sort_values(ascending=False, kind="stable")
    many = [f"{name} ({share:.0%})" for name, share in shares[shares > _MUCH_MISSING].items()]
    return [Note("much-missing", f"Often missing, and filled with medians: {listed(many)}.")] if many else []


def _codes(values: np.ndarray) -> np.ndarray:
    """A code is a customary one that does not fit its column, or a repeated whole number very far from the rest.

    It does not fit if it lies further from the other values than they span, if it alone is negative, or if it recurs
    among fractions. So -999 HU stays a number where the lung's other values are near it.
    """
    long = np.isin(np.abs(values), _LONG)
    customary = long | np.isin(np.abs(values), _SHORT) | (values == -1)
    coded = np.zeros(values.shape, bool)
    extremes = [values == reduce(values) for reduce in (np.fmin.reduce, np.fmax.reduce)]
    suspect = customary | (np.any([each & (each.sum(axis=0) > 1) for each in extremes], axis=0) & (values % 1 == 0))
    for column in np.flatnonzero(suspect.any(axis=0)):
        cells = values[:, column]
        for value in np.unique(cells[suspect[:, column]]):
            rest = cells[(cells != value) & ~customary[:, column] & ~np.isnan(cells)]
            if len(distinct := np.unique(rest)) < 2:
                continue
            here, span = cells == value, distinct[-1] - distinct[0]
            distance, repeated = max(distinct[0] - value, value - distinct[-1]) / span, here.sum() > 1
            if customary[here, column][0]:
                is_long = long[here, column][0]
                far = distance > 1 and (is_long or repeated or value < -1)
                alone_negative = value < 0 <= distinct[0] and (value < -1 or (repeated and len(distinct) > 4))
                found = far or alone_negative or (is_long and repeated and (rest % 1 != 0).mean() > 0.8)
            else:
                found = value != 0 and len(distinct) > 4 and distance > _FAR_FOR_ANY_NUMBER and here.sum() < len(rest)
            coded[here, column] = found
    return coded
