"""What the columns of a table are. We know our own features and PyRadiomics'; the user names any others."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

import pandas as pd

from lungtexture import columns
from lungtexture.errors import InputError
from lungtexture.io.tables import find_column, is_identifier, plain_name
from lungtexture.models.data.parsing import as_text, listed

_MARKS = frozenset(("settings_id", "not_features", "table_version"))
_NUMBERED = "(?:id|no|nr|number|code|key)"
_USUAL_NAMES = {
    "patient": (
        f"(patient|subject|participant|person){_NUMBERED}?",
        f"(pat|pt|subj){_NUMBERED}|pid|mrn",
        "patientname",
    ),
    "case": (f"case{_NUMBERED}?", f"id|(sample|nodule){_NUMBERED}?"),
    "site": (f"(site|centre|center|institution|hospital){_NUMBERED}?",),
    "volume": (
        "volumemm3",
        ".*originalshape(mesh|voxel)?volume",
        "(tumou?r|lesion|nodule|gtv|morph)?vol(ume)?(mm3|cm3|cc|ml)?",
    ),
}
_PYRADIOMICS = re.compile(r"(?!diagnostics).+_(?:shape|shape2D|firstorder|gl[a-z]{1,3}m|ng[a-z]dm)_\w+", re.I)


def named_column(table: pd.DataFrame, name: str, role: str) -> str:
    """The column that the user named for a role."""
    if (found := find_column(table, name)) is None:
        others = table.columns.drop([*recognised_features(table), *table.filter(like="diagnostics_")])
        raise InputError(f"There is no column '{name}' for the {role}. The columns include: {listed(others, 30)}.")
    return found


def role_column(table: pd.DataFrame, role: str, name: str | None = None) -> str | None:
    """The column of the "case", "patient", "site" or "volume": the named one, or else one with a usual name."""
    if name:
        return named_column(table, name, role)
    plain = {name: plain_name(name) for name in table.columns}
    return next((name for usual in _USUAL_NAMES[role] for name in plain if re.fullmatch(usual, plain[name])), None)


def id_columns(table: pd.DataFrame, case: str | None = None, patient: str | None = None) -> tuple[str | None, ...]:
    """The columns of the case and the patient. Failing both, the case is any column of IDs, or PyRadiomics' `Image`."""
    case, patient = role_column(table, "case", case), role_column(table, "patient", patient)
    if case is None and patient is None:
        free = (name for name in table.columns if plain_name(name) not in ("lesion", "region", "reader"))
        case = next((name for name in free if is_identifier(name) and as_text(table[name]).nunique() > 1), None)
    return case or (None if patient else find_column(table, "Image")), patient


def own_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """One of our tables with its reserved headers as we spell them, should a spreadsheet have changed them."""
    spelling = {plain_name(name): name for name in columns.RESERVED}
    changes = {name: own for name in table.columns if (own := spelling.get(plain_name(name))) and own not in table}
    return table.rename(columns=changes) if _MARKS.intersection([*table.columns, *changes.values()]) else table


def is_ours(table: pd.DataFrame) -> bool:
    names = set(table.columns)
    return bool(_MARKS & names) or ({"case", "region"} <= names and any(map(columns.is_feature_name, names)))


def recognised_features(table: pd.DataFrame) -> list[str]:
    """In our tables these are the catalogue's, so a column that a user added, such as `sabr_dose`, is none."""
    if not is_ours(table):
        return list(filter(_PYRADIOMICS.fullmatch, table.columns))
    from lungtexture.features.catalogue import entries

    known = re.compile(rf"(?:^|_)(?:{'|'.join(entries())})(?:_[23](?:_5)?d\w*)?(?:_per_mm3)?$|^riesz_")
    lists = set(as_text(table["not_features"])) if "not_features" in table else set()
    carried = {plain_name(name) for names in lists for name in names.split(columns.LIST_SEPARATOR)}
    return [name for name in table if known.search(name.lower().replace(" ", "_")) and plain_name(name) not in carried]


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The names that equal or match any of the patterns, in any letter case, with or without their region."""
    exact = {pattern.casefold() for pattern in patterns}
    wild = [pattern for pattern in exact if "*" in pattern or "?" in pattern]

    def matches(name: str) -> bool:
        return name in exact or any(fnmatchcase(name, pattern) for pattern in wild)

    return [name for name in names if matches(name.casefold()) or matches(name.casefold().rpartition("/")[2])]


def settings_id(table: pd.DataFrame) -> str | None:
    """The fingerprint of the extraction settings, ours or PyRadiomics'. Rows that disagree are refused."""
    if pd.to_numeric(table.get("table_version", pd.Series([0])), errors="coerce").max() > columns.FORMAT_VERSION:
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
