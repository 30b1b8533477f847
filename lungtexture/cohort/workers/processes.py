"""Worker processes that may crash or hang at the cost of one task.

A `ProcessPoolExecutor` loses every running task with one worker, can't say which task did it, and imports the user's
script again. Here each thread has a child process of its own, and talks to it through a pair of pipes.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from lungtexture.cohort.workers import child
from lungtexture.errors import InputError

_ONE_THREAD = dict.fromkeys(
    (
        *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
        *("NUMBA_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"),
    ),
    "1",
)
ATTEMPTS = 2


@dataclass(frozen=True)
class Lost:
    """In place of the result of a task that killed its worker or ran out of time."""

    reason: str


class Workers:
    """A child process for each thread that calls `run`."""

    def __init__(self, compile_lock: str) -> None:
        self._compile_lock = compile_lock
        self._children: dict[int, _Child] = {}
        self._guard = threading.Lock()
        self._closed = False

    def run(self, task: bytes, minutes: float) -> Any:
        """Call a pickled function. A worker may be killed from outside, so its task gets a second, fresh one."""
        for _ in range(ATTEMPTS):
            with self._guard:
                if self._closed:
                    return Lost("The run was stopped.")
                if threading.get_ident() not in self._children:
                    self._children[threading.get_ident()] = _Child(self._compile_lock)
                worker = self._children[threading.get_ident()]
            try:
                return worker.call(task, minutes)
            except (EOFError, OSError):
                with self._guard:
                    self._children.pop(threading.get_ident(), None)
                last_words = worker.close()
            if worker.timed_out:
                return Lost(
                    f"It took more than {minutes:g} minutes, and was stopped. Raise the limit, or check its files."
                )
        if worker.pid is None and not self._closed:
            raise InputError(f"A worker process could not start ({last_words}). Check the installation.")
        return Lost(
            f"Its worker process died {ATTEMPTS} times ({_ending(worker.process.returncode)}). "
            "A file may be damaged, or memory may have run out: check the files, or use fewer jobs."
        )

    def close(self) -> None:
        """Stop the children, busy or not."""
        with self._guard:
            self._closed = True
            children, self._children = self._children, {}
        for worker in children.values():
            worker.close()


class _Child:
    def __init__(self, compile_lock: str) -> None:
        self.pid: int | None = None
        """The interpreter's own, once it is ready. `sys.executable` is only a launcher in Slicer and on Windows."""
        self.timed_out = False
        self._greeting = pickle.dumps((sys.path, compile_lock))
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", child.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **_ONE_THREAD},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests, self._answers = cast(BinaryIO, self.process.stdin), cast(BinaryIO, self.process.stdout)

    def call(self, task: bytes, minutes: float) -> Any:
        if self.pid is None:
            self.pid = self._ask(self._greeting)
        timer = threading.Timer(60 * minutes, self._time_out)
        timer.start()
        try:
            succeeded, result = self._ask(task)
        finally:
            timer.cancel()
        if not succeeded:
            raise InputError(f"A worker could not run its task ({result}). Check that it has the same packages.")
        return result

    def close(self) -> str:
        """End the process, and return the last line of its standard error."""
        self._kill()
        self.process.wait()
        with suppress(OSError, ValueError), self._log, self._answers, self._requests:
            self._log.seek(0)
            return (self._log.read().decode(errors="replace").strip().splitlines() or ["no message"])[-1]
        return "no message"

    def _ask(self, message: bytes) -> Any:
        try:
            child.send(self._requests, message)
            return pickle.loads(child.receive(self._answers))
        except ValueError:  # Another thread has closed the pipes.
            raise EOFError from None

    def _time_out(self) -> None:
        self.timed_out = True
        self._kill()

    def _kill(self) -> None:
        if self.pid and self.process.poll() is None:
            with suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.process.kill()


def _ending(code: int) -> str:
    return (signal.strsignal(-code) or "a signal").lower() if code < 0 else f"exit code {code}"
