"""What a user must know of the regions, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import StrEnum
from math import isfinite

import numpy as np

from lungtexture.image import Grid
from lungtexture.image.distance import TIE_MM

_NOTABLE_LOSS = 0.25
_SLIGHT_SOLID_SHARE = 0.1


class Loss(StrEnum):
    SCAN = "beyond the scan's edge or field of view"
    OTHERS = "in another lesion"
    LUNG = "outside the lung"
    PARENCHYMA = "outside aerated lung"


def absent(name: str, why: str) -> str:
    return f"There is no region '{name}': {why}."


def why_empty(high_mm: float, deepest_mm: float) -> str:
    if -high_mm + TIE_MM >= deepest_mm:
        return f"no voxel lies more than {-high_mm:g} mm under the lesion's surface"
    return "it is thinner than the voxels, and holds none"


def why_lost(losses: Mapping[Loss, float]) -> str:
    places = " or ".join(cause for cause, share in losses.items() if share)
    cure = " (give a lung mask, or turn clip_to_lung off)" if losses.get(Loss.LUNG) else ""
    return f"all of it lies {places}{cure}"


def about_losses(name: str, losses: Mapping[Loss, float]) -> Iterator[str]:
    """Some loss to the lung's wall is usual, and `share_lost` tells it. Any other loss is worth a warning."""
    for cause, share in losses.items():
        if share > (_NOTABLE_LOSS if cause in (Loss.LUNG, Loss.PARENCHYMA) else 0):
            amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
            yield f"The region '{name}' is incomplete: {amount} of it lies {cause}."


def about_span(name: str, low: float, high: float, deepest_mm: float, grid: Grid, slicewise: bool) -> Iterator[str]:
    step_mm = max(grid.spacing[:2] if slicewise else grid.spacing)
    thickness_mm = high - (low if isfinite(low) else 0)
    if 0 < thickness_mm < step_mm - TIE_MM:
        yield (
            f"The region '{name}' has a rind of {thickness_mm:g} mm, thinner than a {step_mm:.3g} mm "
            f"{'pixel' if slicewise else 'slice'}, so it has gaps."
        )
    if isfinite(low) and -low + TIE_MM >= deepest_mm:
        yield f"The region '{name}' reaches the lesion's centre, so it is not a rind: the lesion is too small for it."


def about_consolidation(share_of_lesion: float) -> Iterator[str]:
    if share_of_lesion < _SLIGHT_SOLID_SHARE:
        yield (
            f"The periconsolidative region grows from a solid part that is only {share_of_lesion:.1%} of the lesion, "
            "and may be a vessel."
        )


def about_lesion(lesion: np.ndarray, pieces: int, scanned: np.ndarray) -> Iterator[str]:
    if pieces > 1:
        yield f"The mask is in {pieces} separate pieces. Its regions treat them as one lesion."
    if _borders(lesion, ~scanned):
        yield "The lesion reaches the edge of the scan, so part of it may be missing. That edge counts as its surface."


def _borders(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a voxel of one shares a face with a voxel of the other."""
    pairs = ((np.moveaxis(first, axis, 0), np.moveaxis(second, axis, 0)) for axis in range(3))
    return bool(second.any()) and any((a[1:] & b[:-1]).any() or (a[:-1] & b[1:]).any() for a, b in pairs)
