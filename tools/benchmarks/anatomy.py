"""CPU time of lung masks, shells and OneCut, on one thread: `python -m tools.benchmarks.anatomy`."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from lungtexture import io, synthetic
from lungtexture.features import FeatureSettings, extract_regions
from lungtexture.image import Volume
from lungtexture.lung import find_lung, lung_around
from lungtexture.segmentation import compare, measure
from lungtexture.segmentation.onecut import onecut
from lungtexture.shells import build_shells, perturb, rinds
from Testing import bodies
from Testing.conftest import SHARED
from Testing.phantoms import ball
from tools.benchmarks import peers

BANDS = {"regions": [], "bands_mm": [(near, near + 3) for near in range(0, 15, 3)], "clip_to_lung": False}
FEATURES = {
    "resample_mm": None,
    "bins": {"width": 25, "origin": -1100},
    "aggregations": "3D_comb",
    "features": ["morph", "stat", "ih", "ivh", "cm", "rlm", "szm", "dzm", "ngt", "ngl"],
}


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def report(name, work, repeats=5):
    """Print the median time of `work`, after a first call that loads its kernels."""
    work()
    print(f"| {name} | {1000 * np.median([seconds(work) for _ in range(repeats)]):.0f} |", flush=True)


def ibsi_bands(peer_python):
    folder = SHARED / "data" / "ibsi" / "ct_phantom"
    ct = io.read_ct(folder / "image.nii.gz")
    mask = io.read_mask(folder / "mask.nii.gz", ct)
    bands, settings = partial(build_shells, ct, mask, BANDS), FeatureSettings.parse(FEATURES)
    report("IBSI GTV: five 3 mm bands", bands, 15)
    report("IBSI GTV: the same, clipped to the lung", lambda: build_shells(ct, mask, BANDS | {"clip_to_lung": True}))
    box = ct.grid.grow(mask.bounding_box(), 18)
    with (
        tempfile.TemporaryDirectory() as scratch,
        peers.Server(peer_python, "tools.benchmarks.anatomy_peer", 1) as peer,
    ):
        case = str(Path(scratch, "case.npz"))
        np.savez(case, ct=ct.crop(box).array.astype(float), mask=mask.crop(box).array * np.uint8(1), spacing=ct.spacing)
        times = [
            (seconds(lambda: extract_regions(ct, bands(), settings, threads=1)), peer.ask(case=case)[0])
            for _ in range(10)
        ]
        ours, theirs = np.median(times[1:], axis=0)
        size = sum(band.volume_mm3() for band in bands().values()) / sum(peer.ask(case=case)[1])
    print(f"| IBSI GTV: five 3 mm bands with features | {1000 * ours:.0f} |")
    print(f"| the same in pictologics (our bands have {size:.2f} times the volume) | {1000 * theirs:.0f} |")


def thin_slices():
    chest = synthetic.chest(spacing=(0.7, 0.7, 0.6))
    ct, mask = chest.ct, chest.lesion
    report("30 mm lesion, 0.6 mm slices: lung around it", lambda: lung_around(ct, mask.bounding_box()))
    report("30 mm lesion, 0.6 mm slices: default regions, lung included", lambda: build_shells(ct, mask))
    report("30 mm lesion, 0.6 mm slices: OneCut, lung included", lambda: onecut(ct, chest.line), 3)
    report("whole chest, 0.6 mm slices: lung", lambda: find_lung(ct), 1)
    report("both lungs as the mask, 0.6 mm slices: rinds", lambda: rinds(ct, chest.lung, clip_to_lung=False), 1)


def balls():
    for diameter_mm in (5, 150):
        mask = ball(bodies.centred_grid((diameter_mm + 70,) * 3, (0.8, 0.8, 1)), (0, 0, 0), diameter_mm / 2)
        ct, mask = bodies.in_lung(mask), mask.tight().on_grid(mask.grid)
        name = f"{diameter_mm} mm ball, 1 mm slices"
        report(f"{name}: rinds, unclipped", partial(rinds, ct, mask, clip_to_lung=False), 3)
        report(f"{name}: default regions, lung included", partial(build_shells, ct, mask), 1)
        report(f"{name}: measures", partial(measure, ct, mask), 3)
        report(f"{name}: drift", partial(perturb, mask, "drift", 2), 1)
        report(f"{name}: comparison", partial(compare, perturb(mask, "shift", 2), mask), 1)
    grid = bodies.centred_grid((60, 60, 60), (0.8, 0.8, 1))
    specks = Volume(np.random.default_rng(0).random(grid.shape) < 0.003, grid)
    report("1000 specks: rinds, unclipped", lambda: rinds(bodies.in_lung(specks), specks, clip_to_lung=False), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    peers.add_option(parser)
    interpreter = peers.python("pictologics", parser.parse_args().peers)
    print("| work | CPU ms |\n| --- | --- |")
    ibsi_bands(interpreter)
    thin_slices()
    balls()
