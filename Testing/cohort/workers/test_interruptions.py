"""Real processes, killed for real."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from lungtexture.cohort import Extra, batch, list_run
from lungtexture.cohort.workers import executors
from lungtexture.errors import InputError
from Testing.cohorts import QUICK, write_cohort

SIZE = 8
SCRIPT = """
import time
from lungtexture.cli import main
from lungtexture.cohort.store.folder import RunFolder

store = RunFolder.store
RunFolder.store = lambda *arguments: (store(*arguments), time.sleep(0.5))
main()
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The cases table, and the features.csv of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("cohort")
    cases = write_cohort(folder, SIZE)
    (folder / "quick.json").write_text(json.dumps({"version": 2, **QUICK}))
    return cases, (batch(cases, folder / "calm", settings=QUICK, jobs=1).folder / "features.csv").read_bytes()


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_script_without_a_main_guard_is_stopped_and_resumed(cohort, tmp_path, no_processes, name):
    cases, calm = cohort
    (tmp_path / "script.py").write_text(SCRIPT)
    folder = tmp_path / "run"
    arguments = ("batch", cases, "-o", folder, "--settings", cases.with_name("quick.json"), "--jobs", 1)
    with started(
        tmp_path / "script.py",
        *arguments,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(list(folder.glob("records/c*.zip"))) >= 2)
        with pytest.raises(InputError, match="Another run"):
            batch(cases, folder, settings=QUICK)
        workers = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
        message = process.communicate()[1]
    if name == "SIGINT":
        assert (process.returncode, message.strip()[:8]) == (130, "Stopped.")
    wait_until(lambda: workers and all(map(has_ended, workers)))
    kept = sum(entry.status == "ok" for entry in list_run(folder))
    result = batch(cases, folder, settings=QUICK)
    assert 2 <= kept == result.reused < SIZE
    assert (folder / "features.csv").read_bytes() == calm


def test_a_case_that_kills_its_worker_costs_its_own_row(cohort, tmp_path):
    cases, calm = cohort

    def crash(inputs, result, parameters):
        return os._exit(9) if inputs.case.name == "c3" else {}

    result = batch(cases, tmp_path, settings=QUICK, jobs=2, extra=Extra(crash))
    assert len(result.failed) == 1 and result.failed[0].startswith("c3: Its worker process died")
    written = (tmp_path / "features.csv").read_bytes()
    others = [[line for line in table.splitlines() if not line.startswith(b"c3,")] for table in (written, calm)]
    assert others[0] == others[1]


def test_a_dask_worker_is_killed_mid_run(cohort, tmp_path):
    pytest.importorskip("distributed")
    cases, calm = cohort
    contact, busy = tmp_path / "scheduler.json", tmp_path / "busy"
    busy.mkdir()
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

    def hold(inputs, result, parameters):
        """Keep both workers on a case until one of them has been killed."""
        (busy / str(os.getppid())).touch()
        while not (tmp_path / "killed").exists():
            time.sleep(0.02)
        return {}

    with ExitStack() as stack:
        start = lambda *words: stack.enter_context(started("-m", "dask", *words, *loopback, cwd=tmp_path))  # noqa: E731
        start("scheduler", "--port", 0, "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        assert address.startswith("tcp://127.0.0.1:")
        options = ("--nthreads", 1, "--no-nanny", "--local-directory", tmp_path / "dask")
        victim, _ = (start("worker", address, *options) for _ in range(2))

        def kill_one(done, step):
            if len(list(busy.iterdir())) == 2:
                victim.kill()
                (tmp_path / "killed").touch()

        result = batch(cases, tmp_path / "run", settings=QUICK, scheduler=address, extra=Extra(hold), progress=kill_one)
        assert victim.poll() is not None
    assert result.failed == ()
    assert (result.folder / "features.csv").read_bytes() == calm


def test_a_cluster_brings_its_keys_for_tls(cohort, tmp_path):
    distributed = pytest.importorskip("distributed")
    pytest.importorskip("cryptography")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, security=True, **loopback) as cluster:
        assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
        with pytest.raises(InputError, match="For TLS"):
            batch(cohort[0], tmp_path / "run", settings=QUICK, scheduler=cluster.scheduler_address)
        batch(cohort[0], tmp_path / "run", settings=QUICK, scheduler=cluster)
    assert (tmp_path / "run/features.csv").read_bytes() == cohort[1]


def test_a_scheduler_that_does_not_answer_is_refused(cohort, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            batch(cohort[0], tmp_path, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
