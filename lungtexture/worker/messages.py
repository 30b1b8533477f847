"""What Slicer and the worker say to each other.

Requests and replies are pickles, in a folder that only the user can read. The worker reads each request's number from
its standard input, answers them in turn, and tells its progress on its standard output. So no pipe can fill up.
"""

from __future__ import annotations

import json
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NOTICE = "lungtexture-notice "
"""Starts the worker's own lines, among whatever libraries print. `null` follows it when a reply is ready."""


@dataclass(frozen=True)
class Request:
    task: Callable[[], Any]
    working_folder: Path
    """A relative path means what it means in Slicer's console, now."""


@dataclass(frozen=True)
class Reply:
    result: Any = None
    error: Exception | None = None


class EngineError(RuntimeError):
    """The engine failed or died. Unlike an `InputError`, this is not the user's doing."""


def failure(message: str, details: str) -> EngineError:
    error = EngineError(message)
    error.add_note(details)
    return error


def request_path(folder: Path, number: int) -> Path:
    return folder / f"request-{number}"


def reply_path(folder: Path, number: int) -> Path:
    return folder / f"reply-{number}"


def put(path: Path, content: Request | Reply) -> None:
    with path.open("wb") as file:
        pickle.dump(content, file, pickle.HIGHEST_PROTOCOL)


def take(path: Path) -> Any:
    """Read what `put` wrote, and delete it."""
    try:
        with path.open("rb") as file:
            return pickle.load(file)
    finally:
        path.unlink()


def progress(done: float, step: str) -> None:
    """Tell Slicer how far the running task is."""
    announce([float(done), step])


def announce(notice: list[Any] | None) -> None:
    os.write(1, f"\n{NOTICE}{json.dumps(notice)}\n".encode())
