"""Keeping names and birth dates that serve as IDs out of scores, reports and models."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

STAND_IN = re.compile(r"(?:case|patient|row) \d+|scan-[0-9a-f]{6,}")
"""What is shown for an ID that is private or absent, and what an image file without one is called."""
_HEADER = re.compile(r"name|birth|dob", re.IGNORECASE)
_PATH = re.compile(r"\\|/.*/|\.(?:nii|nrrd|nhdr|mh[ad]|dcm)", re.IGNORECASE)
_NAME = re.compile(r"[^\W\d](?:\^|, ?)[^\W\d]|^\D*[^\W\d]{2} [^\W\d]{2}\D*$")
_WORD = re.compile(r"(?<![^\W_])(?![a-f]+(?![^\W\d_]))[^\W\d_]{4,}")
"""Four letters or more at the start of a part of an ID, other than those of a hexadecimal number."""
_BIRTH_DATE = re.compile(
    r"(?<!\d)(?:19\d\d\D?[01]\d\D?[0-3]\d|[0-3]\d[0-3]\d19\d\d|\d\d?[-./]\d\d?[-./](?:19|(?=[3-9]))\d\d)(?!\d)"
)


def shown_ids(keys: pd.DataFrame, case: str | None, patient: str | None) -> pd.DataFrame:
    """The keys, with private IDs numbered in the order of the table. `case` and `patient` are their columns' names."""
    shown = keys.copy()
    for key, column in (("case", case or patient), ("patient", patient or case)):
        if is_private(column or "", keys[key]):
            shown[key] = [f"{key} {number + 1}" for number in pd.factorize(keys[key])[0]]
    return shown


def is_private(column: str, ids: Iterable[str]) -> bool:
    """Whether IDs may tell who a patient is: by their header, as paths, as names, or by birth dates."""
    distinct = set(ids)
    if _HEADER.search(column) or any(_PATH.search(each) or _NAME.search(each) or _is_name(each) for each in distinct):
        return True
    # A study's codes share a few words, whereas each patient has a name of their own.
    words = [set(_WORD.findall(each.casefold())) for each in distinct]
    counts = Counter(word for found in words for word in found)
    own_word = sum(any(counts[word] <= max(len(distinct) / 4, 1) for word in found) for found in words)
    named = own_word if len(counts) > max(4, len(distinct) / 6) else 0
    return 2 * max(named, sum(bool(_BIRTH_DATE.search(each)) for each in distinct)) > len(distinct)


def _is_name(text: str) -> bool:
    """Words that start with a capital, and no number. A random code may be all capitals."""
    return len(text) > 2 and text.istitle() and not any(map(str.isdigit, text))
