"""One 30 mm lesion in a small and a large scan, and each command's wait: `python -m tools.benchmarks.case`.

Every run is a process of its own, so that its peak memory is its own. That needs Linux.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lungtexture as lt
from lungtexture import synthetic
from lungtexture.io import write_line

REPEATS = 5


def make_scans(folder):
    """The same voxels around the lesion, within 512 x 512 x 600 and 512 x 512 x 1000 and cropped to 130 mm."""
    chest = synthetic.chest(7, variegated=0.5, spacing=(0.7, 0.7, 0.8))
    write_line(chest.line, folder / "line.mrk.json")
    lt.write(chest.ct.crop(chest.ct.grid.box_around(chest.line.midpoint, 65)), folder / "small.nrrd")
    for slices in (600, 1000):
        padding = [(0, whole - own) for whole, own in zip((slices, 512, 512), chest.ct.shape, strict=True)]
        array = np.pad(chest.ct.array, padding, constant_values=-1000)
        lt.write(lt.Volume(array, chest.ct.grid.crop([slice(0, n) for n in array.shape])), folder / f"{slices}.nrrd")


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(path):
    ct, line = lt.read_ct(path), lt.read_line(path.with_name("line.mrk.json"))
    result = lt.analyze(ct, line)
    analysis = statistics.median(timed(lambda: lt.analyze(ct, line)) for _ in range(REPEATS))
    writing = statistics.median(timed(lambda: lt.write_results(result, path.parent / "out")) for _ in range(REPEATS))
    status = dict(row.split(":", 1) for row in Path("/proc/self/status").read_text().splitlines())
    peak_mb = int(status["VmHWM"].split()[0]) / 1024
    print(json.dumps([" x ".join(map(str, ct.shape[::-1])), ct.array.nbytes / 2**20, analysis, writing, peak_mb]))


def main(folder):
    make_scans(folder)
    print("| scan | its MB | analysis, s | report and files, s | peak MB |\n| --- | --- | --- | --- | --- |")
    for name in ("small", "600", "1000"):
        answer = subprocess.check_output([sys.executable, "-m", __spec__.name, folder / f"{name}.nrrd"])
        print("| {} | {:.0f} | {:.2f} | {:.2f} | {:.0f} |".format(*json.loads(answer)))
    print("\n| command, on the small scan | s |\n| --- | --- |")
    for words in (
        "--help",
        "segment small.nrrd --line line.mrk.json -o lesion.seg.nrrd",
        "rinds small.nrrd lesion.seg.nrrd -o shells.seg.nrrd",
        "features small.nrrd lesion.seg.nrrd",
        "analyze small.nrrd --line line.mrk.json -o out",
    ):
        command = [sys.executable, "-m", "lungtexture", *words.split()]
        waits = [
            timed(lambda c=command: subprocess.run(c, cwd=folder, check=True, capture_output=True)) for _ in range(3)
        ]
        print(f"| `{words.split()[0]}` | {statistics.median(waits):.2f} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
