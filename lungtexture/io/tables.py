"""Tables as people save them: CSV, TSV and xlsx, with any separator, a title above the header, or empty rows."""

from __future__ import annotations

import csv
import datetime
import gzip
import io
import re
import statistics
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit
from pydantic_core import to_json

from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, replacing
from lungtexture.io.tables_cells import NUMBER, guard, is_identifier, is_summary, plain_name, typed_columns

MOST_ROWS = 2_000_000
MOST_COLUMNS = 100_000
LARGEST_BYTES = 2**31
_ALWAYS_UNPACKED, _MOST_PACKING = 2**24, 100
_SAMPLE_ROWS = 60
_SEPARATORS = ",;\t|"
_CELLS_PER_WRITE = 250_000


def read_table(path: PathLike, *, text: Collection[str] = (), by_line: bool = False) -> pd.DataFrame:
    """Read a text table, which may be gzipped, or a workbook's first sheet that has a column of IDs.

    A column of numbers becomes numbers, unless it is named as an ID is, has leading zeros, or is listed in `text`.
    Empty cells are missing values. With `by_line`, the index holds each row's line in the file, for messages.
    """
    path = Path(path)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"'{path.name}' is in a format that can't be read. Save it as xlsx or as CSV UTF-8.")
    wanted = {plain_name(name) for name in text}
    try:
        table = _parse(_sheet_as_csv(path) if _is_workbook(path) else _text(path), wanted)
        return table if by_line else table.reset_index(drop=True)
    except InputError as error:
        raise InputError(f"'{path.name}': {error}") from None
    except OSError as error:
        raise InputError(f"'{path.name}' could not be read: {error.strerror or error}. Check the path.") from None
    except MemoryError:
        raise InputError(f"'{path.name}' does not fit in memory. Close other programs, or split it.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError):
        raise InputError(f"'{path.name}' is not a readable table: damaged or incomplete. Save it again.") from None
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
        with _open(partial, "wt", encoding="utf-8", newline="") as file:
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
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _open(path: Path, mode: str, **options: str) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


def _check_size(path: Path, unpacked: Callable[[int], bool]) -> None:
    """`unpacked` tells whether the file holds more than so many bytes. No real table packs a hundredfold."""
    most = min(LARGEST_BYTES, max(_ALWAYS_UNPACKED, _MOST_PACKING * path.stat().st_size))
    if unpacked(most):
        raise InputError(f"it holds more than {most:,} bytes. Check that it is a table; split it, or save it as CSV.")


def _text(path: Path) -> bytes:
    """A text file in UTF-8."""
    with _open(path, "rb") as file:
        _check_size(path, lambda most: file.seek(most) == most and file.read(1))
        file.seek(0)
        text = UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError("it is not text in UTF-8 or a western code page. Save it as 'CSV UTF-8' or as xlsx.")
    return text.encode()


def _parse(data: bytes, text: set[str]) -> pd.DataFrame:
    """The table under the header. pandas converts the columns that plainly hold decimals, which is the fast way."""
    file = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    head = list(islice(file, _SAMPLE_ROWS))
    # Under a wrong separator, a whole line is one cell.
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, head))))
    samples = {mark: list(csv.reader(head, delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS}
    separator, rows = max(samples.items(), key=lambda sample: _fit(sample[1]))
    start = _header_row(rows)
    header, body = [" ".join(name.split()) for name in rows[start]], rows[start + 1 :]
    identifiers = {name for name in header if is_identifier(name) or plain_name(name) in text}
    decimals = {place for row in body[:5] for place, cell in enumerate(row) if "." in cell}
    decimals -= {place for place, name in enumerate(header) if name in identifiers}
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
    if (beyond := cells.iloc[:, len(header) :].notna().any(axis=1)).any():
        raise InputError(f"line {beyond.idxmax()} has more cells than the header. Quote those that hold '{separator}'.")
    # A file that ends in a number, in the middle of a row, may have lost that number's last digits too.
    if data[-1:].isdigit() and len(cells) and all(len(row) >= len(header) for row in body[:-1] if row):
        last = cells.iloc[-1, : len(header)]
        if pd.isna(last.iloc[-1]) and last.count() > 1 and not is_summary(last):
            raise InputError(
                f"it ends in the middle of line {last.name}, and seems cut short. Copy it again, or if that line is "
                "whole, end it with a line break."
            )
    return typed_columns(_named(cells, header), identifiers, separator)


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


def _sheet_as_csv(path: Path) -> bytes:
    import openpyxl

    with path.open("rb") as file:
        _check_size(path, lambda most: sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > most)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        tops = [_sheet_rows(sheet, _SAMPLE_ROWS) for sheet in sheets]
        ranks = [(any(is_identifier(cell) for row in top for cell in row), any(map(any, top))) for top in tops]
        rows = _sheet_rows(sheets[ranks.index(max(ranks))], MOST_ROWS + _SAMPLE_ROWS) if sheets else []
    return pd.DataFrame(zip_longest(*rows)).T.to_csv(header=False, index=False, quoting=csv.QUOTE_ALL).encode()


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
    names = {at: name or f"column {at + 1}" for at, name in enumerate(header) if name or cells[at].notna().any()}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{count} columns are named '{name}'. Rename or remove all but one.")
    first, *_ = names
    suspects = cells.loc[cells[first] == header[first], list(names)]
    repeats = [line for line, row in suspects.iterrows() if [str(cell).strip() for cell in row] == [*names.values()]]
    return cells.drop(index=repeats)[list(names)].set_axis(list(names.values()), axis=1)


def _lines(frame: pd.DataFrame, separator: str) -> Iterator[str]:
    """Neighbouring float columns go through a JSON encoder: as exact as `to_csv`, and seven times as fast."""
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
