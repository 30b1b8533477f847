"""Running a stream of jobs on a few threads. The kernels release the GIL."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator

Job = Callable[[], None]


def run(jobs: Iterator[Job], threads: int, after_each: Callable[[], None]) -> None:
    """Each thread draws its next job only when it is free, so no more jobs exist than threads.

    The caller's thread is one of them, and the only one to call `after_each`. The first error stops all, and is raised.
    """
    drawing = threading.Lock()
    errors: list[BaseException] = []

    def work(after: Callable[[], None]) -> None:
        try:
            while not errors:
                with drawing:
                    job = next(jobs, None)
                if job is None:
                    return
                job()
                after()
        except BaseException as error:
            errors.append(error)

    others = [threading.Thread(target=work, args=(lambda: None,)) for _ in range(threads - 1)]
    for thread in others:
        thread.start()
    work(after_each)
    for thread in others:
        thread.join()
    if errors:
        raise errors[0]
