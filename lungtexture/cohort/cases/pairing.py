"""Which scan of a folder each mask or line belongs to. A doubt leaves it unpaired: a wrong pair gives wrong numbers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lungtexture import io
from lungtexture.errors import InputError

if TYPE_CHECKING:
    from lungtexture.io.folders import Found

_MASK_WORD = re.compile(r"masks?|labels?(?:t[rs])?|segs?|segmentations?|rois?")
_OTHER_WORD = re.compile(
    r"ct|scans?|images?(?:t[rs])?|img|dicom|lines?|0000|nii|gz|n?rrd|nhdr|mh[ad]|mrk|json|[fa]csv|zip"
)


def words(path: Path) -> tuple[str, ...]:
    """What tells a path from others, without the words for what kind of file it is."""
    return tuple(word for word in _split(path) if not (_MASK_WORD.fullmatch(word) or _OTHER_WORD.fullmatch(word)))


def _split(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", path.as_posix().casefold())


def scans_among(found: Sequence[Found]) -> list[Found]:
    """An image of 16 bits or more may be a scan or labels. Where its name leaves a doubt, its values decide."""
    grids = Counter(one.grid for one in found if one.kind in ("ct", "image"))

    def is_scan(one: Found) -> bool:
        if grids[one.grid] == 1 and not any(map(_MASK_WORD.fullmatch, _split(Path(one.path.name)))):
            return True
        try:
            return bool(io.read_image(one.path).array.min() < 0)
        except InputError:
            return True

    return [one for one in found if one.kind == "ct" or (one.kind == "image" and is_scan(one))]


class Pairing:
    def __init__(self, scans: Sequence[Found], root: Path) -> None:
        self._root = root
        self._by_clue: dict[Hashable, list[Found]] = defaultdict(list)
        for scan in scans:
            relative = scan.path.relative_to(root)
            uids = (scan.info.series_uid, scan.info.frame_of_reference_uid)
            for clue in (*uids, words(relative), relative, *relative.parents, scan.grid):
                self._by_clue[clue].append(scan)

    def scan_of(self, outline: Found) -> Found | None:
        for clue in self._clues(outline):
            candidates = self._by_clue.get(clue, []) if clue else []
            if len(candidates) == 1:
                return candidates[0] if _fits(outline, candidates[0]) else None
        return None

    def _clues(self, outline: Found) -> Iterator[Hashable]:
        """DICOM names its series. A file goes by the scan that its name starts with, its folder's, or its grid's."""
        if outline.kind in ("rtstruct", "seg", "report"):
            yield from outline.refers_to or [outline.info.frame_of_reference_uid]
            return
        relative = outline.path.relative_to(self._root)
        own = words(relative)
        yield from (own[:length] for length in range(len(own), 0, -1))
        yield from relative.parents
        yield outline.grid


def _fits(outline: Found, scan: Found) -> bool:
    return not (outline.grid and scan.grid) or scan.grid.contains(outline.grid.corners().mean(axis=0))
