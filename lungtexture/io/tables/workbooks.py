"""A workbook's table, as its user sees it."""

from __future__ import annotations

import csv
import datetime
import io
import re
import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

from lungtexture.errors import InputError
from lungtexture.io.tables import layout
from lungtexture.io.tables.cells import is_identifier, plain_name
from lungtexture.io.tables.layout import Rows
from lungtexture.notes import Note, Severity

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_LEAST_CELL_BYTES = 8


def sheet_as_csv(path: Path) -> tuple[bytes, list[Note]]:
    """The one visible sheet that holds cases, and a note on each other one, such as a legend."""
    from openpyxl.reader.excel import ExcelReader

    with path.open("rb") as file:
        size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        if size > layout.most_bytes(path):
            raise layout.too_large(layout.most_bytes(path), "bytes")
        most_cells = layout.MOST_ROWS + size // _LEAST_CELL_BYTES
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        sheets = {sheet.title: sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"}
        tops = {title: _rows(sheet, most_cells, layout.SAMPLE_ROWS) for title, sheet in sheets.items()}
        if not (tops := {title: top for title, top in tops.items() if top}):
            return b"", []
        title = _sheet_of_cases(tops)
        rows = _rows(sheets[title], most_cells)
        part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title)
        merged = _MERGED.findall(reader.archive.read(part))
    width = max(map(len, rows))
    if len(rows) * width > most_cells:
        raise layout.too_large(most_cells, "cells")
    rows = [row + [""] * (width - len(row)) for row in rows]
    _fill_down(rows, merged)
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    notes = [f"Of '{path.name}' the sheet '{title}' is read, and not '{other}'." for other in tops if other != title]
    return text.getvalue().encode(), [Note("sheet-not-read", note, Severity.INFO) for note in notes]


def _sheet_of_cases(tops: dict[str, Rows]) -> str:
    """The fullest sheet with a column of IDs. Another with IDs, the same columns or bare rows may hold more cases."""
    headers = {title: _header(top) for title, top in tops.items() if len(top) > 1}
    with_ids = {title for title, header in headers.items() if any(map(is_identifier, header))}
    chosen = max(tops, key=lambda title: (title in with_ids, bool(headers.get(title)), sum(map(len, tops[title]))))
    own = set(map(plain_name, headers.pop(chosen, ())))
    for title, header in headers.items():
        goes_on = not header and max(map(len, tops[title])) >= len(own)
        if title in with_ids or own.intersection(map(plain_name, header)) or goes_on:
            raise InputError(
                f"the sheets '{chosen}' and '{title}' both seem to hold cases, and only one can be read. "
                "Put all rows on one sheet, save each sheet as a file of its own, or hide those that are not needed."
            )
    return chosen


def _header(top: Rows) -> list[str]:
    try:
        return list(filter(None, top[layout.header_row(top)]))
    except InputError:
        return []


def _rows(sheet: Any, most_cells: int, count: int | None = None) -> Rows:
    """Without the empty cells at their ends, and the empty rows at the end, which formatting alone leaves behind."""
    sheet.reset_dimensions()
    rows, cells = [], 0
    for row in islice(sheet.iter_rows(), count):
        if (cells := cells + len(row) + 1) > most_cells:
            raise layout.too_large(most_cells, "cells")
        texts = list(map(_cell_text, row))
        rows.append(texts[: layout.extent(texts)])
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _fill_down(rows: Rows, merged: list[bytes]) -> None:
    """A merged cell, such as the patient's beside three lesions, belongs to each row that it spans."""
    from openpyxl.utils import range_boundaries

    filled, done = list(map(any, rows)), dict[int, int]()
    for left, top, _, bottom in sorted(range_boundaries(each.decode()) for each in merged):
        for place in range(max(top, done.get(left, 0)), min(bottom, len(rows)) if left <= len(rows[0]) else 0):
            rows[place][left - 1], done[left] = rows[top - 1][left - 1] * filled[place], place + 1


def _cell_text(cell: Any) -> str:
    """A cell as its user sees it: with the zeros that its format puts in front, and dates as YYYY-MM-DD."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
