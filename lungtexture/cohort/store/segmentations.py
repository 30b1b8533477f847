"""The run's segmentation files, and how a corrected one is told from one that a run wrote.

A run seals each file with a comment that holds a digest of the rest. Saving the file from any program breaks the seal.
A file without a valid seal is its user's: it becomes the lesion's outline, and no run writes to it or removes it.
Results then go to the next name: KEY.seg.nrrd, KEY.2.seg.nrrd, and so on.
"""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lungtexture.io.atomic import replacing

_NAME = re.compile(r"([\w-]+)(?:\.([1-9]\d*))?\.seg\.nrrd")


def sealed(nrrd: bytes) -> bytes:
    magic, _, rest = nrrd.partition(b"\n")
    return b"\n".join((magic, _seal(rest), rest))


def is_sealed(path: Path) -> bool:
    """An empty file, as a power cut leaves one, is nobody's work and counts as sealed."""
    content = path.read_bytes()
    seal, _, rest = content.partition(b"\n")[2].partition(b"\n")
    return not content or seal == _seal(rest)


def _seal(content: bytes) -> bytes:
    return b"# Written by a LungTexture batch run, and not edited while this holds: sha256 " + (
        hashlib.sha256(content).hexdigest().encode()
    )


class Segmentations:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._numbers: dict[str, set[int]] = defaultdict(lambda: {1})
        for path in folder.glob("*.seg.nrrd"):
            if match := _NAME.fullmatch(path.name):
                self._numbers[match[1]].add(int(match[2] or 1))

    def correction(self, key: str) -> Path | None:
        """The edited file with the highest number."""
        number = self._last_edited(key)
        return self._path(key, number) if number else None

    def unused_corrections(self, keys: Iterable[str]) -> list[Path]:
        """Those of rows that are no longer among `keys`, as after a case or a lesion was renamed."""
        return [path for key in sorted(self._numbers.keys() - keys) if (path := self.correction(key))]

    def next_path(self, key: str) -> Path:
        """Where a new result or correction goes."""
        return self._path(key, self._last_edited(key) + 1)

    def store(self, key: str, content: bytes) -> str:
        """Replace the row's sealed files with `content`, and return its file's name."""
        number = self._last_edited(key) + 1
        target = self._path(key, number)
        with replacing(target) as partial:
            partial.write_bytes(content)
        for stale in (self._path(key, other) for other in self._numbers[key] - {number}):
            if stale.exists() and is_sealed(stale):
                stale.unlink()
        self._numbers[key].add(number)
        return target.name

    def _last_edited(self, key: str) -> int:
        paths = {number: self._path(key, number) for number in self._numbers[key]}
        return max((number for number, path in paths.items() if path.exists() and not is_sealed(path)), default=0)

    def _path(self, key: str, number: int) -> Path:
        return self.folder / (f"{key}.seg.nrrd" if number == 1 else f"{key}.{number}.seg.nrrd")
