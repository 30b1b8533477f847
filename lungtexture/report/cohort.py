"""A batch run's report: what failed, a contact sheet with the doubtful contours first, and each lesion's visits."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lungtexture import columns
from lungtexture.io.atomic import write_text
from lungtexture.palette import colour_of
from lungtexture.report import page
from lungtexture.report.cohort_thumbnails import Thumbnail
from lungtexture.report.cohort_visits import courses

if TYPE_CHECKING:
    import pandas as pd

CONTOURS_PER_PAGE = 300
COURSES_PER_PAGE = 150
_MOST_FAILURES_NAMED = 200
_FIGURES = re.compile(r"(?:under )?(?<![\w'])-?\d+(?:\.\d+)?")
_ABOUT_A_REGION = re.compile(r"(?:The|The \w+|There is no) region |Region '")


@dataclass(frozen=True)
class Contour:
    """What the report needs of a row of the cases table, besides its rows of features."""

    label: str
    thumbnail: Thumbnail | None
    file_name: str | None


@dataclass(frozen=True)
class _Tile:
    contour: Contour
    long_axis_mm: float
    outline: str
    doubts: tuple[str, ...]
    """Warnings on the scan or the outline."""
    remarks: tuple[str, ...]
    """Warnings on single regions, which say little of the outline."""


def write_cohort_report(
    table: pd.DataFrame, contours: Sequence[Contour], path: Path, *, notes: Sequence[str] = ()
) -> None:
    """`table` is indexed by each row's place in `contours`. What one page can't hold goes into a folder beside it."""
    tiles, failures = _tiles(table, contours)
    kinds = Counter(kind for tile in tiles for kind in _kinds(tile.doubts + tile.remarks))

    def surprise(warnings: Sequence[str]) -> float:
        return sum(math.log((len(tiles) + 1) / kinds[kind]) for kind in _kinds(warnings))

    tiles = sorted(tiles, key=lambda tile: (-surprise(tile.doubts), -surprise(tile.remarks)))
    titles, visits = courses(table)
    pages = max(1, math.ceil(len(tiles) / CONTOURS_PER_PAGE), math.ceil(len(visits) / COURSES_PER_PAGE))
    names = [path.name, *(f"{path.stem}/page-{number}.html" for number in range(2, pages + 1))]
    summary = {
        "Patients": table["patient"].nunique(),
        "Scans": table["case"].nunique(),
        "Lesions measured": len(tiles),
        "Failed": len(contours) - len(tiles),
        "Doubtful": sum(bool(tile.doubts) for tile in tiles),
        "Corrected": sum(tile.outline == "corrected" for tile in tiles),
        "Settings": table["settings_id"].iloc[0],
    }
    for place, name in enumerate(names):
        html = page.render(
            "cohort.html",
            place=place,
            links=[("../" if place else "") + link for link in names],
            summary=summary,
            notes=notes,
            failures=failures,
            most_named=_MOST_FAILURES_NAMED,
            kinds=kinds.most_common(30),
            tiles=tiles[place * CONTOURS_PER_PAGE : (place + 1) * CONTOURS_PER_PAGE],
            colour=colour_of("whole"),
            titles=titles,
            courses=visits[place * COURSES_PER_PAGE : (place + 1) * COURSES_PER_PAGE],
        )
        write_text(path.parent / name, html)
    for stale in set(path.with_suffix("").glob("page-*.html")) - {path.parent / name for name in names}:
        stale.unlink()


def _tiles(table: pd.DataFrame, contours: Sequence[Contour]) -> tuple[list[_Tile], list[tuple[str, str]]]:
    tiles, failures = [], []
    firsts = table.loc[~table.index.duplicated(), ["status", "warnings", "long_axis_mm", "outline"]]
    for place, status, text, long_axis_mm, outline in firsts.itertuples():
        if status != "ok":
            failures.append((contours[place].label, status.removeprefix("failed: ")))
            continue
        warnings = [warning for warning in text.split(columns.LIST_SEPARATOR) if warning]
        remarks = tuple(filter(_ABOUT_A_REGION.match, warnings))
        doubts = tuple(warning for warning in warnings if warning not in remarks)
        tiles.append(_Tile(contours[place], long_axis_mm, outline, doubts, remarks))
    return tiles, failures


def _kinds(warnings: Sequence[str]) -> list[str]:
    """Warnings that differ only in their figures are of one kind."""
    return list(dict.fromkeys(_FIGURES.sub("…", warning) for warning in warnings))
