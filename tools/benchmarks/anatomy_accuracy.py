"""Accuracy of rinds, lung masks and OneCut: `python -m tools.benchmarks.anatomy_accuracy`."""

import csv
import dataclasses
import itertools
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from lungtexture import io, synthetic
from lungtexture.errors import InputError
from lungtexture.image import RecistLine, Volume
from lungtexture.lung import find_lung, lung_around
from lungtexture.segmentation import compare
from lungtexture.segmentation.onecut import onecut
from lungtexture.shells import rinds
from Testing import bodies, planting
from Testing.conftest import SHARED

DATA = SHARED / "data"


def rind_errors(body, spacing, offset):
    """Relative errors of the outer and inner 6 mm rinds: for the sphere from its formula, else from exact distances."""
    grid = bodies.centred_grid((84, 84, 84), spacing, offset)
    exact = body(bodies.positions(grid))
    mask = Volume(exact <= 0, grid)
    shells = rinds(bodies.in_lung(mask), mask, clip_to_lung=False)
    if body is bodies.sphere:
        truth = 4 / 3 * np.pi * np.array((26**3 - 20**3, 20**3 - 14**3))
    else:
        truth = np.array([np.count_nonzero((exact > low) & (exact <= low + 6)) for low in (0, -6)]) * grid.voxel_mm3
    return np.array((shells["outer"].volume_mm3(), shells["inner"].volume_mm3())) / truth - 1


def rind_table():
    random = np.random.default_rng(0)
    print("| body | slices, mm | outer rind, % | inner rind, % |\n| --- | --- | --- | --- |")
    for body in (bodies.sphere, bodies.capsule, bodies.brick, bodies.ring):
        for slice_mm in (1, 2.5, 5):
            trials = [((*random.uniform(0.6, 1, 2), slice_mm), (*random.random(2), k / 20)) for k in range(20)]
            errors = 100 * np.array([rind_errors(body, *trial) for trial in trials])
            ranges = " | ".join(f"{column.min():+.1f} to {column.max():+.1f}" for column in errors.T)
            print(f"| {body.__name__} | {slice_mm} | {ranges} |")


def lung_dice(folder):
    """Dice of the parenchyma and the whole lung with LUNG1-001's contours, without the tumour; and its share inside."""
    ct = io.read_ct(folder / "CT")
    contours = io.read_masks(folder / "RTSTRUCT" / "001.dcm", ct)
    tumour, lung = contours["GTV-1"].array, find_lung(ct)
    truth = (contours["Lung-Left"].array | contours["Lung-Right"].array) & ~tumour
    found = (lung.parenchyma.array & ~tumour, lung.whole.array & ~tumour)
    dices = [2 * np.count_nonzero(each & truth) / (np.count_nonzero(each) + np.count_nonzero(truth)) for each in found]
    return *dices, lung.whole.array[tumour].mean()


def planted_lesions(ct, pleura, kind, sites, rounds):
    """Each lesion's site; and its share kept and the share taken beside it, from the whole chest and from a crop."""
    random = np.random.default_rng(1)
    for _ in range(rounds):
        lesions = [(site, each) for site, each in pleura.scatter(kind, random, sites) if each.lesion.count()]
        scan = planting.diseased(ct, [each for _, each in lesions])
        whole = find_lung(scan).whole
        for site, each in lesions:
            around = lung_around(scan, each.lesion.on_grid(ct.grid).bounding_box()).whole
            yield site, (*each.shares_in(whole), *each.shares_in(around))


def pleura_table(real):
    """The real chest is read at every second pixel, for speed."""
    spacing = np.multiply(real.spacing, (2, 2, 1))
    halved = real.array[:, ::2, ::2].copy()
    real = Volume(halved, dataclasses.replace(real.grid, shape=halved.shape, spacing=spacing))
    pleura, chest = planting.Pleura(find_lung(real).whole), synthetic.chest(spacing=(1.5, 1.6, 3))
    ellipsoids, their_lungs = planting.ribless_chest()
    chests = [
        ("real", real, pleura, ("costal", *planting.SITES), 4),
        ("real, bone erased", real.with_array(np.minimum(halved, 60)), pleura, ("costal",), 1),
        ("two ellipsoids", ellipsoids, planting.Pleura(their_lungs), ("costal",), 1),
        ("synthetic", chest.ct, planting.Pleura(chest.lung), ("costal",), 1),
    ]
    print("\n| chest | site | lesion | count | kept, whole chest | kept, crop | taken, whole chest | taken, crop |")
    print("| --- " * 8 + "|")
    for name, ct, surface, sites, rounds in chests:
        trials = {kind: list(planted_lesions(ct, surface, kind, sites, rounds)) for kind in planting.KINDS}
        for site, kind in itertools.product(dict.fromkeys(sites), trials):
            shares = 100 * np.array([each for place, each in trials[kind] if place == site]).T
            kept = " | ".join(f"{np.median(each):.0f} ({np.percentile(each, 10):.0f})" for each in shares[::2])
            taken = " | ".join(f"{each.mean():.0f}" for each in shares[1::2])
            print(f"| {name} | {site} | {kind} | {shares.shape[1]} | {kept} | {taken} |", flush=True)


def lung_tables():
    with tempfile.TemporaryDirectory() as folder:
        for patient in ("LUNG1-001", "LIDC-IDRI-0003"):
            with tarfile.open(DATA / "dicom" / f"{patient}.tar.xz") as archive:
                archive.extractall(Path(folder, patient), filter="data")
        figures = lung_dice(next(Path(folder, "LUNG1-001").rglob("CT")).parent)
        healthy = io.read_ct(next(Path(folder, "LIDC-IDRI-0003").rglob("CT"))).to_lps()
    print("\n| lung | figure |\n| --- | --- |")
    for name, value in zip(("Dice of parenchyma", "Dice of whole lung", "share of tumour kept"), figures, strict=True):
        print(f"| LUNG1-001: {name} | {value:.3f} |")
    for row, ct, mask, _ in real_lesions(DATA / "lesions"):
        kept = lung_around(ct, mask.bounding_box()).whole.array[mask.array].mean()
        print(f"| {row['case']}: share kept on a crop | {kept:.2f} |")
    pleura_table(healthy)


def real_lesions(folder):
    """Each row of a cases table, with its scan, mask and line."""
    with (folder / "cases.csv").open(newline="") as table:
        for row in csv.DictReader(table):
            ct = io.read_ct(folder / row["ct"])
            ends = [[float(row[axis + end]) for axis in "xyz"] for end in "12"]
            yield row, ct, io.read_mask(folder / row["mask"], ct), RecistLine(*ends)


def onecut_dice(ct, mask, line):
    try:
        return compare(onecut(ct, line)[0], mask).dice
    except InputError:
        return np.nan


def onecut_table():
    print("\n| OneCut | cases | refused | mean Dice of the rest | range |\n| --- | --- | --- | --- | --- |")
    for name in ("lesions", "nodules"):
        cases = (case for row, *case in real_lesions(DATA / name) if float(row["diameter_mm"]) >= 10)
        dices = np.array([onecut_dice(*case) for case in cases])
        cut = dices[~np.isnan(dices)]
        spread = f"{cut.min():.2f} to {cut.max():.2f}"
        print(f"| {name} of 10 mm and more | {len(dices)} | {len(dices) - len(cut)} | {cut.mean():.2f} | {spread} |")


if __name__ == "__main__":
    rind_table()
    lung_tables()
    onecut_table()
