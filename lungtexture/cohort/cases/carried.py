"""Which other columns of a cases table ride along into results. Only what can't be a name or a date does unasked."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pandas as pd

from lungtexture.columns import KEYS
from lungtexture.errors import InputError
from lungtexture.io.tables import NO, UNKNOWN, YES, find_column, plain_name
from lungtexture.notes import Note, Severity

LEFT_OUT = "columns-left-out"
_KNOWN = re.compile(
    r"sex|gender|[cp]?[tnm]?stage|overallstage|histology|lung|side|lobe|site|center|centre|institution|hospital"
    r"|visit|timepoint|session|repeat|kernel|manufacturer|scannermodel"
    r"|(?:local)?recurrence|suspicious|malignant|label|outcome|status|(?:deadstatus)?event|death|dead"
)
"""Columns of categories, by `plain_name`."""
_YES_OR_NO = YES | NO | UNKNOWN | {"-", "x", "t", "f", "fibrosis", "scar", "wahr", "falsch", "vrai", "faux"}
_YES_OR_NO |= {"j", "ja", "nein", "nee", "nej", "oui", "non", "si", "sí", "sì", "sim", "não", "да", "нет", "是", "否"}
_NO_CATEGORY = re.compile(r"\d[-./]\w+[-./]\d|\b(?:19|20)\d\d\b|\d{6}|[\\^\n]|\.[a-z]{2,4}$|.{41}", re.IGNORECASE)
"""A date, a long number, a path, a name as DICOM writes it, or a sentence."""
_BIRTH = re.compile(r"birth|\bborn\b|\bd\W?o\W?b\b|\bgeb(?:\b|urt|oor|oren|dat)|naissance|nacim|nasci|f[öø]d[es]", re.I)
_CALENDARS = {8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"), 6: ("%y%m%d", "%d%m%y", "%m%d%y", "%Y%m")}
_DATE_RANGES = ((1900, 2039), (7306, 51136))
"""Years, and the days of 1920 to 2039 as a spreadsheet counts them."""
_SMALLEST_CODE = 10**8
_MOST_LISTED = 30


def carried_columns(
    others: pd.DataFrame, keep: Sequence[str], ours: Sequence[str]
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Those of `others` that are harmless, named in `keep`, or read as `ours`; and a note on the rest."""
    for name in keep:
        if not (find_column(others, name) or name in KEYS):
            raise InputError(f"There is no column '{name}' to keep. The choices are: {', '.join(others):.400}.")
    named = {*ours, *(find_column(others, name) for name in keep)}
    rest = [name for name in others if name not in named and not _is_harmless(name, others[name].dropna())]
    more = f" and {len(rest) - _MOST_LISTED} more" if len(rest) > _MOST_LISTED else ""
    text = (
        "These columns may hold names, dates or personal numbers, and are left out of the results: "
        f"{', '.join(map(repr, rest[:_MOST_LISTED]))}{more}. To have one there, name it with `keep=`."
    )
    return others.drop(columns=rest), (Note(LEFT_OUT, text, Severity.INFO),) if rest else ()


def _is_harmless(name: str, cells: pd.Series) -> bool:
    if _BIRTH.search(name.replace("_", " ")):
        return False
    if pd.api.types.is_numeric_dtype(cells):
        return not _are_dates_or_codes(cells)
    texts = set(map(str, cells))
    is_category = _KNOWN.fullmatch(plain_name(name)) and not any(map(_NO_CATEGORY.search, texts))
    return bool(is_category) or {text.casefold() for text in texts} <= _YES_OR_NO


def _are_dates_or_codes(numbers: pd.Series) -> bool:
    """Such as 19500312, 120350 or 18334 for one day, or a national ID number, which often starts with it."""
    numbers = numbers[~numbers.between(-_SMALLEST_CODE, 0)].abs()  # Those stand for "unknown"; less is Unix time.
    if numbers.empty or numbers.max() < _DATE_RANGES[0][0] or (numbers % 1).any():
        return False
    digits = numbers.map("{:.0f}".format).where(numbers > 10_000)
    shares = [
        pd.to_datetime(padded.where(padded.str.len() == width), format=calendar, errors="coerce").notna().mean()
        for width, calendars in _CALENDARS.items()
        for padded in [digits.str.zfill(width)]
        for calendar in calendars
    ]
    in_range = max(numbers.between(*ends).mean() for ends in _DATE_RANGES)
    return max(*shares, (numbers >= _SMALLEST_CODE).mean()) >= 0.5 or in_range >= 0.8
