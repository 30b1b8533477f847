"""What Slicer and the worker say to each other. Both sides import this, so it needs only numpy.

Requests and replies are files in a folder that only the user can read. The worker reads each request's number from
its standard input, and announces progress and replies as lines on its standard output. No pipe can fill up that way.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from lungtexture.image import Grid, RecistLine, ScanInfo, Volume
from lungtexture.image.grid import make_box

NOTICE = "lungtexture-notice "
"""Starts the worker's own lines, among whatever libraries print."""


def request_path(folder: Path, number: int) -> Path:
    return folder / f"request-{number}"


def reply_path(folder: Path, number: int) -> Path:
    return folder / f"reply-{number}"


def put(path: Path, content: Any) -> None:
    """Write plain data, which may hold volumes, grids and lines: one line of JSON, then the arrays in `.npy` format."""
    arrays: list[np.ndarray] = []
    text = json.dumps(content, default=lambda value: _encode(value, arrays))
    with path.open("wb") as file:
        file.write(text.encode() + b"\n")
        for array in arrays:
            np.save(file, np.ascontiguousarray(array), allow_pickle=False)


def take(path: Path) -> Any:
    """Read what `put` wrote, and delete it. Tuples come back as lists."""
    with path.open("rb") as file:
        text = file.readline()
        content = json.loads(text, object_hook=lambda fields: _decode(fields, file))
    path.unlink()
    return content


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, Volume):
        box = value.bounding_box() if value.dtype == bool else value.grid.box
        box = box or make_box((0, 0, 0), (0, 0, 0))
        arrays.append(value.crop(box).array)
        start = [side.start for side in box]
        return {"$": "volume", "start": start, "grid": value.grid, "parent": value.parent, "info": value.info}
    if isinstance(value, Grid):
        return {"$": "grid", **asdict(value)}
    if isinstance(value, ScanInfo):
        return {"$": "info", **asdict(value)}
    if isinstance(value, RecistLine):
        return {"$": "line", **asdict(value)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"A {type(value).__name__} can't be sent to the engine. Give numbers, text, lists or dictionaries.")


def _decode(fields: dict[str, Any], arrays: Any) -> Any:
    kind = fields.pop("$", None)
    if kind == "grid":
        return Grid(**fields)
    if kind == "info":
        return ScanInfo(**{**fields, "notes": tuple(fields["notes"])})
    if kind == "line":
        return RecistLine(**fields)
    if kind != "volume":
        return fields
    block = np.load(arrays)
    box = make_box(fields["start"], np.add(fields["start"], block.shape))
    volume = Volume.from_block(block, box, fields["grid"], fields["info"])
    volume.parent = fields["parent"]
    return volume
