"""What the user says of one lesion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lungtexture.errors import InputError
from lungtexture.image import Point, RecistLine, Volume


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
