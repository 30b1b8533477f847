"""From what the user gave to each lesion's mask on the scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from lungtexture import segmentation
from lungtexture.analysis.settings import Settings
from lungtexture.analysis.target import Target
from lungtexture.image import RecistLine, Volume
from lungtexture.image.masks import lesion_on

GIVEN = "mask"


@dataclass(frozen=True)
class Outline:
    name: str
    mask: Volume
    line: RecistLine | None
    source: str
    """The segmenter's name, or `GIVEN`."""
    regions: Mapping[str, Volume]
    warnings: tuple[str, ...]


def outline(ct: Volume, target: Target, settings: Settings, lung: Volume | None = None) -> list[Outline]:
    """Segment the target, or place its mask. The result has one lesion, unless the settings split a mask's pieces."""
    regions = {name: lesion_on(ct.grid, region).on_grid(ct.grid) for name, region in target.regions.items()}
    if target.mask is None:
        assert target.line is not None
        # A radiologist's measurement often brings a short axis that the user has no way to remove.
        unused = target.short_axis is not None and settings.segmentation.method == "onecut"
        found = segmentation.segment(
            ct,
            target.line,
            settings.segmentation.method,
            include=target.include,
            exclude=target.exclude,
            short_axis=None if unused else target.short_axis,
            lung=lung,
        )
        notes = ("OneCut takes no short axis, so only the long one was used.",) if unused else ()
        return [Outline(target.name, found.mask, target.line, found.method, regions, (*found.warnings, *notes))]

    mask = lesion_on(ct.grid, target.mask).on_grid(ct.grid)
    warnings = (*target.warnings, *(note for note in mask.info.notes if note not in ct.info.notes))
    line, doubts = _line_of(mask, target.line)
    whole = Outline(target.name, mask, line, target.method or GIVEN, regions, warnings + doubts)
    pieces = segmentation.split_lesions(mask) if settings.segmentation.pieces == "split" else []
    if len(pieces) < 2:
        return [whole]
    return [
        replace(whole, name=f"{target.name} piece {number}", mask=piece, line=None, warnings=warnings)
        for number, piece in enumerate(pieces, start=1)
    ]


def _line_of(mask: Volume, line: RecistLine | None) -> tuple[RecistLine | None, tuple[str, ...]]:
    """The line that came with a mask, unless it belongs to something else."""
    if line is None or mask.tight().grid.contains(line.midpoint):
        return line, ()
    return None, ("The line does not cross the mask, so the mask's longest axial diameter is used in its place.",)
