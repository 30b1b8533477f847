"""The entropy map beside flash-radiomics: 3D windows within the mask, 25 HU bins, the mean over 13 directions.

Both sides get the same crop in memory and return the map in memory. Runs alternate, and times are medians.
"""

import argparse
import logging
import statistics
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK

from tools.benchmarks import peers

LESIONS = peers.CHECKOUT.parent / "shared/data/lesions"
MARGIN_MM = 14


def ours(ct, mask, radius, threads):
    import lungtexture as lt

    ct, mask = lt.Volume.from_sitk(ct), lt.Volume.from_sitk(mask)
    mask = mask.with_array(mask.array > 0)
    return lambda: lt.feature_map(ct, mask, "cm_joint_entr_3D_avg", radius=radius, threads=threads), lt.Volume.to_sitk


def flash(ct, mask, radius, threads):
    from flash_radiomics.featureextractor import RadiomicsFeatureExtractor

    def work():
        return extractor.extract_from_preprocessed(extractor.preprocess_case(ct, mask, spatialMode=True))

    logging.disable(logging.INFO)
    extractor = RadiomicsFeatureExtractor(
        binWidth=25, additionalInfo=False, kernelRadius=radius, backend="cpu", num_threads=threads
    )
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(glcm=["JointEntropy"])
    return work, lambda result: result["original_glcm_JointEntropy"]


@cache
def prepare(side, folder, radius, threads):
    """Run once, to compile and to save the values inside the mask."""
    ct, mask = (SimpleITK.ReadImage(Path(folder, f"{name}.nrrd")) for name in ("ct", "mask"))
    work, as_image = {"ours": ours, "flash": flash}[side](ct, mask, radius, threads)
    image = SimpleITK.Resample(as_image(work()), ct, interpolator=SimpleITK.sitkNearestNeighbor)
    np.save(Path(folder, side), SimpleITK.GetArrayFromImage(image)[SimpleITK.GetArrayFromImage(mask) > 0])
    return work


def seconds(clock, **case):
    work, now = prepare(**case), getattr(time, clock)
    start = now()
    work()
    return now() - start


def regions():
    import lungtexture as lt

    for title, name in (("13 mm nodule", "LIDC-IDRI-0003_n2"), ("104 mm tumour", "LUNG1-002")):
        ct = lt.read_ct(LESIONS / name / "ct.nrrd")
        yield title, ct, lt.read_mask(LESIONS / name / "mask.nrrd", ct)
    ct = lt.read_ct(LESIONS / "LIDC-IDRI-0001_n1/ct.nrrd")
    mask = lt.read_mask(LESIONS / "LIDC-IDRI-0001_n1/mask.nrrd", ct)
    yield "3 mm shell", ct, lt.rinds(ct, mask, outer_mm=3, clip_to_lung=False)["outer"]


def save(ct, mask, folder):
    """Below -1000 HU our first bin is open and the peer's bins go on, so such voxels are raised for both."""
    mask = mask.tight(MARGIN_MM)
    ct = ct.on_grid(mask.grid)
    folder.mkdir()
    SimpleITK.WriteImage(ct.with_array(np.maximum(ct.array, -1000)).to_sitk(), folder / "ct.nrrd")
    SimpleITK.WriteImage(mask.to_sitk(), folder / "mask.nrrd")


def compare(servers, folder, radius, threads, repeats, clock):
    case = {"folder": str(folder), "radius": radius, "threads": threads, "clock": clock}
    times = [[server.ask(side=side, **case) for side, server in servers.items()] for _ in range(repeats)]
    own, peer = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    gap = np.nanmax(np.abs(np.load(folder / "ours.npy") - np.load(folder / "flash.npy")))
    return f"{radius} | {threads} | {own:.1f} | {peer:.0f} | {peer / own:.1f}x | {gap:.0e}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    peers.add_option(parser)
    parser.add_argument("--cpu", action="store_true", help="time the CPU and one thread only, for a busy machine")
    options = parser.parse_args()
    clock, module = "process_time" if options.cpu else "perf_counter", "tools.benchmarks.maps"
    print("| region | voxels | radius | threads | ours, ms | flash-radiomics, ms | ratio | largest difference, bits |")
    print("| --- |" + " ---: |" * 7)
    with (
        tempfile.TemporaryDirectory() as scratch,
        peers.Server(sys.executable, f"{module}_server", 2) as own,
        peers.Server(peers.python("flash", options.peers), f"{module}_server", 2) as peer,
    ):
        for title, ct, mask in regions():
            save(ct, mask, folder := Path(scratch, title))
            for radius, threads in ((1, 1), (2, 1), (1, 2))[: 2 if options.cpu else 3]:
                repeats = 3 if mask.count() > 50_000 else 9
                row = compare({"ours": own, "flash": peer}, folder, radius, threads, repeats, clock)
                print(f"| {title} | {mask.count():,} | {row} |", flush=True)


if __name__ == "__main__":
    main()
