"""The one line that a clinician draws."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image.grid import Grid, Point

SHORTEST_MM = 1.0
LONGEST_MM = 300.0


@dataclass(frozen=True)
class RecistLine:
    """A lesion's longest diameter, between two positions in LPS millimetres. Their order does not matter."""

    start: Point
    end: Point

    def __post_init__(self) -> None:
        for name in ("start", "end"):
            object.__setattr__(self, name, as_point(getattr(self, name)))
        if not SHORTEST_MM <= self.length_mm <= LONGEST_MM:
            raise InputError(
                f"The line is {self.length_mm:.1f} mm long; lines of {SHORTEST_MM:g} to {LONGEST_MM:g} mm are "
                "accepted. Draw it from one edge of the lesion to the other."
            )

    @property
    def points(self) -> np.ndarray:
        """Both ends, `(2, 3)`, in an order that does not depend on which was drawn first."""
        return np.array(sorted((self.start, self.end)))

    @property
    def length_mm(self) -> float:
        return math.dist(self.start, self.end)

    @property
    def midpoint(self) -> np.ndarray:
        return self.points.mean(axis=0)

    def require_inside(self, grid: Grid) -> None:
        """Refuse a line with an end outside the scan."""
        if grid.contains(self.points):
            return
        cure = "Check that it was drawn on this scan, and is given in LPS millimetres."
        if grid.contains(self.points * (-1, -1, 1)):
            cure = "It would fit if it were RAS, as Slicer displays positions: negate x and y to get LPS."
        raise InputError(f"The line reaches outside the scan. {cure}")


def as_point(value: object) -> Point:
    try:
        x, y, z = (float(number) for number in np.asarray(value, float))
    except (TypeError, ValueError):
        x = y = z = math.nan
    if not math.isfinite(x + y + z):
        raise InputError(f"A position is given as {value!r}. Give three numbers: x, y and z in LPS millimetres.")
    return x, y, z
