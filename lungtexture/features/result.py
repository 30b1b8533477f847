"""The features of one region."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType


class Features(Mapping[str, float]):
    """Values by name. What is undefined is NaN, and `missing` says why."""

    def __init__(
        self,
        values: Mapping[str, float],
        missing: Mapping[str, str] = MappingProxyType({}),
        warnings: Iterable[str] = (),
    ) -> None:
        self._values = dict(values)
        self.missing = dict(missing)
        self.warnings = tuple(warnings)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Features({len(self)} values, {len(self.missing)} missing, {len(self.warnings)} warnings)"
