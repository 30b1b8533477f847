"""What the cells of a table mean: which are IDs, how numbers are spelt, and which text a spreadsheet would run."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from lungtexture.errors import InputError

NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "nan", "null", "none", "-", "–", "—", ".", "?", "#n/a", "#div/0!", "#value!", "#num!")
)
YES = frozenset(
    ("1", "true", "yes", "y", "positive", "event", "dead", "died", "deceased", "malignant", "recurrence", "recurred")
)
NO = frozenset(
    ("0", "-1", "false", "no", "n", "negative", "censored", "alive", "living", "benign", "injury", "no recurrence")
)
UNKNOWN = frozenset(("na", "n/a", "n.a.", "nan", "#n/a", "?", "unknown", "missing"))
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_SUMMARY = re.compile(r"(?:grand )?totals?:?|sum|mean|average|```", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].{1,12}[)\]]|[^\d\s]{1,6}[23]?")
_SPELLING = str.maketrans({"−": "-", "\u2019": " ", "'": " "})
_SPACED = re.compile(r"[+-]?\d{1,3}(?: \d{3})+(?:[.,]\d*)?", re.ASCII)
_WITH_POINT = re.compile(rf"{NUMBER.pattern}|[+-]?[1-9]\d{{0,2}}(?:,\d{{3}})+(?:\.\d*)?", NUMBER.flags)
_SWAP_MARKS = str.maketrans(".,", ",.")
_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that a number would not give back."""
_IDENTIFIERS = frozenset(
    ("case", "patient", "lesion", "region", "series", "reader", "subject", "mrn", "lungtextureversion")
)
_ID_ENDING = re.compile(r"(?i:(?:^|[\W_]|case|patient|subject|lesion)u?id)$|[a-z]U?I[Dd]$")
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def plain_name(name: str) -> str:
    """A header without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold() or name


def is_identifier(name: str) -> bool:
    """Whether a column is named as IDs are. PyRadiomics' `glcm_Id` is a feature: the inverse difference."""
    plain = plain_name(name)
    return plain in _IDENTIFIERS or (_ID_ENDING.search(name.strip()) is not None and "glcm" not in plain)


def guard(text: str) -> str:
    """Keep a spreadsheet from taking text for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def typed_columns(cells: pd.DataFrame, identifiers: Collection[str], separator: str) -> pd.DataFrame:
    """Turn the text columns that hold numbers into numbers, and drop empty rows.

    A column whose numbers read either way, such as 1,250, follows the table's other columns. Failing that, a point is
    a decimal point, a comma is a decimal comma between semicolons, and anything else is refused.
    """
    cells = _without_frills(cells.dropna(how="all"))
    numeric = cells.select_dtypes("number")
    texts = {
        name: [unguard(str(cell).strip()) for cell in column.to_numpy(object, na_value="")]
        for name, column in cells.drop(columns=numeric.columns).items()
    }
    readings = {name: _readings(set(column)) for name, column in texts.items() if name not in identifiers}
    marks = {mark for found in readings.values() if len(found) == 1 for mark in found}
    marks |= {"."} if numeric.shape[1] else set()
    converted = {
        name: _numbers(column, _choose(name, readings[name], marks, separator))
        if readings.get(name)
        else np.array([cell or np.nan for cell in column], object)
        for name, column in texts.items()
    }
    return (
        numeric.join(pd.DataFrame(converted, cells.index).infer_objects())[cells.columns].rename(columns=unguard).copy()
    )


def _readings(cells: set[str]) -> dict[str, dict[str, float]]:
    """The value of each cell, for each decimal mark with which the whole column is numbers."""
    spelt = {cell: _respelt(cell) for cell in cells if cell.casefold() not in _MISSING}
    if any(map(_CODE.fullmatch, spelt)):
        return {}
    readings = {}
    for mark, texts in ((".", spelt), (",", {cell: text.translate(_SWAP_MARKS) for cell, text in spelt.items()})):
        if all(map(_WITH_POINT.fullmatch, texts.values())):
            readings[mark] = {cell: float(text.replace(",", "")) for cell, text in texts.items()}
    return readings


def _respelt(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).translate(_SPELLING).strip()
    if negative := _NEGATIVE.fullmatch(text):
        return "-" + (negative[1] or negative[2])
    return text.replace(" ", "") if _SPACED.fullmatch(text) else text


def lone_number(cell: str) -> float | None:
    """The number in a cell of a column that stayed text. A comma counts only where it can be read one way."""
    readings = [values.get(cell) for values in _readings({cell}).values()]
    return readings[0] if len(readings) == 1 or (readings and "," not in cell) else None


def _without_frills(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop a row of units under the header and rows of totals at the end."""
    if len(cells) > 1 and pd.isna(cells.iloc[0, 0]):
        (_, words), (_, below) = cells.iloc[:2].dropna(axis=1, subset=cells.index[:1]).iterrows()
        if all(_UNIT.fullmatch(str(word).strip()) for word in words) and _readings(set(map(str, below.dropna()))):
            cells = cells.iloc[1:]
    while len(cells) and is_summary(cells.iloc[-1]):
        cells = cells.iloc[:-1]
    return cells


def is_summary(row: pd.Series) -> bool:
    """A label such as "Total", some numbers, and some empty cells: anything else may be a case of that name."""
    if not _SUMMARY.fullmatch(str(row.iloc[0]).strip()):
        return False
    return bool(row.hasnans and _readings(set(map(str, row.iloc[1:].dropna()))))


def _choose(name: str, readings: dict[str, dict[str, float]], marks: set[str], separator: str) -> dict[str, float]:
    if len(readings) == 1 or readings["."] == readings[","]:
        return next(iter(readings.values()))
    cell = min(cell for cell, value in readings["."].items() if value != readings[","][cell])
    decimal = "." if "." in cell else ","
    if marks == {decimal} or (not marks and (decimal == "." or separator == ";")):
        return readings[decimal]
    raise InputError(
        f"'{cell}' in the column '{name}' could be {readings['.'][cell]:g} or {readings[','][cell]:g}. "
        "Save the table without thousands separators, and with one decimal mark throughout."
    )


def _numbers(cells: list[str], values: dict[str, float]) -> np.ndarray:
    numbers = np.array([values.get(cell, np.nan) for cell in cells], float)
    whole = cells and all(_respelt(cell).lstrip("+-").isdigit() for cell in set(cells))
    return numbers.astype(np.int64) if whole else numbers
