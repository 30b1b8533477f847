"""A process of Slicer's own Python, watched without threads and stopped with all that it started."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
PROMPT_UTF8 = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}
"""The environment in which a Python's output can be read as it comes."""


class Child:
    """Its output goes to the file `log`, which can be read at any time without blocking."""

    def __init__(self, arguments: Sequence[str | Path], log: Path, environment: Mapping[str, str] = {}) -> None:
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **PROMPT_UTF8, **environment},
                start_new_session=True,
                creationflags=NO_CONSOLE,
            )
        self._log = log.open("rb")
        self._unfinished = b""

    @property
    def exit_status(self) -> int | None:
        """`None` while it runs."""
        return self._process.poll()

    def tell(self, line: str) -> None:
        """Write a short line to its standard input. If it has died, `exit_status` says so."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(f"{line}\n".encode())

    def new_lines(self) -> list[str]:
        """The whole, non-empty lines that it has printed since the last call."""
        finished, _, self._unfinished = (self._unfinished + self._log.read()).rpartition(b"\n")
        return [line for line in finished.decode(errors="replace").splitlines() if line]

    def stop(self) -> None:
        """End it and its descendants: `PythonSlicer` is only a launcher, and cohorts have their own workers."""
        if sys.platform == "win32":
            if self.exit_status is None:
                command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                subprocess.run(command, capture_output=True, creationflags=NO_CONSOLE, check=False)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with self._process:  # Closes its pipe, and waits.
            self._process.kill()
        self._log.close()
