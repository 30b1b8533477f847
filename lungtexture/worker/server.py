"""Answer Slicer's requests one at a time, for as long as Slicer lives."""

from __future__ import annotations

import json
import os
import queue
import shutil
import threading
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

from lungtexture.errors import InputError
from lungtexture.progress import Progress
from lungtexture.worker import messages


def serve(folder: Path) -> None:
    """Serve the requests that appear in `folder`. Never returns: the process ends when its standard input closes."""
    numbers: queue.SimpleQueue[int] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(_take_standard_input(), numbers, folder), daemon=True).start()
    while True:
        _serve_one(folder, numbers.get())


def answer(request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Run a task, named as `module.function` within this package. Tasks take `progress` and keywords."""
    module, _, function = request["task"].partition(".")
    try:
        task = getattr(import_module(f"lungtexture.worker.{module}"), function)
        return {"result": task(progress, **request["arguments"])}
    except InputError as error:
        return {"refused": str(error)}
    except Exception as error:
        return {"failed": f"{type(error).__name__}: {error}", "details": traceback.format_exc()}


def _serve_one(folder: Path, number: int) -> None:
    request = messages.take(messages.request_path(folder, number))
    os.chdir(request["working_folder"])  # A relative path means what it means in Slicer's console, now.
    reply = answer(request, lambda done, step: _announce(number, [float(done), step]))
    messages.put(messages.reply_path(folder, number), reply)
    _announce(number, None)


def _announce(number: int, progress: list[Any] | None) -> None:
    """Tell Slicer how far a request is, or with `None` that its reply is ready."""
    os.write(1, f"\n{messages.NOTICE}{json.dumps([number, progress])}\n".encode())


def _take_standard_input() -> int:
    """Move the pipe to a private descriptor. On Windows, a pending read of descriptor 0 blocks the loading of DLLs."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _listen(pipe: int, numbers: queue.SimpleQueue[int], folder: Path) -> None:
    for line in os.fdopen(pipe):
        numbers.put(int(line))
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # A cohort's workers follow, because their own pipes close.
