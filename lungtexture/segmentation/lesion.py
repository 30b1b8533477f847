"""From one line to a lesion, by either method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from lungtexture.errors import InputError
from lungtexture.image import RecistLine, Volume

Method = Literal["graphcut", "onecut"]


@dataclass(frozen=True)
class Lesion:
    """A boolean `mask` on the CT's grid, with the line and the method that made it, and any doubts about it."""

    mask: Volume
    line: RecistLine
    method: str
    warnings: tuple[str, ...] = ()


def segment(
    ct: Volume,
    line: RecistLine,
    method: str = "graphcut",
    *,
    include: Sequence[ArrayLike] = (),
    exclude: Sequence[ArrayLike] = (),
    short_axis: RecistLine | None = None,
    lung: Volume | None = None,
) -> Lesion:
    """Segment the lesion whose longest diameter is `line`."""
    line.require_inside(ct.grid)
    if method == "onecut":
        from lungtexture.segmentation.onecut import onecut

        mask, warnings = onecut(ct, line, lung=lung)
        return Lesion(mask, line, method, warnings)
    if method != "graphcut":
        raise InputError(f"The segmentation method {method!r} is unknown. Choose 'graphcut' or 'onecut'.")
    from lungtexture.segmentation.graphcut import graph_cut

    return Lesion(graph_cut(ct, line, include, exclude), line, method)


def reach_mm(line: RecistLine) -> float:
    """How far from the line's midpoint, along each of the scan's axes, either method reads the CT."""
    return 1.25 * line.length_mm + 60
