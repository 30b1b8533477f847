"""What a study found, as tables and figures, and the page that shows them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lungtexture.models.evaluation.intervals import Estimate
from lungtexture.report.page import embed, number, render

Row = dict[str, Any]

_DETAILS = {"_sd": "SD", "_q1": "Q1", "_q3": "Q3"}
"""A column with one of these endings is shown in small print beside the column that it describes."""
_HEADINGS = {
    "auc": "AUC",
    "c_index": "C-index",
    "fpr": "FPR",
    "fnr": "FNR",
    "ccc": "CCC",
    "icc": "ICC(1,1)",
    "icc_2_1": "ICC(2,1)",
    "icc_3_1": "ICC(3,1)",
    "median_icc": "Median ICC",
    "median_ccc": "Median CCC",
    "p": "p",
    "p_holm": "p, Holm",
    "p_welch": "p, Welch",
    "p_normal": "p, normality",
}


@dataclass(frozen=True)
class Table:
    """Rows of text, numbers and `Estimate`s, which are also written to `name`.csv. The page shows `most_shown`."""

    name: str
    rows: Sequence[Row]
    caption: str
    most_shown: int = 100

    def frame(self) -> pd.DataFrame:
        """With each estimate's interval in the columns NAME_low and NAME_high."""
        return pd.DataFrame([_flat(row) for row in self.rows])


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str


Sections = dict[str, list[Table | Picture]]


@dataclass(frozen=True)
class Findings:
    """`summary` states the result that was fixed in advance, and `metrics` holds its figures."""

    summary: str
    methods: str
    metrics: Mapping[str, Any]
    sections: Sections = field(default_factory=dict)

    @property
    def tables(self) -> list[Table]:
        return [part for parts in self.sections.values() for part in parts if isinstance(part, Table) and part.rows]


def study_report(title: str, paper: str, findings: Findings, warnings: Sequence[str], batch_report: str) -> str:
    """One self-contained page. `batch_report` is the relative path of the page with each case's outline."""
    sections = {
        heading: [_shown(part) for part in parts if isinstance(part, Picture) or part.rows]
        for heading, parts in findings.sections.items()
    }
    context = {"study": title, "paper": paper, "warnings": warnings, "batch_report": batch_report}
    return render("study.html", findings=findings, sections=sections, **context)


def _flat(row: Row) -> Row:
    flat: Row = {}
    for name, cell in row.items():
        if isinstance(cell, Estimate):
            flat |= {name: cell.value, f"{name}_low": cell.low, f"{name}_high": cell.high}
        else:
            flat[name] = cell
    return flat


def _shown(part: Table | Picture) -> dict[str, Any]:
    if isinstance(part, Picture):
        return {"picture": embed(part.figure), "width": round(95 * part.figure.get_figwidth()), "caption": part.caption}
    rows = part.rows[: part.most_shown]
    names = list(dict.fromkeys(name for row in rows for name in row if not name.endswith(tuple(_DETAILS))))
    is_text = {name: any(isinstance(row.get(name), str) for row in rows) for name in names}
    return {
        "table": part,
        "caption": part.caption,
        "columns": [(_HEADINGS.get(name, name.replace("_", " ").capitalize()), is_text[name]) for name in names],
        "rows": [_cells(row, above, names) for above, row in pairwise([{}, *rows])],
    }


def _cells(row: Row, above: Row, names: list[str]) -> list[dict[str, str]]:
    """Leading text that repeats the row above is left out."""
    same = len(list(takewhile(lambda name: isinstance(row.get(name), str) and row[name] == above.get(name), names)))
    return [
        {
            "text": "" if place < same else _text(name, row.get(name)),
            "aside": ", ".join(
                f"{word} {number(row[name + end], 2)}" for end, word in _DETAILS.items() if name + end in row
            ),
            "interval": _interval(row.get(name)),
        }
        for place, name in enumerate(names)
    ]


def _text(name: str, cell: object) -> str:
    if isinstance(cell, Estimate):
        return "–" if math.isnan(cell.value) else f"{cell.value:z.2f}"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float) and (name == "p" or name.startswith("p_")) and math.isfinite(cell):
        return "< 0.001" if cell < 0.001 else f"{cell:.3f}"
    return number(cell) if cell is None or isinstance(cell, float) else str(cell)


def _interval(cell: object) -> str:
    return f"{cell.low:.2f} to {cell.high:.2f}" if isinstance(cell, Estimate) and not math.isnan(cell.value) else ""
