"""Which features exist, what they are called, and which of them a list of families and tags selects."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

FAMILIES = {
    "morph": "Morphology",
    "loc": "Local intensity",
    "stat": "Intensity statistics",
    "ih": "Intensity histogram",
    "ivh": "Intensity-volume histogram",
    "cm": "Co-occurrence matrix (GLCM)",
    "rlm": "Run length matrix (GLRLM)",
    "szm": "Size zone matrix (GLSZM)",
    "dzm": "Distance zone matrix (GLDZM)",
    "ngt": "Neighbourhood grey tone difference matrix (NGTDM)",
    "ngl": "Neighbouring grey level dependence matrix (NGLDM)",
    "fractal": "Fractal dimension",
    "hu": "HU histogram",
    "sabr": "Recurrence after SABR",
}
TEXTURE_FAMILIES = ("cm", "rlm", "szm", "dzm", "ngt", "ngl")
DIRECTIONAL_FAMILIES = ("cm", "rlm")
FILTERED_FAMILIES = ("loc", "stat", "ih", "ivh", *TEXTURE_FAMILIES)
"""The families that mean something on a filter's response."""


class Aggregation(NamedTuple):
    """How the matrices of a region's slices and directions become one value."""

    dimensions: int
    merge_slices: bool
    merge_directions: bool
    rule: Literal["mean", "largest", "max", "min"]
    """Which value to take from the matrices that are left after merging."""
    undirected: str
    """Its name in the families that have no directions."""


AGGREGATIONS = {
    "2D_avg": Aggregation(2, False, False, "mean", "2D"),
    "2D_comb": Aggregation(2, False, True, "mean", "2D"),
    "2_5D_avg": Aggregation(2, True, False, "mean", "2_5D"),
    "2_5D_comb": Aggregation(2, True, True, "mean", "2_5D"),
    "3D_avg": Aggregation(3, True, False, "mean", "3D"),
    "3D_comb": Aggregation(3, True, True, "mean", "3D"),
    "2D_largest": Aggregation(2, False, True, "largest", "2D_largest"),
    "2D_max": Aggregation(2, False, True, "max", "2D_max"),
    "2D_min": Aggregation(2, False, True, "min", "2D_min"),
}
SLICE_RULES = {
    "largest slice": "2D_largest",
    "maximum": "2D_max",
    "minimum": "2D_min",
    "mean": "2D_comb",
    "summed matrices": "2_5D_comb",
}
"""The five ways to combine slices of the reproducibility study, and their aggregations."""


class Entry(NamedTuple):
    """A row of catalogue.csv. A texture family's kernel returns its values in the order of its rows."""

    tag: str
    code: str
    unit: str
    by_name_only: str
    description: str

    @property
    def family(self) -> str:
        return self.tag.partition("_")[0]


@cache
def entries() -> dict[str, Entry]:
    """Every feature by its tag, without aggregation."""
    lines = Path(__file__).with_name("catalogue.csv").read_text(encoding="utf-8").splitlines()
    return {row[0]: Entry(*row) for row in csv.reader(lines[1:])}


@cache
def family_tags(family: str, aggregation: str = "") -> tuple[str, ...]:
    """All tags of a family, ending in the aggregation if one is given."""
    ending = aggregation and "_" + (
        aggregation if family in DIRECTIONAL_FAMILIES else AGGREGATIONS[aggregation].undirected
    )
    return tuple(tag + ending for tag, entry in entries().items() if entry.family == family)


Textures = dict[int, dict[str, list[str]]]
"""For 2 and for 3 dimensions, the aggregations wanted of each texture family."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The features to compute on one image."""

    tags: dict[str, Entry]
    """By full tag, in the order of the output."""
    families: frozenset[str]
    textures: Textures

    def texture_halves(self) -> list[Textures]:
        """The directional families apart from the others: the two share almost no work."""
        halves = [
            {
                dimensions: part
                for dimensions, families in self.textures.items()
                if (part := {f: names for f, names in families.items() if (f in DIRECTIONAL_FAMILIES) == directional})
            }
            for directional in (False, True)
        ]
        return [half for half in halves if half]


@lru_cache(maxsize=64)
def select(wanted: tuple[str, ...], aggregations: tuple[str, ...]) -> Selection:
    """Expand families and tags. A texture tag that names no aggregation gets each of `aggregations`."""
    tags: dict[str, Entry] = {}
    textures: Textures = {}
    for word in wanted:
        for tag, entry, aggregation in _expand(word, aggregations):
            if aggregation and tag not in tags:
                known = textures.setdefault(AGGREGATIONS[aggregation].dimensions, {}).setdefault(entry.family, [])
                known += [aggregation] * (aggregation not in known)
            tags[tag] = entry
    return Selection(tags, frozenset(entry.family for entry in tags.values()), textures)


def _expand(word: str, aggregations: tuple[str, ...]) -> list[tuple[str, Entry, str]]:
    family = word.partition("_")[0]
    chosen = aggregations if word == family or word in entries() else AGGREGATIONS
    found = [
        (full, entries()[tag], aggregation)
        for aggregation in (chosen if family in TEXTURE_FAMILIES else ("",))
        for tag, full in zip(family_tags(family), family_tags(family, aggregation), strict=True)
        if word in (tag, full) or (word == family and not entries()[tag].by_name_only)
    ]
    if not found:
        close = get_close_matches(word[:60].lower(), [*FAMILIES, *entries()], 1)
        hint = f"did you mean '{close[0]}'?" if close else f"the families are {', '.join(FAMILIES)}"
        raise ValueError(f"there is no feature or family '{word:.60}' ({hint})")
    return found
