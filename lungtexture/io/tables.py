"""Tables as people save them: CSV, TSV and xlsx, with any separator, a title above the header, or empty rows."""

from __future__ import annotations

import csv
import datetime
import gzip
import os
import re
import statistics
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from pydantic_core import to_json

from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, replacing
from lungtexture.io.tables_cells import NUMBER, guard, is_identifier, is_summary, plain_name, typed_columns

MOST_ROWS = 2_000_000
MOST_COLUMNS = 100_000
LONGEST_LINE = 2**24
LARGEST_WORKBOOK_BYTES = 2**30
_SAMPLE_ROWS = 60
_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm")
_CELLS_PER_WRITE = 250_000


def read_table(path: PathLike, *, text: Collection[str] = (), by_line: bool = False) -> pd.DataFrame:
    """Read a UTF-8 text table, which may be gzipped, or a workbook's first sheet that has a column of IDs.

    A column of numbers becomes numbers, unless it is named as an ID is, has leading zeros, or is listed in `text`.
    Empty cells are missing values. With `by_line`, the index holds each row's line in the file, for messages.
    """
    path = Path(path)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"'{path.name}' is in a format that can't be read. Save it as xlsx or as CSV UTF-8.")
    wanted = {plain_name(name) for name in text}
    try:
        cells, separator = (_read_sheet(path), ",") if _is_workbook(path) else _read_text(path, wanted)
        identifiers = {name for name in cells if is_identifier(name) or plain_name(name) in wanted}
        table = typed_columns(cells, identifiers, separator)
        return table if by_line else table.reset_index(drop=True)
    except InputError as error:
        raise InputError(f"'{path.name}': {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"'{path.name}' is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from None
    except OSError as error:
        raise InputError(f"'{path.name}' could not be read: {error.strerror or error}. Check the path.") from None
    except MemoryError:
        raise InputError(f"'{path.name}' does not fit in memory. Close other programs, or split it.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError):
        raise InputError(
            f"'{path.name}' is not a readable table: it is damaged or incomplete. Save it again."
        ) from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"'{path.name}' is not a readable table ({str(error).strip()}). "
            "Look for an unclosed quote or a row with too many cells, or save it again."
        ) from None


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    """The column that `name` means, whatever its letter case, spaces, hyphens or underscores."""
    if name in frame.columns:
        return name
    wanted = plain_name(name)
    found = [column for column in frame.columns if plain_name(str(column)) == wanted]
    if len(found) > 1:
        raise InputError(f"The columns '{found[0]}' and '{found[1]}' could both be '{name}'. Rename one of them.")
    return found[0] if found else None


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, TSV or xlsx, by the ending. Text formats keep every bit of a float, and may end in `.gz`.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read_table` takes off again.
    """
    path = Path(path)
    with replacing(path) as partial:
        if _is_workbook(path):
            _write_sheet(frame, partial)
            return
        with _open(partial, "w", "utf-8") as file:
            file.writelines(_text_lines(frame, "\t" if ".tsv" in path.name.lower() else ","))


def table_text(frame: pd.DataFrame) -> str:
    """The CSV that `write_table` writes."""
    return "".join(_text_lines(frame, ","))


def _text_lines(frame: pd.DataFrame, separator: str) -> Iterator[str]:
    yield separator.join(_quoted(guard(str(name))) for name in frame.columns) + "\n"
    step = max(_CELLS_PER_WRITE // max(frame.shape[1], 1), 256)
    for start in range(0, len(frame), step):
        yield from _lines(frame.iloc[start : start + step], separator)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def _open(path: Path, mode: str, encoding: str) -> TextIO:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode + "t", encoding=encoding, newline="")


def _read_text(path: Path, text: set[str]) -> tuple[pd.DataFrame, str]:
    """The cells under the header. pandas converts the columns that plainly hold decimals; the rest stay text."""
    with _open(path, "r", "utf-8-sig") as file:
        head = list(islice(_bounded_lines(file), _SAMPLE_ROWS))
        if any("\0" in line for line in head):
            raise InputError("it is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.")
        # Under a wrong separator, a whole line is one cell.
        csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, head))))
        samples = {mark: list(csv.reader(head, delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS}
        separator = max(_SEPARATORS, key=lambda mark: _fit(samples[mark]))
        rows = samples[separator]
        start = _header_row(rows)
        header, body = rows[start], rows[start + 1 :]
        decimals = {place for row in body[:5] for place, cell in enumerate(row) if "." in cell}
        decimals -= {place for place, name in enumerate(header) if is_identifier(name) or plain_name(name) in text}
        if separator != ",":
            decimals -= {place for row in body for place, cell in enumerate(row) if cell[-4:-3] == "."}
        places = range(max(len(row) for row in rows[start:]) + 1)
        file.seek(0)
        list(islice(csv.reader(file, delimiter=separator, skipinitialspace=True), start + 1))
        cells = pd.read_csv(
            file,
            sep=separator,
            names=places,
            index_col=False,
            dtype={place: object for place in places if place not in decimals},
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            nrows=MOST_ROWS + 1,
        )
    cells.index += start + 2
    beyond = cells.iloc[:, len(header) :].notna().any(axis=1)
    if beyond.any():
        raise InputError(
            f"line {beyond.idxmax()} has more cells than the header. Put quotes around cells that hold '{separator}'."
        )
    if len(cells) and all(len(row) >= len(header) for row in body[:-1] if row):
        _check_not_cut_short(path, cells.iloc[-1, : len(header)])
    return _named(cells, header), separator


def _bounded_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise InputError(f"it has a line of {LONGEST_LINE:,} characters or more. Check that it is a table.")
        yield line


def _check_not_cut_short(path: Path, last_row: pd.Series) -> None:
    """A file that ends in a number, in the middle of a row, may have lost that number's last digits too."""
    if path.suffix.lower() == ".gz" or pd.notna(last_row.iloc[-1]) or last_row.count() < 2 or is_summary(last_row):
        return
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        if file.read().isdigit():
            raise InputError(
                f"it ends in the middle of line {last_row.name}, and seems cut short. Copy it again, or if that line "
                "is whole, end it with a line break."
            )


def _fit(rows: list[list[str]]) -> tuple[bool, int, int]:
    """How well a separator splits the rows: into several cells, under a header of words, equally often."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and _extent(row))
    if not widths:
        return False, 0, 0
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    first = next(row for row in rows if len(row) == width and _extent(row))
    return not _is_numbers(first), count, width


def _extent(row: list[str]) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _is_numbers(row: list[str]) -> bool:
    """Whether a row can't be a header, since half of it is numbers."""
    filled = [cell.strip() for cell in row[:200] if cell.strip()]
    return 2 * sum(NUMBER.fullmatch(cell.replace(",", ".")) is not None for cell in filled) >= len(filled)


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is as wide as the table and mostly filled. Titles and notes above it are narrower."""
    extents = [_extent(row) for row in rows]
    if not any(extents):
        raise InputError("it is empty. Give a table with a header row.")
    usual = statistics.median_high([extent for extent in extents if extent > 1] or [1])
    wide = [place for place, extent in enumerate(extents) if extent >= usual]
    full = [place for place in wide if 2 * sum(bool(cell.strip()) for cell in rows[place]) >= extents[place]]
    worded = [place for place in full if not rows[place][0].startswith("#") or rows[place][0].strip() == "#"]
    start = (worded or full or wide)[0]
    if _is_numbers(rows[start]):
        raise InputError(f"line {start + 1} holds values, and no line above it names every column. Add a header row.")
    return start


def _read_sheet(path: Path) -> pd.DataFrame:
    import openpyxl

    with path.open("rb") as file:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > LARGEST_WORKBOOK_BYTES:
            raise InputError(f"it unpacks to more than {LARGEST_WORKBOOK_BYTES:,} bytes. Save the table as CSV.")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        tops = [_sheet_rows(sheet, _SAMPLE_ROWS) for sheet in sheets]
        ranks = [(any(is_identifier(cell) for row in top for cell in row), any(map(any, top))) for top in tops]
        rows = _sheet_rows(sheets[ranks.index(max(ranks))], MOST_ROWS + _SAMPLE_ROWS) if sheets else []
    start = _header_row(rows[:_SAMPLE_ROWS])
    width = max(map(len, rows))
    padded = [[cell or None for cell in row] + [None] * (width - len(row)) for row in rows[start:]]
    cells = pd.DataFrame(padded, dtype=object).iloc[1:]
    cells.index += start + 1
    return _named(cells, rows[start])


def _sheet_rows(sheet: Any, most: int) -> list[list[str]]:
    sheet.reset_dimensions()
    return [[_cell_text(cell) for cell in row] for row in islice(sheet.iter_rows(), most)]


def _cell_text(cell: Any) -> str:
    """A cell as its user sees it: with the zeros that its format puts in front, and dates as YYYY-MM-DD."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)


def _named(cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Give the columns their names, and drop empty unnamed columns and repeats of the header."""
    if len(cells) > MOST_ROWS or len(header) > MOST_COLUMNS:
        raise InputError(f"it has more than {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns. Split it.")
    given = dict(enumerate(" ".join(name.split()) for name in header))
    names = {
        place: given.get(place) or f"column {place + 1}"
        for place in range(cells.shape[1])
        if given.get(place) or cells[place].notna().any()
    }
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{count} columns are named '{name}'. Rename or remove all but one.")
    first, *_ = names
    suspects = cells.loc[cells[first] == header[first], list(names)]
    repeats = [line for line, row in suspects.iterrows() if [str(cell).strip() for cell in row] == [*names.values()]]
    return cells.drop(index=repeats)[list(names)].set_axis(list(names.values()), axis=1)


def _lines(frame: pd.DataFrame, separator: str) -> Iterator[str]:
    """Neighbouring float columns go through a JSON encoder, which is ten times as fast as `repr` and as exact."""
    parts: list[Iterable[str]] = []
    start = 0
    for is_float, group in groupby(frame.dtypes, key=lambda dtype: isinstance(dtype, np.dtype) and dtype.kind == "f"):
        block = frame.iloc[:, start : (start := start + len(list(group)))]
        if is_float:
            numbers = to_json(block.to_numpy(float).tolist(), inf_nan_mode="constants").decode()
            parts.append(numbers[2:-2].replace("NaN", "").replace(",", separator).split(f"]{separator}["))
        else:
            parts.extend(map(_field, column.tolist()) for _, column in block.items())
    return (separator.join(row) + "\n" for row in zip(*parts, strict=True))


def _field(value: object) -> str:
    if isinstance(value, str):
        return _quoted(guard(value))
    return "" if pd.isna(value) is True else _quoted(str(value))


_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def _quoted(text: str) -> str:
    """Semicolons are quoted too: a spreadsheet in another locale would start a cell there, and perhaps a formula."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def text(cell: str) -> str:
        """The cell's type keeps it from being run. Only what looks guarded already needs a guard, to be read back."""
        return ILLEGAL_CHARACTERS_RE.sub(" ", guard(cell) if cell.startswith("'") else cell)

    book = openpyxl.Workbook()
    for row in (frame.columns, *frame.astype(object).where(frame.notna(), None).itertuples(index=False)):
        book.active.append([text(cell) if isinstance(cell, str) else cell for cell in row])
    for row in book.active.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(path)
