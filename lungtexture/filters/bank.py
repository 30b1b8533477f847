"""Running a list of filters."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lungtexture.errors import InputError
from lungtexture.filters.padding import Margin, PaddedBox
from lungtexture.filters.settings import Filter
from lungtexture.image import Box, Point, Volume
from lungtexture.options import Options

Filters = Sequence[Filter | Mapping[str, Any]]

WHOLE_SCAN_MM = 10_000.0
"""The reach of periodic padding, which brings in the far side of the scan."""
LONGEST_REACH_VOXELS = 256
MOST_VALUES_HELD = 10**9


class _Bank(Options):
    filters: tuple[Filter, ...]


class _Method(NamedTuple):
    margin: Callable[[Any, Point], Margin]
    responses: Callable[[Any, PaddedBox, int], Iterator[np.ndarray]]


def response_names(filters: Filters) -> list[str]:
    """The name of each response, in the order of `responses`."""
    names = [name for settings in _parse(filters) for name in settings.names()]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The filters give the response '{name}' {count} times. List it once.")
    return names


def reach_mm(filters: Filters, spacing: Point) -> float:
    """How far beyond a box its responses read a volume in LPS order, whose spacing is given along x, y and z."""
    reaches = [
        WHOLE_SCAN_MM
        if settings.padding == "periodic"
        else float(np.max(_margin(settings, spacing) * np.flip(spacing)))
        for settings in _parse(filters)
    ]
    return max(reaches, default=0.0)


def responses(
    volume: Volume, filters: Filters, box: Box | None = None, threads: int = 1
) -> Iterator[tuple[str, np.ndarray]]:
    """Each response's name and its values within `box`, as a new float64 array. The volume is in LPS order.

    A crop that holds `reach_mm` around the box gives what the whole scan gives.
    """
    parsed = _parse(filters)
    response_names(parsed)
    for settings in parsed:
        _margin(settings, volume.spacing)
    for settings in parsed:
        window = PaddedBox(volume, box or volume.grid.box, settings.padding)
        yield from zip(settings.names(), _method(settings).responses(settings, window, threads), strict=True)


def apply(volume: Volume, filter: Filter | Mapping[str, Any]) -> dict[str, Volume]:
    """The responses to one filter or bank, by name, on the volume's own grid."""
    if not isinstance(volume, Volume):
        raise InputError(f"The image is given as {type(volume).__name__}. Give a Volume, such as read_ct returns.")
    if (count := len(response_names([filter])) * math.prod(volume.shape)) > MOST_VALUES_HELD:
        raise InputError(
            f"The responses would hold {count:,} values, and {MOST_VALUES_HELD:,} is the limit. "
            "Crop the volume, ask for fewer at a time, or take them one by one from 'responses'."
        )
    upright = volume.to_lps()
    return {name: upright.with_array(values).on_grid(volume.grid) for name, values in responses(upright, [filter])}


def _parse(filters: Filters) -> Sequence[Filter]:
    if all(isinstance(settings, Options) for settings in filters):
        return filters  # type: ignore[return-value]
    return _Bank.parse({"filters": filters}).filters


def _margin(settings: Filter, spacing: Point) -> Margin:
    margin = _method(settings).margin(settings, spacing)
    if max(margin) > LONGEST_REACH_VOXELS:
        raise InputError(
            f"The {settings.type} filter would reach {max(margin)} voxels, and {LONGEST_REACH_VOXELS} is the limit. "
            "Choose a smaller scale, or resample to larger voxels."
        )
    return margin


def _method(settings: Filter) -> _Method:
    """The code loads on first use, so that reading settings needs neither numba nor scipy."""
    if settings.type in ("gabor", "simoncelli", "riesz"):
        from lungtexture.filters.fourier import METHODS
    else:
        from lungtexture.filters.separable import METHODS
    return _Method(*METHODS[settings.type])
