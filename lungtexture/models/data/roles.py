"""Which columns of a table are IDs, which are features, and which hold the volume, the site and the settings."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
import pandas as pd

from lungtexture import columns
from lungtexture.errors import InputError
from lungtexture.io.tables import find_column
from lungtexture.io.tables_cells import is_identifier, plain_name
from lungtexture.models.data.parsing import as_text, is_mostly_numbers, listed

Kind = Literal["lungtexture", "pyradiomics", "other"]

_MARKS = frozenset(("settings_id", "not_features", "table_version"))
_NUMBERED = "(?:id|no|nr|number|code|key)"
_PATIENT = (f"(?:patient|subject|participant|person){_NUMBERED}?", f"(?:pat|pt|subj){_NUMBERED}|pid|mrn", "patientname")
_CASE = (f"case{_NUMBERED}?", f"id|(?:sample|nodule){_NUMBERED}?")
_SITE = (f"(?:site|centre|center|institution|hospital){_NUMBERED}?",)
_VOLUME = (
    r".*originalshape(?:mesh|voxel)?volume",
    r"(?:tumou?r|lesion|nodule|gtv|morph)?vol(?:ume)?(?:mm3|cm3|cc|ml)?",
)
_PYRADIOMICS = re.compile(r"(?!diagnostics).+_(?:shape|shape2D|firstorder|gl[a-z]{1,3}m|ng[a-z]dm)_\w+", re.I)
_OUTCOME_WORDS = re.compile(
    r"surv\w*|os|[pdre]fs|l[rp]?fs|lrfs|dmfs|[cd]ss|tt[perdf]|time|duration|follow\w*|fu|(?:day|week|month|year)s?"
    r"|events?|\w*status|dead|death|died|alive|mortality|censor\w*|rec|failure|progression|metasta\w*"
    r"|outcome|labels?|target|class|suspicious|diagnosis"
)
_OUTCOME_STEMS = re.compile(r"surviv|recur|relaps|malignan|followup|timeto|death|days|months")
_BOOKKEEPING = re.compile(
    r"y|response|index|idx|row|no|nr|number|(?:unnamed|column|level)\d+|fold|split|batch|visit|timepoint|rep(?:eat|licate)?"
    r"|rater|observer|scan|session|.*date|dob"
)


def named_column(table: pd.DataFrame, name: str, role: str) -> str:
    """The column that the user named for a role."""
    if (found := find_column(table, name)) is None:
        others = [column for column in table.columns if not _is_radiomic(column)]
        raise InputError(f"There is no column '{name}' for the {role}. The columns include: {listed(others, 30)}.")
    return found


def id_columns(table: pd.DataFrame, case: str | None = None, patient: str | None = None) -> tuple[str | None, ...]:
    """The columns of the case and the patient. Failing the usual names, the case is any column that looks like IDs."""
    case = named_column(table, case, "ID") if case else _first(table, _CASE)
    patient = named_column(table, patient, "patient") if patient else _first(table, _PATIENT)
    if case is None and patient is None:
        candidates = [name for name in table.columns if plain_name(name) not in ("lesion", "region", "reader")]
        by_name = (name for name in candidates if is_identifier(name) and table[name].nunique() > 1)
        text = (name for name in table[candidates].select_dtypes(exclude="number") if _looks_like_ids(table[name]))
        case = next(by_name, None) or next(text, None)
    return case, patient


def other_id_columns(table: pd.DataFrame) -> list[str]:
    """The columns that are named as IDs are, or hold text as IDs do."""
    text = set(table.select_dtypes(exclude=["number", "bool"]))
    free = [name for name in table.columns if name not in columns.RESERVED]
    return [name for name in free if is_identifier(name) or (name in text and _looks_like_ids(table[name]))]


def site_column(table: pd.DataFrame, name: str | None) -> str | None:
    return named_column(table, name, "site") if name else _first(table, _SITE)


def volume_column(table: pd.DataFrame) -> str | None:
    return "volume_mm3" if "volume_mm3" in table else _first(table, _VOLUME)


def own_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """One of our tables with its reserved headers as we spell them, should a spreadsheet have changed them."""
    spelling = {plain_name(name): name for name in columns.RESERVED}
    changes = {name: own for name in table.columns if (own := spelling.get(plain_name(name))) and own not in table}
    return table.rename(columns=changes) if _MARKS.intersection([*table.columns, *changes.values()]) else table


def kind_of(table: pd.DataFrame) -> Kind:
    marked = _MARKS.intersection(table.columns)
    if marked or ({"case", "region"} <= set(table.columns) and any(map(columns.is_feature_name, table.columns))):
        return "lungtexture"
    return "pyradiomics" if any(map(_PYRADIOMICS.fullmatch, table.columns)) else "other"


def feature_columns(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The features, and the columns that are passed over though one might take them for features."""
    kind = kind_of(table)
    if kind == "pyradiomics":
        others = [name for name in table.select_dtypes("number") if not _is_radiomic(name)]
        return [name for name in table.columns if _PYRADIOMICS.fullmatch(name)], others
    if kind == "lungtexture":
        lists = set(as_text(table["not_features"])) if "not_features" in table else set()
        carried = {plain_name(name) for names in lists for name in names.split(columns.LIST_SEPARATOR)}
        named = [name for name in table.columns if columns.is_feature_name(name.casefold().replace(" ", "_"))]
        named = [name for name in named if plain_name(name) not in carried]
        return [name for name in named if not _is_outcome(name)], list(filter(_is_outcome, named))
    numeric = {name: _is_measurement(name, column) for name, column in table.items() if is_mostly_numbers(column)}
    return [name for name in numeric if numeric[name]], [name for name in numeric if not numeric[name]]


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The names that equal or match any of the patterns, in any letter case, with or without their region."""
    exact = {pattern.casefold() for pattern in patterns}
    wild = [pattern for pattern in exact if "*" in pattern or "?" in pattern]

    def matches(name: str) -> bool:
        return name in exact or any(fnmatchcase(name, pattern) for pattern in wild)

    return [name for name in names if matches(name.casefold()) or matches(name.casefold().rpartition("/")[2])]


def settings_id(table: pd.DataFrame) -> str | None:
    """The fingerprint of the extraction settings, ours or PyRadiomics'. Rows that disagree are refused."""
    versions = pd.to_numeric(table.get("table_version", pd.Series([0])), errors="coerce")
    if versions.max() > columns.FORMAT_VERSION:
        raise InputError("This table was written by a later LungTexture. Update LungTexture to read it.")
    name = find_column(table, "settings_id") or find_column(table, "diagnostics_Configuration_Settings")
    found = sorted(set(as_text(table[name])) - {""}) if name else []
    if len(found) > 1:
        raise InputError(
            f"The rows were extracted with {len(found)} different settings (see '{name}'), so their features can't be "
            "compared. Extract all cases with the same settings."
        )
    if found and plain_name(str(name)) != "settingsid":
        return "pyradiomics-" + hashlib.sha256(found[0].encode()).hexdigest()[:12]
    return found[0] if found else None


def _first(table: pd.DataFrame, patterns: Iterable[str]) -> str | None:
    plain = {name: plain_name(name) for name in table.columns}
    return next(
        (name for pattern in map(re.compile, patterns) for name in plain if pattern.fullmatch(plain[name])), None
    )


def _is_radiomic(name: str) -> bool:
    return bool(columns.is_feature_name(name) or _PYRADIOMICS.fullmatch(name) or name.startswith("diagnostics_"))


def _looks_like_ids(column: pd.Series) -> bool:
    """Text on every row that seldom repeats, unlike a diagnosis, and is no date."""
    name, varied = str(column.name), column.nunique() >= max(min(10, len(column)), len(column) / 6)
    other_use = _is_radiomic(name) or re.search("date|birth|dob", name, re.IGNORECASE) or is_mostly_numbers(column)
    return varied and column.notna().all() and not other_use


def _is_measurement(name: str, column: pd.Series) -> bool:
    """Whether a numeric column is neither an ID, an outcome, a fact of the scan nor a count of the rows."""
    plain = plain_name(name)
    if is_identifier(name) or name in columns.SCAN or _BOOKKEEPING.fullmatch(plain):
        return False
    if any(re.fullmatch(pattern, plain) for pattern in (*_PATIENT, *_CASE, *_SITE)):
        return False
    return not _is_outcome(name) and not _counts_rows(column)


def _is_outcome(name: str) -> bool:
    """Whether a column is named as outcomes and follow-up times are."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return any(_OUTCOME_WORDS.fullmatch(word.casefold()) for word in words) or bool(
        _OUTCOME_STEMS.search(plain_name(name))
    )


def _counts_rows(column: pd.Series) -> bool:
    """Whole numbers that only rise, or that are consecutive in any order."""
    if column.dtype.kind not in "iuf" or len(column) < 6:
        return False
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if not (np.isfinite(values) & (values == values.round())).all():
        return False
    return bool((np.diff(values) > 0).all() or (np.diff(np.sort(values)) == 1).all())
