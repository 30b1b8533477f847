"""The run's segmentation files. An edited one is its user's: it becomes the lesion's outline, and no run touches it.

Results then go to the next name: KEY.seg.nrrd, KEY.2.seg.nrrd, and so on.
"""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from lungtexture.io.atomic import replacing
from lungtexture.io.results_folder import is_edited, sealed

_NAME = re.compile(r"([\w-]+)(?:\.([1-9]\d*))?\.seg\.nrrd")


class Segmentations:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers: dict[str, set[int]] = defaultdict(lambda: {1})
        for match in filter(None, (_NAME.fullmatch(path.name) for path in folder.glob("*.seg.nrrd"))):
            self.numbers[match[1]].add(int(match[2] or 1))

    def correction(self, key: str) -> Path | None:
        """The edited file with the highest number."""
        return self._path(key, number) if (number := self._last_edited(key)) else None

    def next_path(self, key: str) -> Path:
        """Where a new result or correction goes."""
        return self._path(key, self._last_edited(key) + 1)

    def store(self, key: str, content: bytes) -> str:
        """Replace the row's unedited files with `content`, and return its file's name."""
        number = self._last_edited(key) + 1
        with replacing(target := self._path(key, number)) as partial:
            partial.write_bytes(sealed(content))
        for stale in (self._path(key, other) for other in self.numbers[key] - {number}):
            if stale.exists() and not is_edited(stale):
                stale.unlink()
        self.numbers[key].add(number)
        return target.name

    def _last_edited(self, key: str) -> int:
        paths = {number: self._path(key, number) for number in self.numbers[key]}
        return max((number for number, path in paths.items() if path.exists() and is_edited(path)), default=0)

    def _path(self, key: str, number: int) -> Path:
        return self.folder / (f"{key}.seg.nrrd" if number == 1 else f"{key}.{number}.seg.nrrd")
