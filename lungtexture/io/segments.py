"""The named regions of a mask file, whatever its format, and the choice among them."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.files import listed

SegmentName = str | int | Sequence[str | int]
"""A name, a label number, or several aliases of which one must match."""

_LUNG_WORDS = {"lung", "lungs", "lobe"}
_PART_WORDS = {"left", "right", "l", "r", "lt", "rt", "both", "total", "whole", "upper", "middle", "lower", "of"}
_PART_WORDS |= {"superior", "inferior"}


@dataclass(frozen=True)
class Segment:
    """`load` takes the CT and gives the mask on whichever grid suits the format, with nothing cut off."""

    name: str
    number: int
    load: Callable[[Volume], Volume]
    unusable: str | None = None
    """Why it has no voxels, as the end of a sentence: "is empty"."""
    written: str = ""
    """Its name in the file, where `name` leaves out the patient's. It can be asked for, and is never shown."""


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names that occur twice get their place in the file: `GTV (2)`."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]


def by_name(segments: Sequence[Segment]) -> dict[str, Segment]:
    return dict(zip(distinct_names([segment.name for segment in segments]), segments, strict=True))


def choose(segments: Mapping[str, Segment], wanted: SegmentName | None) -> str:
    """The name of the one segment that is meant."""
    if wanted is None:
        matches = [name for name, segment in segments.items() if not segment.unusable]
        problem = "The mask file holds several regions" if matches else "The mask is empty"
    else:
        aliases = wanted if isinstance(wanted, Collection) and not isinstance(wanted, str) else [wanted]
        found = {name for alias in aliases for name in _matches(segments, str(alias).strip())}
        matches = [name for name in segments if name in found]
        matches = [name for name in matches if not segments[name].unusable] or matches
        asked = " or ".join(f"'{alias}'" for alias in aliases)
        problem = f"{'Several regions match' if matches else 'No region matches'} {asked}"
    if len(matches) == 1:
        return matches[0]
    offered = matches if wanted is not None and matches else list(segments)
    names = [f"'{name}'" + (f" ({why})" if (why := segments[name].unusable) else "") for name in offered]
    if wanted is None and not matches:
        raise InputError(f"{problem}{': ' * bool(names)}{listed(names)}. Check that the right file was saved.")
    raise InputError(f"{problem}. Give the name of one of these: {listed(names) or 'none, as the mask is empty'}.")


def _matches(segments: Mapping[str, Segment], alias: str) -> list[str]:
    """The exact name wins over another spelling of it, and that over a label number."""
    return (
        [name for name, segment in segments.items() if alias in (name, segment.name, segment.written or name)]
        or [
            name for name, segment in segments.items() if _spelling(alias) == _spelling(segment.written or segment.name)
        ]
        or [name for name, segment in segments.items() if alias == str(segment.number)]
    )


def _spelling(name: str) -> str:
    """Without case and separators, except between digits: GTV 1-1 is not GTV 11."""
    spaced = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


def lung_names(segments: Mapping[str, Segment]) -> list[str]:
    """The regions that together are the lungs. A name such as Lung-GTV or Lung tumour leaves that to the user."""
    usable = [name for name, segment in segments.items() if not segment.unusable]
    if len(usable) == 1 or all(name == str(segments[name].number) for name in usable):
        return usable
    words = {name: set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())) for name in usable}
    lungs = [name for name in usable if words[name] & _LUNG_WORDS]
    if not lungs or any(words[name] - _LUNG_WORDS - _PART_WORDS for name in lungs):
        names = listed([f"'{name}'" for name in lungs or usable])
        raise InputError(f"It is not clear which regions are the lungs. Give `lung_name=`, from these: {names}.")
    return lungs
