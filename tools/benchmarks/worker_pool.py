"""A batch of 60 nodules on our worker processes and on loky's: `python -m tools.benchmarks.worker_pool`."""

import gc
import pickle
import statistics
import sys
import tempfile
from pathlib import Path

from lungtexture.cli import main
from lungtexture.cohort.workers import executors, processes


class Loky:
    """One worker, in the place of `Workers`."""

    def __init__(self, scratch):
        from joblib.externals.loky import ProcessPoolExecutor

        options = {"env": processes._ONE_THREAD, "initializer": gc.set_threshold, "initargs": (100_000,)}
        self.pool = ProcessPoolExecutor(1, **options)

    def run(self, task, minutes):
        return self.pool.submit(lambda: pickle.loads(task)()).result(60 * minutes)

    def close(self):
        self.pool.shutdown(kill_workers=True)


def compare():
    from tools.benchmarks.batch import DATA, cases_of, measure

    times = {"ours": [], "loky": []}
    with tempfile.TemporaryDirectory() as scratch:
        cases_of(DATA / "nodules", 60).to_csv(cases := Path(scratch, "cases.csv"), index=False)
        for pool in [*times] * 4:
            words = (pool, "batch", cases, "-j", 1, "-o", tempfile.mkdtemp(dir=scratch))
            times[pool].append(measure(sys.executable, "-m", "tools.benchmarks.worker_pool", *words).cpu_s)
    for pool, seconds in times.items():
        print(f"{pool}: {statistics.median(seconds[1:]):.2f} CPU s")


if __name__ == "__main__":
    if sys.argv[1:]:
        executors.Workers = Loky if sys.argv[1] == "loky" else executors.Workers
        main(sys.argv[2:])
    compare()
