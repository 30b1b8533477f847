"""The way from a run to its cases table, without the names along it, which may be a patient's.

Each name is replaced by a short digest, and found again among those of its folder.
"""

from __future__ import annotations

import hashlib
import unicodedata
from contextlib import suppress
from functools import reduce
from pathlib import Path

from lungtexture.cohort.cases.table import relative_path


def trail(path: Path, start: Path) -> str:
    """A name that can't be found again, as in a folder that may not be listed, stays."""
    parts = []
    for part in Path(relative_path(path, start)).parts:
        parts.append(_digest(part) if _step(start, _digest(part)) == start / part else part)
        start /= part
    return Path(*parts).as_posix()


def follow(way: str, start: Path) -> Path:
    return reduce(_step, Path(way).parts, start)


def _step(folder: Path, part: str) -> Path:
    with suppress(OSError):
        return next((path for path in folder.iterdir() if _digest(path.name) == part), folder / part)
    return folder / part


def _digest(name: str) -> str:
    return "#" + hashlib.sha256(ascii(unicodedata.normalize("NFC", name)).encode()).hexdigest()[:8]
