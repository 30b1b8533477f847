"""Whole commands in CPU seconds, in checkouts that take turns: `python -m tools.benchmarks.commands OLD NEW`.

Each figure is the median of several runs, after one that compiles. Work happens in a temporary folder.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.benchmarks.features_work import our_settings
from tools.benchmarks.peers import CHECKOUT

LINE = "--line=44.723,69.897,-117.5,64.137,95.063,-117.5"
FILTERS = [{"type": "wavelet"}, {"type": "log", "sigma_mm": [1, 2, 3]}]


def commands(lesions, inputs, version):
    """`version` is that of the checkout's own settings, so that each runs with its own defaults."""
    ct, mask = (lesions / "LIDC-IDRI-0001_n1" / name for name in ("ct.nrrd", "mask.nrrd"))
    scans = sorted(lesions.glob("*/ct.nrrd"))

    def batch(name, rows, **settings):
        cases = [f"case-{n},{scan},{scan.with_name('mask.nrrd')}" for n, scan in enumerate(rows)]
        (table := inputs / f"{name}.csv").write_text("\n".join(["case,ct,mask", *cases]))
        (file := inputs / f"{name}-{version}.json").write_text(json.dumps({"version": version, **settings}))
        return ["batch", table, "-j", 1, "--settings", file, "-o", "out"]

    return {
        "map": ["map", ct, mask, "-o", "out.nrrd"],
        "features": ["features", ct, mask, "-o", "out.csv"],
        "segment": ["segment", ct, LINE, "-o", "out.nrrd"],
        "rinds": ["rinds", ct, mask, "-o", "out.seg.nrrd"],
        "analyze": ["analyze", ct, LINE, "-o", "out"],
        "batch": batch("plain", scans * 4, shells={"regions": ["whole"]}, features=our_settings("unfiltered")),
        "filtered-batch": batch("filtered", scans, features={"filters": FILTERS}),
    }


def run(checkout, words):
    """The CPU seconds and the output of one command."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "OPENBLAS_NUM_THREADS": "1"}
    command, before = [sys.executable, "-m", "lungtexture", *map(str, words)], os.times()
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data" / "lesions")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as inputs:
        versions = [json.loads(run(each, ["presets", "lung"])[1])["version"] for each in options.checkouts]
        works = [commands(options.data.resolve(), Path(inputs), version) for version in versions]
        for name in options.only or works[0]:
            turns = [
                [run(checkout, work[name])[0] for checkout, work in zip(options.checkouts, works, strict=True)]
                for _ in range(options.repeats + 1)
            ]
            print(name, *(f"{statistics.median(times):.2f}" for times in zip(*turns[1:], strict=True)), flush=True)


if __name__ == "__main__":
    main()
