"""CPU time of the default segmenter beside Slicer's Grow from seeds: `python -m tools.benchmarks.segmentation`.

Ours is the whole of `segment`, warnings included. Grow from seeds is its filter alone, on ready seeds, in a crop only
a fifth wider than the line.
"""

import time
from functools import partial

import numpy as np

from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.segmentation import segment
from tools.benchmarks.baselines import grow_cut, seeds_for
from tools.training.cases import DATA, read_cases

SYNTHETIC = ((5, 0.6), (30, 1), (50, 1), (50, 3), (50, 5), (150, 1.25))
"""Diameters and slice distances, in millimetres."""


def noisy_ball(diameter_mm, slice_mm):
    spacing = np.array((0.8, 0.8, slice_mm))
    size = np.ceil((1.3 * diameter_mm + 30) / spacing).astype(int)
    grid = Grid(tuple(size[::-1]), spacing, -(size // 2) * spacing)
    hu = np.interp(grid.distance_mm((0, 0, 0)) - diameter_mm / 2, (-1, 1), (30, -850))
    hu += 25 * np.random.default_rng(0).standard_normal(grid.shape, np.float32)
    return Volume(hu.astype(np.int16), grid), RecistLine((-diameter_mm / 2, 0, 0), (diameter_mm / 2, 0, 0))


def report(name, ct, line):
    works = (
        partial(segment, ct, line),
        partial(segment, ct, line, exclude=[np.add(line.midpoint, (0, 0, line.length_mm / 4))]),
        partial(grow_cut, *seeds_for(ct, line)),
    )
    times = []
    for _ in range(2 if line.length_mm > 120 else 7):
        times.append([_cpu_ms(work) for work in works])
    ours, corrected, theirs = np.median(times[1:], axis=0)
    sizes = f"{line.length_mm:.0f} | {ct.spacing[2]:.3g}"
    print(f"| {name} | {sizes} | {ours:.0f} | {corrected:.0f} | {theirs:.0f} | {theirs / ours:.1f} |", flush=True)


def _cpu_ms(work):
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def main():
    print("| lesion | line, mm | slices, mm | ours, ms | with a point, ms | Grow from seeds, ms | speed-up |")
    print("| --- " * 7 + "|")
    for case in read_cases(DATA / "lesions"):
        if case.line.length_mm > 50 or case.name == "LIDC-IDRI-0001_n1":
            report(case.name, case.ct, case.line)
    for sizes in SYNTHETIC:
        report("synthetic ball", *noisy_ball(*sizes))


if __name__ == "__main__":
    main()
