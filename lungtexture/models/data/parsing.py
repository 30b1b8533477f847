"""The cells of a table as IDs, numbers and yes-or-no outcomes. What is ambiguous is refused."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from lungtexture.errors import InputError
from lungtexture.io.tables import NO, UNKNOWN, YES


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed text, "" where a cell is empty. A whole number reads the same whether it is stored as 7 or as 7.0."""
    return pd.Series([_text(cell) for cell in column.tolist()], index=column.index, dtype=object)


def as_key(column: pd.Series) -> pd.Series:
    """Text for matching, in which letter case does not count."""
    return as_text(column).map(str.casefold)


def as_loose_key(column: pd.Series) -> pd.Series:
    """Text for matching, in which punctuation and leading zeros do not count either: `P-007` is `p7`."""
    keys = [" ".join(re.findall(r"(?!0)\d+|0(?!\d)|[^\W\d_]+", key)) or key for key in as_key(column)]
    return pd.Series(keys, index=column.index, dtype=object)


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """All columns as floats, with infinite values as missing ones. Text among the numbers is refused."""
    converted = {}
    for name in table.select_dtypes(exclude=["number", "bool"]):
        text = as_text(table[name])
        converted[name] = pd.to_numeric(text, errors="coerce")
        if (wrong := text[converted[name].isna() & (text != "")]).size:
            raise InputError(f"The column '{name}' holds '{wrong.iloc[0]:.40}' among its numbers. Correct or clear it.")
    values = (table.assign(**converted) if converted else table).to_numpy(dtype=float, na_value=np.nan)
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), index=table.index, columns=table.columns)


def is_mostly_numbers(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        return False
    return column.dtype.kind in "biuf" or 2 * pd.to_numeric(column, errors="coerce").count() > column.count()


def as_events(column: pd.Series, positive: str | None) -> tuple[np.ndarray, str]:
    """1, 0 or NaN for each cell, and the coding in words. `positive` is the value that means the event."""
    name, cells = str(column.name), as_key(column).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    cells = cells.mask(cells.isin(UNKNOWN), "")
    found = sorted(set(cells) - {""})
    yes = YES if positive is None else {positive.strip().casefold().removesuffix(".0")}
    if positive is None and "censor" in name.casefold():
        raise InputError(f"In '{name}', 1 could mean censored or the event. Name the event's value with `positive=`.")
    others = [value for value in found if value not in yes]
    if len(others) > 1 and not NO.issuperset(others) and len(found) > 2:
        raise InputError(
            f"'{name}' must have two values, but has {len(found)}: {listed(found)}. Recode or clear cells."
        )
    if positive is None and (not NO.issuperset(others) or {"0", "-1"} <= set(others)):
        raise InputError(
            f"'{name}' holds {listed(found)}, and it is not clear which means the event. "
            "Name that value with `positive=`, or recode the column as 0 and 1."
        )
    if len(others) == len(found) > 1 and positive is not None:
        raise InputError(f"'{name}' holds {listed(found)}, but never '{positive}'. Give one of those as `positive=`.")
    meant = [value for value in found if value in yes]
    coding = f"'{name}' is the event where it is {listed(meant)}, and none where it is {listed(others)}"
    return np.where(cells == "", np.nan, cells.isin(yes)), coding


def listed(names: Iterable[object], most: int = 6) -> str:
    """The first few names, and how many follow."""
    names = [f"{name!s:.80}" for name in names]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest if names else "nothing"


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
