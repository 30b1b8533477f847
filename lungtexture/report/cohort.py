"""A batch run's report: what failed, a contact sheet with the doubtful contours first, and each lesion's visits."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from lungtexture.io.results_folder import REPORT
from lungtexture.notes import Note, Severity
from lungtexture.palette import colour_of
from lungtexture.report import page
from lungtexture.report.cohort_thumbnails import Thumbnail
from lungtexture.report.cohort_visits import courses

CONTOURS_PER_PAGE = 300
COURSES_PER_PAGE = 150


class Tile(NamedTuple):
    """A measured row of the cases table. `row` is its first in the table of features."""

    label: str
    row: Mapping[str, Any]
    thumbnail: Thumbnail
    file_name: str
    notes: Sequence[Note]
    outline_notes: Sequence[Note]

    @property
    def doubts(self) -> list[Note]:
        return [note for note in self.outline_notes if note.severity > Severity.INFO]


def cohort_pages(
    table: pd.DataFrame, tiles: Sequence[Tile], failures: Sequence[tuple[str, str]], notes: Sequence[Note]
) -> dict[str, str]:
    """Each page by its file's name. What the first can't hold goes into a folder beside it."""
    counts = Counter(code for tile in tiles for code in {note.code for note in tile.notes})
    examples = {note.code: note for tile in tiles for note in tile.notes}

    def urgency(notes: Sequence[Note]) -> tuple[int, float]:
        rarity = sum(math.log((len(tiles) + 1) / counts[code]) for code in sorted({note.code for note in notes}))
        return max((note.severity for note in notes), default=-1), rarity

    tiles = sorted(tiles, key=lambda tile: (urgency(tile.doubts), urgency(tile.notes)), reverse=True)
    titles, visits = courses(table)
    pages = max(1, math.ceil(len(tiles) / CONTOURS_PER_PAGE), math.ceil(len(visits) / COURSES_PER_PAGE))
    names = [REPORT, *(f"report/page-{number}.html" for number in range(2, pages + 1))]
    summary = {
        "Patients": table["patient"].nunique(),
        "Scans": table["case"].nunique(),
        "Lesions measured": len(tiles),
        "Failed": len(failures),
        "Doubtful": sum(bool(tile.doubts) for tile in tiles),
        "Corrected": sum(tile.row["outline"] == "corrected" for tile in tiles),
        "Settings": table["settings_id"].iloc[0],
    }
    return {
        name: page.render(
            "cohort.html",
            place=place,
            links=[("../" if place else "") + link for link in names],
            summary=summary,
            notes=notes,
            failures=failures,
            kinds=[(examples[code], counts[code]) for code in sorted(examples, key=lambda code: -counts[code])],
            tiles=tiles[place * CONTOURS_PER_PAGE : (place + 1) * CONTOURS_PER_PAGE],
            colour=colour_of("whole"),
            titles=titles,
            courses=visits[place * COURSES_PER_PAGE : (place + 1) * COURSES_PER_PAGE],
        )
        for place, name in enumerate(names)
    }
