"""3D Slicer's lines: .mrk.json, and the older .fcsv point lists and .acsv rulers."""

from __future__ import annotations

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import RecistLine
from lungtexture.io.atomic import PathLike, write_json
from lungtexture.io.files import reading, shown
from lungtexture.io.privacy import discreet

_LARGEST_FILE = 2**24
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_SIGNS_TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
_MILLIMETRES = {"mm": 1.0, "um": 0.001}


@dataclass(frozen=True)
class NamedLine:
    """A lesion's long axis as a file names it, and its short axis if that was measured too."""

    name: str
    line: RecistLine
    short_axis: RecistLine | None = None


def read_markups(path: Path) -> list[NamedLine]:
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{shown(path)} is far too large for a line. Give a .mrk.json file.")
    text = path.read_text(encoding="utf-8-sig", errors="replace").lstrip()
    stem = re.sub(r"(?i)(\.mrk)?\.\w+$", "", path.name)
    stem = stem if "…" not in discreet(stem) else "line"  # it names the lesion in results, and may be the patient's
    with reading(path, TypeError, AttributeError, csv.Error):
        if text.startswith("{"):
            return _json_lines(json.loads(text).get("markups", []), stem)
        if text.startswith("# Annotation"):
            return [_ruler(text, stem)]
        if re.match(r'"?# *(Markups|Fiducial)', text):
            return [_point_list(text, stem)]
    raise InputError(f"{shown(path)} holds no line. Give a Slicer .mrk.json, .fcsv or .acsv file, or a DICOM report.")


def _json_lines(markups: list[dict[str, Any]], stem: str) -> list[NamedLine]:
    """Its lines or, failing those, its point lists. Curves, angles and boxes are no diameters."""
    by_type = ([markup for markup in markups if markup.get("type") == kind] for kind in ("Line", "Fiducial"))
    chosen = next(filter(None, by_type), None)
    if chosen is None:
        raise InputError("The markups file holds no line. Draw one with Slicer's Line tool, and save that.")
    return [NamedLine(str(markup.get("name") or stem), _json_line(markup)) for markup in chosen]


def _json_line(markup: dict[str, Any]) -> RecistLine:
    placed = [point for point in markup.get("controlPoints", []) if point.get("positionStatus", "defined") == "defined"]
    unit = markup.get("coordinateUnits", "mm")
    unit = unit if isinstance(unit, str) else unit[0]  # a coded unit starts with its symbol
    if unit not in _MILLIMETRES:
        raise InputError(f"The line's positions are in '{unit}'. Save them in millimetres.")
    return _line([point["position"] for point in placed], markup.get("coordinateSystem", "LPS"), _MILLIMETRES[unit])


def _point_list(text: str, stem: str) -> NamedLine:
    system = re.search(r"(?im)^# *CoordinateSystem *= *(\w+)", text)
    columns = re.search(r"(?im)^# *columns *= *(.*)", text)
    names = [name.strip() for name in (columns[1].lower() if columns else "id,x,y,z").split(",")]
    rows = [row for row in csv.reader(text.splitlines()) if "".join(row).strip() and not row[0].startswith("#")]
    if "x" not in names or any(len(row) < 4 for row in rows):
        raise InputError("The point list's columns are not separated by commas. Save it again from Slicer.")
    points = [[row[names.index(axis)] for axis in "xyz"] for row in rows]
    return NamedLine(stem, _line(points, system[1] if system else "RAS"))


def _ruler(text: str, stem: str) -> NamedLine:
    if not re.search(r"(?m)^ruler\|", text):
        raise InputError("The annotation is a point or a box, not a ruler. Give a ruler or a line.")
    points = [row.split("|")[1:4] for row in re.findall(r"(?m)^point\|.*", text)]
    name = re.search(r"(?m)^# Name = (.+)", text)
    return NamedLine(name[1].strip() if name else stem, _line(points, "RAS"))


def _line(points: list[Any], system: str, unit_mm: float = 1.0) -> RecistLine:
    signs = _SIGNS_TO_LPS.get(str(system).upper())
    if signs is None:
        raise InputError(f"The line's coordinate system is '{system}'. Save it as LPS or RAS.")
    if len(points) != 2:
        raise InputError(f"A line has two points, and this has {len(points)}. Place both ends, and nothing else.")
    try:
        positions = np.array(points, float).reshape(2, 3)
    except ValueError:
        raise InputError(f"The line's ends are {points!r:.120}. Give three plain numbers for each.") from None
    return RecistLine(*positions * signs * unit_mm)


def write_line(line: RecistLine, path: PathLike) -> None:
    """Write a .mrk.json that Slicer loads as a line."""
    if not Path(path).name.lower().endswith(".json"):
        raise InputError(f"'{Path(path).name}' has the wrong ending for a line. Use .mrk.json.")
    points = [{"id": str(place), "position": point} for place, point in enumerate((line.start, line.end), 1)]
    markup = {"type": "Line", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    write_json(path, {"@schema": _SCHEMA, "markups": [markup]})
