"""How long work tells its caller where it is, without knowing who listens."""

from __future__ import annotations

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share that is done, 0 to 1, and a few words on the current step. It may raise to stop the work."""


def silent(done: float, step: str) -> None:
    """The `Progress` of a caller that does not listen."""
