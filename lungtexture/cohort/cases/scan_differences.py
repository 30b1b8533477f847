"""Differences between a cohort's scans that show in its texture features."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_MOST_LISTED = 8


def mixed_scans(scans: pd.DataFrame) -> tuple[str, ...]:
    """A sentence for each thing that differs. `scans` has a row for each scan, with the columns of `features.csv`."""
    maker, model = (scans[name].astype(object).fillna("").astype(str) for name in ("manufacturer", "scanner_model"))
    facts = {
        "slice thickness": scans["slice_thickness_mm"].dropna().map(lambda mm: f"{round(mm, 2):g} mm"),
        "reconstruction kernel": scans["kernel"].dropna(),
        "scanner": (maker + " " + model).str.strip().loc[lambda names: names != ""],
        "use of contrast": scans["contrast"].dropna(),
    }
    notes = []
    for name, values in facts.items():
        counts = values.value_counts()
        if len(counts) > 1:
            listed = ", ".join(f"{value} ({count})" for value, count in counts.head(_MOST_LISTED).items())
            more = f" and {len(counts) - _MOST_LISTED} more" if len(counts) > _MOST_LISTED else ""
            notes.append(f"The scans differ in {name}, which changes texture: {listed}{more}.")
    return tuple(notes)
