"""The base of every settings object: frozen, validated, and strict about unknown keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from lungtexture.errors import InputError

_MOST_PROBLEMS_SHOWN = 5
_REFUSAL = "The settings are not valid"


class Options(BaseModel):
    """A group of settings. Build it from user input with `parse`, which refuses with an `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _no_switch_as_number(cls, values: Any, build: Callable[[Any], Self]) -> Self:
        options = build(values)
        for key, value in values.items() if isinstance(values, Mapping) else ():
            if isinstance(value, bool) and not isinstance(getattr(options, key), bool):
                raise ValueError(f"'{key}' is {str(value).lower()}, but must be a number")
        return options

    @classmethod
    def parse(cls, values: Self | Mapping[str, Any] | None = None) -> Self:
        """Validate a plain dictionary. `None` gives the defaults."""
        try:
            return cls.model_validate({} if values is None else values)
        except ValidationError as error:
            problems = "; ".join(map(_describe, error.errors()[:_MOST_PROBLEMS_SHOWN]))
            raise InputError(f"{_REFUSAL}: {problems}.") from None

    def changed(self, changes: Mapping[str, Any] | None) -> Self:
        """A validated copy with `changes` laid over it. Nested groups are merged key by key."""
        if not changes:
            return self
        values = dict(self)
        for key, value in changes.items():
            group = values.get(key)
            if isinstance(group, Options) and isinstance(value, Mapping):
                try:
                    value = group.changed(value)
                except InputError as error:
                    raise InputError(str(error).replace(_REFUSAL, f"{_REFUSAL} under '{key}'", 1)) from None
            values[key] = value
        return self.parse(values)


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"there is no setting '{key}' (check its spelling)"
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    reason = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], Mapping):
        return f"{key}: {reason}" if key else reason
    return f"'{key}' is {problem['input']!r:.60}: {reason}"
