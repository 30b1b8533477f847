"""One table from the rows' records."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lungtexture import __version__, columns
from lungtexture.cohort.cases.row import Case
from lungtexture.cohort.cases.table import Cases
from lungtexture.cohort.store.records import Record

if TYPE_CHECKING:
    import pandas as pd

_TEXT_FACTS = ("manufacturer", "scanner_model", "kernel")
"""Image files don't record these, so a column of the cases table may stand in."""


def status_of(record: Record) -> str:
    return f"failed: {record['failure']}" if "failure" in record else "ok"


def collect(cases: Cases, found: Iterable[Record], settings_id: str) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table in the order of `cases`, indexed by each row's place in it, and notes on the columns renamed."""
    import pandas as pd

    facts: list[dict[str, Any]] = []
    owners: list[int] = []
    blocks: list[tuple[int, np.ndarray, np.ndarray]] = []
    places: dict[str, int] = {}
    layouts: dict[tuple[str, ...], np.ndarray] = {}
    for place, (case, record) in enumerate(zip(cases, found, strict=True)):
        if "rows" in record:
            names = tuple(record["names"])
            if names not in layouts:
                layouts[names] = np.array([places.setdefault(name, len(places)) for name in names], int)
            blocks.append((len(facts), layouts[names], record["values"]))
        rows = record.get("rows") or [_failed_row(case, record, settings_id)]
        facts += [{**row, "patient": case.patient or row["patient"]} for row in rows]
        owners += [place] * len(rows)
    values = np.full((len(facts), len(places)), np.nan)
    for start, layout, block in blocks:
        values[start : start + len(block), layout] = block

    reserved = pd.DataFrame(facts, columns=list(columns.RESERVED))
    carried = cases.carried.iloc[owners].reset_index(drop=True)
    _fill_scanner_facts(reserved, carried)
    renamed = _free_names(list(carried.columns), [*columns.RESERVED, *places])
    reserved["not_features"] = columns.LIST_SEPARATOR.join(renamed.values())
    keys = list(columns.KEYS)
    features = pd.DataFrame(values, columns=list(places), copy=False)
    table = pd.concat([reserved[keys], carried.rename(columns=renamed), reserved.drop(columns=keys), features], axis=1)
    notes = tuple(
        f"The column '{old}' is called '{new}' in the results, which have their own use for that name."
        for old, new in renamed.items()
        if old != new
    )
    return table.set_axis(owners), notes


def _failed_row(case: Case, record: Record, settings_id: str) -> dict[str, Any]:
    return {
        "case": case.name,
        "patient": case.name,
        "lesion": case.lesion,
        "status": status_of(record),
        "warnings": "",
        "missing": "",
        "months_since_sabr": case.months,
        "settings_id": settings_id,
        "lungtexture_version": __version__,
        "table_version": columns.FORMAT_VERSION,
    }


def _fill_scanner_facts(reserved: pd.DataFrame, carried: pd.DataFrame) -> None:
    from lungtexture.io.tables import find_column

    for name in _TEXT_FACTS:
        if given := find_column(carried, name):
            reserved[name] = reserved[name].astype(object).where(reserved[name].notna(), carried[given])


def _free_names(names: Sequence[str], taken: Iterable[str]) -> dict[str, str]:
    """A name that any spelling of one of ours could mean gets `cases_` in front."""
    from lungtexture.io.tables_cells import plain_name

    ours, used = {plain_name(name) for name in taken}, set(names)
    renamed = {}
    for name in names:
        new = name.replace("|", "/")
        while plain_name(new) in ours or (new != name and new in used):
            new = f"cases_{new}"
        used.add(new)
        renamed[name] = new
    return renamed
