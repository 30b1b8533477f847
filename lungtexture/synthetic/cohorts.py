"""A synthetic cohort whose outcome is planted in one region's texture, or nowhere."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lungtexture.image import Point
from lungtexture.synthetic.chests import SPACING, Chest, chest

FOLLOW_UP_DAYS = 1800


@dataclass(frozen=True)
class Member:
    """One synthetic scan. `time` is in days, and `event` is 1 for a death and 0 for the end of follow-up."""

    case: str
    chest: Chest
    recurrence: int
    time: int
    event: int
    patient: str | None = None
    """Where it is not the case."""
    visit: int = 1


def cohort(
    size: int = 24,
    *,
    planted: Literal["halo", "lesion"] | None = "halo",
    seed: int = 0,
    visits: int = 1,
    spacing: Point = SPACING,
) -> Iterator[Member]:
    """Every other patient recurs and dies sooner. Their planted region is patchier on average; size tells nothing."""
    random = np.random.default_rng(seed)
    for number in range(size):
        recurrence = 1 - number % 2
        patchiness = {
            region: random.uniform(0, 0.55) + 0.45 * recurrence * (region == planted) for region in ("halo", "lesion")
        }
        anatomy, diameter_mm = int(random.integers(2**31)), random.uniform(24, 32)
        days = 1 + round(random.weibull(2.5) * (500 if recurrence else 1600))
        patient = f"synthetic-{number + 1:03}"
        for visit in range(1, visits + 1):
            scan = chest(
                anatomy,
                variegated=patchiness["halo"],
                mottled=patchiness["lesion"],
                diameter_mm=diameter_mm,
                spacing=spacing,
                visit=visit,
            )
            case = patient if visits == 1 else f"{patient}-{visit}"
            yield Member(case, scan, recurrence, min(days, FOLLOW_UP_DAYS), int(days < FOLLOW_UP_DAYS), patient, visit)
