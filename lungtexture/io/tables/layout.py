"""Where a table lies among its first rows, and how large it may be."""

from __future__ import annotations

import statistics
from collections import Counter
from pathlib import Path

from lungtexture.errors import InputError
from lungtexture.io.tables.cells import NUMBER

MOST_ROWS = 2_000_000
MOST_COLUMNS = 100_000
LARGEST_BYTES = 2**31
SAMPLE_ROWS = 60
_ALWAYS_UNPACKED, _MOST_PACKING = 2**24, 100

Rows = list[list[str]]


def most_bytes(path: Path) -> int:
    """What a file may unpack to. No real table packs a hundredfold."""
    return min(LARGEST_BYTES, max(_ALWAYS_UNPACKED, _MOST_PACKING * path.stat().st_size))


def too_large(limit: int, what: str) -> InputError:
    return InputError(f"it holds more than {limit:,} {what}. Split the table, or copy its filled cells to a new file.")


def separator_fit(rows: Rows) -> tuple[bool, int, int]:
    """How well a separator splits the rows: into several cells, under a header of words, equally often."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and extent(row))
    if not widths:
        return False, 0, 0
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    first = next(row for row in rows if len(row) == width and extent(row))
    return not _is_numbers(first), count, width


def extent(row: list[str]) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _is_numbers(row: list[str]) -> bool:
    """Whether a row can't be a header, since half of it is numbers."""
    filled = [cell.strip() for cell in row[:200] if cell.strip()]
    return 2 * sum(NUMBER.fullmatch(cell.replace(",", ".")) is not None for cell in filled) >= len(filled)


def header_row(rows: Rows) -> int:
    """The first row that is as wide as the table and mostly filled. Titles and notes above it are narrower."""
    extents = [extent(row) for row in rows]
    if not any(extents):
        raise InputError("it is empty. Give a table with a header row.")
    usual = statistics.median_high([each for each in extents if each > 1] or [1])
    wide = [place for place, each in enumerate(extents) if each >= usual]
    full = [place for place in wide if 2 * sum(bool(cell.strip()) for cell in rows[place]) >= extents[place]]
    worded = [place for place in full if not rows[place][0].startswith("#") or rows[place][0].strip() == "#"]
    start = (worded or full or wide)[0]
    if _is_numbers(rows[start]):
        raise InputError(f"line {start + 1} holds values, and no line above it names every column. Add a header row.")
    return start
