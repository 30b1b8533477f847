"""A worker process. It calls each function that arrives on standard input, and ends when that closes.

It is run by its path and imports nothing of the package by itself, so that a failed import is an answer too.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
from typing import Any, BinaryIO


def send(pipe: BinaryIO, message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "little") + message)
    pipe.flush()


def receive(pipe: BinaryIO) -> bytes:
    header = pipe.read(8)
    size = int.from_bytes(header, "little")
    message = pipe.read(size)
    if len(header) < 8 or len(message) < size:
        raise EOFError
    return message


def _compile_in_turns(lock_file: str) -> None:
    """Widen numba's compiler lock to all workers: the first compiles a kernel, and the others find it in the cache."""
    from filelock import FileLock
    from numba.core import event

    lock = FileLock(lock_file)

    class Turns(event.Listener):
        def on_start(self, event: Any) -> None:
            lock.acquire(poll_interval=0.005)

        def on_end(self, event: Any) -> None:
            lock.release()

    event.register("numba:compiler_lock", Turns())


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)  # Imports and DICOM headers make many objects and little garbage.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path[:], lock_file = pickle.loads(receive(requests))
    _compile_in_turns(lock_file)
    send(answers, pickle.dumps(os.getpid()))
    while True:
        request = receive(requests)
        try:
            answer = pickle.dumps((True, pickle.loads(request)()))
        except Exception as error:
            answer = pickle.dumps((False, f"{type(error).__name__}: {error}"))
        send(answers, answer)
        gc.collect(1)


if __name__ == "__main__":
    try:
        _serve()
    except (EOFError, BrokenPipeError):
        os._exit(0)
