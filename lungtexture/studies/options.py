"""What a user may change in a study's design."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from lungtexture.errors import InputError
from lungtexture.options import Options


class StudyOptions(Options):
    """A study's `DEFAULTS` name the options that it takes. It never reads the others."""

    label: str | None = None
    time: str | None = None
    event: str | None = None
    positive: str | None = None
    horizon: Annotated[float, Field(gt=0)] | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 2
    repeats: Annotated[int, Field(ge=2, le=10_000)] = 2
    permutations: Annotated[int, Field(ge=0, le=100_000)] = 0
    random_sets: Annotated[int, Field(ge=1, le=100_000)] = 1
    pairs: Literal["scans", "readers", "perturbed"] | None = None
    perturb_mm: Annotated[float, Field(gt=0, le=20)] = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0

    @classmethod
    def of(cls, name: str, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        """The study's defaults under what is given. None means not given."""
        given = {key: value for key, value in given.items() if value is not None}
        if foreign := [key for key in given if key not in (*defaults, "seed")]:
            raise InputError(f"The study {name} has no use for '{foreign[0]}'. It takes: {', '.join(defaults)}, seed.")
        return cls.parse({**defaults, **given})
