"""CPU time of reading and writing files, beside SimpleITK on one thread: `python -m tools.benchmarks.formats`."""

import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from pydicom import uid

from lungtexture import io
from lungtexture.image import Grid, Volume
from Testing.conftest import SHARED
from Testing.io.dicom_files import ct_slices, encode, save_series

REPEATS = 3
COMMAND = """
import sys
if sys.argv.pop(1) == "library":  # it reads every image as well, and ours is then the check that it lacks
    import SimpleITK
    for path in sys.argv[2:4]:
        SimpleITK.ReadImage(path)
from lungtexture.cli import main
main()
"""


def compare(task, ours, peer=None):
    """Print median times, taken in turns after a first call of each, and the peak of our allocations."""
    times = {work: [] for work in filter(None, (ours, peer))}
    for _ in range(1 + REPEATS):
        for work, taken in times.items():
            start = time.process_time()
            work()
            taken.append(time.process_time() - start)
    own, *other = (statistics.median(taken[1:]) for taken in times.values())
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    beside = f"{other[0]:.3f} | {other[0] / own:.1f}" if other else " | "
    print(f"| {task} | {own:.3f} | {beside} | {peak / 1e6:.0f} |", flush=True)


def simpleitk_series(folder):
    return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def compare_series(task, folder):
    compare(task, partial(io.read_ct, folder), partial(simpleitk_series, folder))


def write_anew(write, masks, ct, path):
    path.unlink(missing_ok=True)
    write(masks, ct, path)


def real_files(scratch):
    """Returns one of the scans."""
    for patient, kind in (("LIDC-IDRI-0003", "SEG"), ("LUNG1-001", "RTSTRUCT")):
        with tarfile.open(SHARED / "data" / "dicom" / f"{patient}.tar.xz") as archive:
            archive.extractall(scratch / patient, filter="data")
        folder, masks = (next((scratch / patient).rglob(name)) for name in ("CT", kind))
        ct = io.read_ct(folder)
        compare_series(f"Read DICOM, {patient}, {ct.shape[0]} slices", folder)
        compare(f"Read all {len(io.mask_names(masks))} regions of its {kind}", partial(io.read_masks, masks, ct))
    lesion = {"lesion": io.read_mask(masks, ct, "GTV-1")}
    for kind, write in (("RTSTRUCT", io.write_rtstruct), ("SEG", io.write_dicom_seg)):
        compare(f"Write its tumour as {kind}", partial(write_anew, write, lesion, ct, scratch / "mask.dcm"))
    paths = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))[:20]
    for syntax in (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless):
        packed = save_series([encode(pydicom.dcmread(p), syntax, scratch) for p in paths], scratch / syntax.keyword)
        compare_series(f"Read 20 slices, {syntax.keyword}", packed)
    return ct


def large_files(ct, scratch):
    grid = Grid((600, 512, 512), (0.7, 0.7, 0.6))
    scan = Volume(ct.array[np.arange(600) % ct.shape[0]], grid)
    compare_series("Read DICOM, 600 slices (315 MB)", save_series(ct_slices(scan), scratch / "large"))
    mask = Volume.from_block(np.ones((50, 40, 40), bool), np.s_[300:350, 100:140, 200:240], grid)
    for ending in ("nrrd", "nii.gz"):
        path = scratch / f"ct.{ending}"
        SimpleITK.WriteImage(ct.to_sitk(), path, useCompression=True, compressionLevel=1)
        compare(f"Read a scan of 70 MB, .{ending}", partial(io.read_ct, path), partial(SimpleITK.ReadImage, path))
    whole = mask.crop(grid.box).to_sitk()
    for ending in ("nrrd", "seg.nrrd"):
        path, is_whole = scratch / f"mask.{ending}", ending == "nrrd"
        peer = partial(SimpleITK.WriteImage, whole, scratch / "peer.nrrd", useCompression=True) if is_whole else None
        compare(f"Write a 30 mm mask on 600 slices, .{ending}", partial(io.write, mask, path), peer)
        peer = partial(SimpleITK.ReadImage, path) if is_whole else None
        compare(f"Read it, .{ending}", partial(io.read_mask, path, scan), peer)


def whole_commands(scratch):
    """What leaving the voxels to SimpleITK would cost, on a real chest that is padded to 512 x 512 and 300 slices."""
    folder = SHARED / "data" / "central"
    ct, masks = io.read_ct(folder / "ct.nrrd"), [folder / f"GTV-{number}.nrrd" for number in (1, 3)]
    whole = np.pad(ct.array, [(0, size - own) for size, own in zip((300, 512, 512), ct.shape, strict=True)], "reflect")
    io.write(Volume(whole, ct.grid.crop(np.s_[0:300, 0:512, 0:512])), scratch / "whole.nrrd")
    for name, *files in (("features", scratch / "whole.nrrd", masks[0]), ("compare", *masks)):
        times = {"ours": [], "library": []}
        for reader in [*times] * REPEATS:
            start = sum(os.times()[2:4])
            subprocess.run([sys.executable, "-c", COMMAND, reader, name, *files], check=True, capture_output=True)
            times[reader].append(sum(os.times()[2:4]) - start)
        own, other = map(statistics.median, times.values())
        print(f"| `lungtexture {name}` | {own:.2f} | {other:.2f} | {other / own:.2f} | |", flush=True)


def main():
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    print("| task | LungTexture, s | SimpleITK, s | ratio | our peak, MB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        large_files(real_files(Path(scratch)), Path(scratch))
        whole_commands(Path(scratch))


if __name__ == "__main__":
    main()
