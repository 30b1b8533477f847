"""RECIST lines from numbers or from any format."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import RecistLine, Volume
from lungtexture.io.atomic import PathLike
from lungtexture.io.files import DICOM_KINDS, kind_of, listed, reading
from lungtexture.io.markups import NamedLine, read_markups
from lungtexture.io.segments import distinct_names

LineSource = PathLike | RecistLine | Sequence[float] | Sequence[Sequence[float]] | np.ndarray

_NUMBERS = re.compile(r"[-−+.,;\d\s()\[\]eE]*")


def read_line(source: LineSource, ct: Volume | None = None, name: str | None = None) -> RecistLine:
    """The one line of `source`, or the one called `name`. See `read_lines`."""
    lines = _lines(source, ct)
    matches = [named for named in lines if name is None or named.name.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        problem = f"The file holds {len(lines)} lines" if name is None else f"No single line is called '{name}'"
        names = listed([f"'{named.name}'" for named in lines])
        raise InputError(f"{problem}. Give the name of one of these, or a file with one line: {names}.")
    return read_lines(matches[0].line, ct)[0].line


def read_lines(source: LineSource, ct: Volume | None = None) -> list[NamedLine]:
    """Every line of a .mrk.json, .fcsv, .acsv or DICOM measurement report, or the one that six LPS numbers give.

    With `ct`, lines that reach outside it are refused. A report that measures in pixels needs its DICOM series as `ct`.
    """
    lines = _lines(source, ct)
    if ct is not None:
        for named in lines:
            named.line.require_inside(ct.grid)
    return lines


def _lines(source: LineSource, ct: Volume | None) -> list[NamedLine]:
    if isinstance(source, RecistLine):
        return [NamedLine("line", source)]
    if isinstance(source, str) and _NUMBERS.fullmatch(source) and not os.path.isfile(source):  # noqa: PTH113
        return [NamedLine("line", _from_numbers(re.findall(r"[^,;\s()\[\]]+", source.replace("−", "-"))))]
    if not isinstance(source, str | os.PathLike):
        return [NamedLine("line", _from_numbers(source))]
    path = Path(source)
    with reading(path, role="The line file"):
        if kind_of(path) in DICOM_KINDS:
            from lungtexture.io.dicom.objects import open_object
            from lungtexture.io.dicom.reports import report_lines

            with open_object(path, ("SR",), "measurement report") as header:
                lines = report_lines(header, ct)
        else:
            lines = read_markups(path)
    names = distinct_names([named.name for named in lines])
    return [replace(named, name=name) for named, name in zip(lines, names, strict=True)]


def _from_numbers(numbers: object) -> RecistLine:
    try:
        start, end = np.array(numbers, float).reshape(2, 3)
    except (TypeError, ValueError):
        raise InputError(
            "A line is six numbers with decimal points, x1,y1,z1,x2,y2,z2 in LPS millimetres, or the path of a file."
        ) from None
    return RecistLine(start, end)
