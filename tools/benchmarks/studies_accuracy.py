"""The studies on real and synthetic data: `python -m tools.benchmarks.studies_accuracy [PART ...] [-o FOLDER]`.

All parts together take about a quarter of an hour on one core. Give a folder to keep the reports.
"""

import argparse
import os
import tarfile
import tempfile
from pathlib import Path

import pandas as pd

import lungtexture as lt
from lungtexture import synthetic
from lungtexture.cohort.cases.table import LINE_COLUMNS
from lungtexture.segmentation import longest_axial_line
from lungtexture.studies import demo, rind_survival
from Testing.conftest import SHARED

NODULES = SHARED / "data" / "nodules"
SUSPICIOUS = {"label": "suspicious", "settings": {"features": {"lattice": "scan"}}}


def show(table):
    """Markdown, with each interval beside its figure."""
    table = table.copy()
    for name in [name for name in table if f"{name}_low" in table]:
        figures = zip(table[name], table.pop(f"{name}_low"), table.pop(f"{name}_high"), strict=True)
        table[name] = ["{:.2f} ({:.2f} to {:.2f})".format(*each) for each in figures]
    for row in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print()


def run(name, cases, folder, tables, **options):
    result = lt.study(name, cases, folder, **options)
    print(result.summary, result.metrics["methods"], *result.warnings, "", sep="\n")
    for table in tables:
        show(result.tables[table].head(14))


def readers_table(folder, *, lines, least_mm=0):
    """A row for each radiologist's mask of each nodule, or for that mask's longest axial diameter."""
    rows = []
    for nodule in pd.read_csv(NODULES / "cases.csv").query(f"diameter_mm >= {least_mm}").itertuples():
        ct = lines and lt.read_ct(NODULES / nodule.ct)
        for mask in sorted((NODULES / nodule.case).glob("reader*.nrrd")):
            row = {"case": nodule.case, "patient": nodule.patient, "reader": mask.stem, "ct": NODULES / nodule.ct}
            if lines:
                row |= zip(LINE_COLUMNS, longest_axial_line(lt.read_mask(mask, ct)).points.flat, strict=True)
            rows.append(row if lines else row | {"mask": mask})
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"


def signature(folder):
    run("nodule-signature", NODULES / "cases.csv", folder, ["auc", "accuracy", "signature"], **SUSPICIOUS)


def components(folder):
    run("nodule-components", NODULES / "cases.csv", folder, ["auc", "auc_tests", "auc_controls"], **SUSPICIOUS)


def readers(folder):
    run("reproducibility", readers_table(folder, lines=False), folder, ["geometry", "by_slice_rule"])


def perturbed(folder):
    run("reproducibility", NODULES / "cases.csv", folder, ["geometry", "by_slice_rule"])


def operators(folder):
    cases = readers_table(folder, lines=True, least_mm=10)
    run("sabr-recurrence", cases, folder, ["operators"])


def rinds(folder):
    with tarfile.open(SHARED / "data" / "dicom" / "LUNG1-001.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    ct = lt.read_ct(next(folder.rglob("CT")))
    tumour = lt.read_mask(next(folder.rglob("RTSTRUCT")) / "001.dcm", ct, "GTV-1")
    table = lt.analyze(ct, tumour, preset="rind-survival").table()
    show(table[["region", "volume_mm3", *rind_survival.THREE, rind_survival.WAVELET]])


def planted(folder):
    """Forty synthetic patients with an effect in the halo, in the lesion, or nowhere."""
    for where in ("halo", "lesion", None):
        here = folder / str(where)
        cases = demo.write_cohort(synthetic.cohort(40, planted=where, seed=1), here, demo.lesion_row)
        times, label = {"time": "time", "event": "event", "horizon": 730}, "recurrence"
        rind = lt.study("rind-survival", cases, here / "rind", repeats=5, permutations=0, rind_mm=6, **times).tables[
            "auc"
        ]
        print(f"Planted: {where}", lt.study("sabr-recurrence", cases, here / "sabr", label=label).summary, sep="\n")
        print(lt.study("nodule-signature", cases, here / "signature", label=label, repeats=2, random_sets=10).summary)
        show(rind.loc[rind["features"] == "textures", ["region", "auc", "auc_low", "auc_high"]])


PARTS = {part.__name__: part for part in (signature, components, readers, perturbed, operators, rinds, planted)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("-o", "--folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts or PARTS:
            print(f"## {name}\n")
            before = sum(os.times()[:4])
            PARTS[name](Path(arguments.folder or scratch, name))
            print(f"{sum(os.times()[:4]) - before:.0f} CPU seconds\n", flush=True)


if __name__ == "__main__":
    main()
