"""Running a list of filters."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lungtexture.errors import InputError
from lungtexture.filters import separable
from lungtexture.filters.padding import Margin, Padded
from lungtexture.filters.settings import Filter
from lungtexture.image import Box, Point, Volume
from lungtexture.image.checks import require_volume
from lungtexture.options import Options

Filters = Sequence[Filter | Mapping[str, Any]]

WHOLE_SCAN_MM = 10_000.0
"""The reach of periodic padding, which brings in the far side of the scan."""
LONGEST_REACH_VOXELS = 256
MOST_VALUES_HELD = 10**9


class _Bank(Options):
    filters: tuple[Filter, ...]


def response_names(filters: Filters) -> list[str]:
    """The name of each response, in the order of `responses`."""
    names = [name for settings in _parse(filters) for name in settings.names()]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The filters give the response '{name}' {count} times. List it once.")
    return names


def reach_mm(filters: Filters, spacing: Point) -> float:
    """How far beyond a box its responses read a volume in LPS order, whose spacing is given along x, y and z."""
    parsed = _parse(filters)
    if any(settings.padding == "periodic" for settings in parsed):
        return WHOLE_SCAN_MM
    return max((float(np.max(_margin(settings, spacing) * np.flip(spacing))) for settings in parsed), default=0.0)


def responses(volume: Volume, filters: Filters, box: Box | None = None) -> Iterator[tuple[str, np.ndarray]]:
    """Each response's name and its values within `box`, as a new float64 array. The volume is in LPS order.

    A crop that holds `reach_mm` around the box gives what the whole scan gives.
    """
    parsed = _parse(filters)
    response_names(parsed)
    for settings in parsed:
        _margin(settings, volume.spacing)
        _, respond = _method(settings)
        window = Padded(volume, box or volume.grid.box, settings.padding)
        yield from zip(settings.names(), respond(settings, window), strict=True)


def apply(volume: Volume, filter: Filter | Mapping[str, Any]) -> dict[str, Volume]:
    """The responses to one filter or bank, by name, on the volume's own grid."""
    require_volume(volume, "The image")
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
    margin = _method(settings)[0](settings, spacing)
    if max(margin) > LONGEST_REACH_VOXELS:
        raise InputError(
            f"The {settings.type} filter would reach {max(margin)} voxels, and {LONGEST_REACH_VOXELS} is the limit. "
            "Choose a smaller scale, or resample to larger voxels."
        )
    return margin


def _method(settings: Filter) -> tuple[Callable[[Any, Point], Margin], Callable[[Any, Padded], Iterator[np.ndarray]]]:
    """A filter's margin and its responses. scipy is loaded only for those that need it."""
    if settings.type in separable.METHODS:
        return separable.METHODS[settings.type]
    from lungtexture.filters import fourier

    return fourier.METHODS[settings.type]
