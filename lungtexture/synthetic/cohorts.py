"""A synthetic cohort whose outcome is planted in one region's texture, or nowhere."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lungtexture.synthetic.chests import Chest, chest

FOLLOW_UP_DAYS = 1800


@dataclass(frozen=True)
class Member:
    """One synthetic patient. `time` is in days, and `event` is 1 for a death and 0 for the end of follow-up."""

    case: str
    chest: Chest
    recurrence: int
    time: int
    event: int


def cohort(size: int = 24, *, planted: Literal["halo", "lesion"] | None = "halo", seed: int = 0) -> Iterator[Member]:
    """Every other patient recurs and dies sooner. Their planted region is patchier on average; size tells nothing."""
    random = np.random.default_rng(seed)
    for number in range(size):
        recurrence = 1 - number % 2
        patchiness = {
            region: random.uniform(0, 0.55) + 0.45 * recurrence * (region == planted) for region in ("halo", "lesion")
        }
        scan = chest(
            int(random.integers(2**31)),
            variegated=patchiness["halo"],
            mottled=patchiness["lesion"],
            diameter_mm=random.uniform(24, 32),
        )
        days = 1 + round(random.weibull(2.5) * (500 if recurrence else 1600))
        yield Member(
            f"synthetic-{number + 1:03}", scan, recurrence, min(days, FOLLOW_UP_DAYS), int(days < FOLLOW_UP_DAYS)
        )
