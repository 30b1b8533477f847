"""Work that is written once, and either blocks (console) or is advanced by a timer (window).

Threads starve inside Slicer, so work is a generator. It yields its progress whenever it has to wait, and returns its
result. Closing it cancels it. Each one changes the scene only after its last wait, so that a failure or a cancel
leaves the scene as it was.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from lungtexture.progress import Progress, silent

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Steps = Generator[tuple[float, str], None, Result]

POLL_MS = 5


def wait(steps: Steps[Result], progress: Progress = silent) -> Result:
    """Run the work to its end."""
    with closing(steps):
        while True:
            try:
                progress(*next(steps))
            except StopIteration as end:
                return cast(Result, end.value)
            time.sleep(POLL_MS / 1000)


def blocking(method: Callable[Arguments, Steps[Result]]) -> Callable[Arguments, Result]:
    """Make a generator method block until it is done. `steps_of` gives the generator back."""

    @wraps(method)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return wait(method(*arguments, **keywords))

    return run


def steps_of(method: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Steps[Result]:
    """The work of a `blocking` method, not yet begun."""
    bound: Any = method
    return cast(Steps[Result], bound.__wrapped__(bound.__self__, *args, **kwargs))


def part(steps: Steps[Result], start: float, stop: float) -> Steps[Result]:
    """The same work, with its progress shown as the stretch from `start` to `stop` of a longer job."""
    with closing(steps):
        while True:
            try:
                done, step = next(steps)
            except StopIteration as end:
                return cast(Result, end.value)
            yield start + done * (stop - start), step
