"""Each lesion's size and texture over its visits, laid out for small SVG charts."""

from __future__ import annotations

import datetime
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lungtexture.analysis import published

if TYPE_CHECKING:
    import pandas as pd

_DAYS_PER_MONTH = 30.4375
_PLOT_LEFT, _PLOT_WIDTH, _PLOT_BOTTOM, _PLOT_HEIGHT = 24, 166, 76, 58
_LABEL_WIDTH = 36
_SMALLEST_SPAN = 0.2
"""The vertical axis spans at least this share of the values, so that noise does not look like growth."""
_TEXTURES = (
    (("sabr_entropy", "entropy (bits)"), ("cm_joint_entr", "entropy (bits)"), ("ih_entropy", "histogram entropy")),
    (("sabr_sd", "SD (HU)"), ("stat_mean", "mean (HU)")),
)
Row = Mapping[str, Any]


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    months: float
    value: float
    case: str
    is_labelled: bool


@dataclass(frozen=True)
class Course:
    name: str
    clock: str
    charts: tuple[tuple[Mark, ...], ...]
    caution: str | None


def courses(table: pd.DataFrame) -> tuple[list[str], list[Course]]:
    """The charts' titles, and a course for each patient, lesion and reader that has two dated visits or more."""
    good = table[table["status"] == "ok"]
    if good.empty:
        return [], []
    measures = dict(_measures(good))
    scanner = ["kernel", "slice_thickness_mm", "scanner_model", "contrast"]
    facts = ["case", "patient", "lesion", "region", "months_since_sabr", "scan_date", *scanner]
    wanted = [*facts, *(["reader"] if "reader" in good else []), *{column for _, column in measures.values()}]
    lesions: dict[tuple[str, ...], dict[str, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in good[wanted].astype(object).where(good[wanted].notna(), None).to_dict("records"):
        lesions[row["patient"], row["lesion"], row.get("reader")][row["case"]][row["region"]] = row
    found = []
    for names, cases in lesions.items():
        visits = [next(iter(regions.values())) for regions in cases.values()]
        clock, times = _times(visits)
        if len(times) > 1 and len(set(times.values())) == len(times):
            charts = tuple(
                _marks(times, {case: regions.get(region, {}).get(column) for case, regions in cases.items()})
                for region, column in measures.values()
            )
            is_mixed = any(len({visit[name] for visit in visits}) > 1 for name in scanner)
            caution = "The visits were scanned differently." if is_mixed else None
            found.append(Course(", ".join(filter(None, names)), clock, charts, caution))
    return list(measures), found


def _measures(table: pd.DataFrame) -> Iterator[tuple[str, tuple[str, str]]]:
    regions = list(table["region"].unique())
    yield "Long axis (mm)", (regions[0], "long_axis_mm")
    if "whole" in regions:
        yield "Volume (mm³)", ("whole", "volume_mm3")
    region = next((name for name in (published.REGION, "outer", "whole") if name in regions), regions[0])
    for choices in _TEXTURES:
        found = ((column, label) for tag, label in choices for column in table if column.startswith(tag))
        if first := next(found, None):
            yield f"{region.replace('_', ' ').capitalize()}: {first[1]}", (region, first[0])


def _times(visits: Sequence[Row]) -> tuple[str, dict[str, float]]:
    """Months since SABR, or since the first scan where more visits have a date than have that."""
    months = {visit["case"]: visit["months_since_sabr"] for visit in visits if visit["months_since_sabr"] is not None}
    dates = {visit["case"]: datetime.date.fromisoformat(visit["scan_date"]) for visit in visits if visit["scan_date"]}
    if len(months) >= len(dates):
        return "months since SABR", months
    first = min(dates.values())
    return "months since the first scan", {case: (date - first).days / _DAYS_PER_MONTH for case, date in dates.items()}


def _marks(times: Mapping[str, float], values: Mapping[str, float | None]) -> tuple[Mark, ...]:
    points = sorted((times[case], value, case) for case, value in values.items() if case in times and value is not None)
    heights = [value for _, value, _ in points]
    if not points or not all(map(math.isfinite, heights)):
        return ()
    first, last = min(times.values()), max(times.values())
    middle = (min(heights) + max(heights)) / 2
    span = max(max(heights) - min(heights), _SMALLEST_SPAN * abs(middle)) or 1
    marks, labelled_x = [], -math.inf
    for months, value, case in points:
        x = round(_PLOT_LEFT + _PLOT_WIDTH * (months - first) / (last - first), 1)
        y = round(_PLOT_BOTTOM - _PLOT_HEIGHT * (0.5 + (value - middle) / span), 1)
        has_room = min(x - labelled_x, _PLOT_LEFT + _PLOT_WIDTH - x or math.inf) >= _LABEL_WIDTH
        marks.append(Mark(x, y, round(months, 1), value, case, has_room))
        labelled_x = x if has_room else labelled_x
    return tuple(marks)
