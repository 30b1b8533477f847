"""A clinician's corrections: points to include or exclude, and a short axis.

Each pins its own voxels, and shifts the odds of like tissue nearby, so that one click mends a whole leak or lobe.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Grid, RecistLine, Volume
from lungtexture.segmentation.evidence import SURE
from lungtexture.segmentation.window import TALL, heading, radius_mm

PINNED = 1e6
"""Log-odds that no cut overrules."""
MOST_POINTS = 200
LIKE_HU = 200.0
"""Tissue that differs by this much from a point's feels about half of its pull."""
LEAST_CROSSING_DEGREES = 45
K = dict(a=0.1, b=1.0, c=2.0, d=0.35, e=0.05)


@dataclass(frozen=True)
class Corrections:
    """`include` and `exclude` are LPS positions, `(n, 3)`."""

    line: RecistLine
    include: np.ndarray
    exclude: np.ndarray
    short_axis: RecistLine | None

    @classmethod
    def checked(
        cls,
        ct: Volume,
        line: RecistLine,
        include: Sequence[ArrayLike],
        exclude: Sequence[ArrayLike],
        short_axis: RecistLine | None,
    ) -> Corrections:
        """Refuse corrections that can't be obeyed."""
        corrections = cls(line, _points(include, "include"), _points(exclude, "exclude"), short_axis)
        for point in corrections.include:
            _check_included(ct, line, point)
        if {*map(tuple, _voxels(ct.grid.lps(), corrections.include))} & {
            *map(tuple, _voxels(ct.grid.lps(), corrections.exclude))
        }:
            raise InputError("A point to include and a point to exclude lie in the same voxel. Remove one of them.")
        if short_axis:
            short_axis.require_inside(ct.grid)
            _check_crossing(line, short_axis)
        return corrections

    def __bool__(self) -> bool:
        return bool(len(self.include) or len(self.exclude) or self.short_axis)

    @property
    def wanted(self) -> np.ndarray:
        """Every position that must end up in the lesion, or on its edge."""
        return np.vstack([self.include, self.short_axis.points]) if self.short_axis else self.include

    def applied(self, odds: Volume, hu: np.ndarray) -> np.ndarray:
        """The corrected odds. Each point is judged against the uncorrected ones, so their order does not matter."""
        before = odds.with_array(np.clip(odds.array, -SURE, SURE))
        smooth = odds.with_array(ndimage.uniform_filter(hu, (1, 3, 3)))
        after = before.array.copy()
        for points, sign in ((self.wanted, 1), (self.exclude, -1)):
            shift = np.zeros_like(after)
            for point in filter(odds.grid.contains, points):
                self._pull(shift, before, smooth, point, sign)
            after += sign * shift
        if self.short_axis:
            _hold_to_short_axis(after, odds.grid, self.line, self.short_axis)
        _pin(after, odds.grid, self.include, PINNED)
        _pin(after, odds.grid, self.exclude, -PINNED)
        return after

    def _pull(self, shift: np.ndarray, odds: Volume, hu: Volume, point: np.ndarray, sign: int) -> None:
        """Raise `shift` around a point that is on the wrong side. The deeper it lies there, the wider its reach.

        An included point also pulls what lies between it and the line; an excluded one, what lies behind it.
        """
        grid, voxel = odds.grid, tuple(_voxels(odds.grid, point))
        lacking = K["c"] - sign * odds.array[voxel]
        if lacking <= 0:
            return
        near = odds.crop(grid.box_around(point, pull_mm(self.line)))
        depth_mm = near.grid.distance_mm(point)[sign * near.array > 0].min(initial=pull_mm(self.line))
        reach_mm = min(K["b"] * depth_mm + K["a"] * self.line.length_mm + 1, pull_mm(self.line))
        anchor = _nearest_on(self.line.midpoint + (self.line.points - self.line.midpoint) / 2, point)
        ray = np.array([point, anchor if sign > 0 else 2 * point - anchor])
        box = grid.box_around(ray, 1.5 * reach_mm)
        closeness = np.exp(-((_distance_to(ray, grid.crop(box)) / reach_mm) ** 4))
        likeness = 1 / (1 + ((hu.array[box] - hu.array[voxel]) / LIKE_HU) ** 4)
        np.maximum(shift[box], lacking * closeness * likeness, out=shift[box])


def pull_mm(line: RecistLine) -> float:
    """The widest reach of one point."""
    return K["d"] * line.length_mm + 2


def voxels_along(grid: Grid, ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index of the voxels on the segment between two positions, in order and with repeats."""
    steps = 2 * int(np.linalg.norm(ends[1] - ends[0]) / min(grid.spacing)) + 3
    return tuple(_voxels(grid, np.linspace(ends[0], ends[1], steps)).T)


def _hold_to_short_axis(odds: np.ndarray, grid: Grid, line: RecistLine, short_axis: RecistLine) -> None:
    """Make the short axis a chord of the lesion, and the lesion hardly any wider than that."""
    sideways = heading(short_axis)
    pixel_mm = max(grid.spacing[:2])
    spanned = np.vstack([short_axis.points, line.points]) @ sideways
    across = _along(grid, np.zeros(3), sideways)
    beyond_mm = np.maximum(spanned.min() - across, across - spanned.max()) - pixel_mm / 2
    odds -= SURE * np.maximum(beyond_mm, 0) / (K["e"] * short_axis.length_mm + pixel_mm)
    for end, outward in zip(short_axis.points, (-sideways, sideways), strict=True):
        _pin(odds, grid, end + np.outer(np.linspace(1, 3, 9), outward * pixel_mm), -PINNED)
    inset = np.outer((1, -1), sideways) * min(pixel_mm, short_axis.length_mm) / 4
    odds[voxels_along(grid, short_axis.points + inset)] = PINNED


def _pin(odds: np.ndarray, grid: Grid, points: np.ndarray, value: float) -> None:
    for point in filter(grid.contains, points):
        odds[tuple(_voxels(grid, point))] = value


def _voxels(grid: Grid, points: np.ndarray) -> np.ndarray:
    """The voxel that holds each position, or else the nearest. Rounding noise does not decide a tie."""
    return np.clip(np.floor(grid.to_index(points) + 0.5 + 1e-6).astype(int), 0, np.subtract(grid.shape, 1))


def _along(grid: Grid, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Each voxel's position along a direction."""
    steps = direction @ grid.affine[:3, :3]
    return (
        sum(index * step for index, step in zip(np.ogrid[grid.box], steps, strict=True))
        + (grid.origin - origin) @ direction
    )


def _distance_to(ends: np.ndarray, grid: Grid) -> np.ndarray:
    """Each voxel's distance from the segment between two positions."""
    length_mm = np.linalg.norm(ends[1] - ends[0]) + 1e-9
    along = _along(grid, ends[0], (ends[1] - ends[0]) / length_mm)
    past = along - np.clip(along, 0, length_mm)
    return np.sqrt(np.maximum(grid.distance_mm(ends[0]) ** 2 - along**2, 0) + past**2)


def _nearest_on(ends: np.ndarray, point: np.ndarray) -> np.ndarray:
    run = ends[1] - ends[0]
    return ends[0] + run * np.clip((point - ends[0]) @ run / (run @ run), 0, 1)


def _points(points: Sequence[ArrayLike], verb: str) -> np.ndarray:
    if len(points) > MOST_POINTS:
        raise InputError(
            f"There are {len(points)} points to {verb}; at most {MOST_POINTS} are accepted. Edit the mask instead."
        )
    try:
        array = np.array(points, float).reshape(len(points), 3)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise InputError(f"The points to {verb} must be a list of positions, each three numbers in LPS millimetres.")
    return array


def _check_included(ct: Volume, line: RecistLine, point: np.ndarray) -> None:
    if not ct.grid.contains(point) or ct.crop(ct.grid.box_around(point)).array.max() < PADDING_BELOW_HU:
        raise InputError("A point to include lies outside the scan. Place it on this scan, in LPS millimetres.")
    distance_mm, limit_mm = np.linalg.norm(point - line.midpoint), TALL * radius_mm(line)
    if distance_mm > limit_mm:
        raise InputError(
            f"A point to include is {distance_mm:.0f} mm from the middle of the line, and the search ends at "
            f"{limit_mm:.0f} mm. Remove the point, lengthen the line, or give that lesion a line of its own."
        )


def _check_crossing(line: RecistLine, short_axis: RecistLine) -> None:
    if abs(heading(line) @ heading(short_axis)) > np.cos(np.radians(LEAST_CROSSING_DEGREES)):
        raise InputError("The short axis runs along the line. Draw it across the lesion, at right angles to the line.")
    if np.linalg.norm(short_axis.points - line.midpoint, axis=1).max() > TALL * radius_mm(line):
        raise InputError("The short axis reaches far from the line. Draw both on the same lesion.")
