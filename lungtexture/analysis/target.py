"""What the user says of one lesion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lungtexture.errors import InputError
from lungtexture.image import Point, RecistLine, Volume
from lungtexture.image.checks import require_mask


@dataclass(frozen=True)
class Target:
    """A lesion to analyse: a line to segment it from, or its mask. Given both, the mask is the lesion."""

    name: str = "lesion-1"
    line: RecistLine | None = None
    mask: Volume | None = None
    include: Sequence[Point] = ()
    exclude: Sequence[Point] = ()
    short_axis: RecistLine | None = None
    regions: Mapping[str, Volume] = field(default_factory=dict)
    """The user's own shells, measured beside those of the settings."""
    method: str | None = None
    """The segmenter that made `mask`, if it has not been edited since."""
    warnings: tuple[str, ...] = ()
    """What that segmenter warned of."""

    def __post_init__(self) -> None:
        if self.line is None and self.mask is None:
            raise InputError(f"The lesion '{self.name}' has neither a line nor a mask. Give one of them.")
        for line in (self.line, self.short_axis):
            if not isinstance(line, RecistLine | None):
                raise InputError(f"A line is given as {type(line).__name__}. Give a RecistLine, as read_line returns.")
        for name, region in self.regions.items():
            require_mask(region, f"The region '{name}'")
        if self.mask is not None:
            require_mask(self.mask)
            if len(self.include) or len(self.exclude):
                raise InputError("Points to include or exclude correct a line's outline. Leave out them or the mask.")
