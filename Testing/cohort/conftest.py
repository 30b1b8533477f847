import pytest

from lungtexture.cohort.workers import executors


@pytest.fixture
def no_processes(monkeypatch):
    """Run the rows in this process, last first. Starting a worker takes longer than a hundred tiny cases."""

    def completed(tasks, **_):
        for place in reversed(range(len(tasks))):
            yield place, tasks[place]()

    monkeypatch.setattr(executors, "completed", completed)
