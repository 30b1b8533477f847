"""The default segmenter on patients that it never saw: `python -m tools.benchmarks.segmentation_accuracy`."""

from itertools import combinations

import numpy as np
import pandas as pd

from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.segmentation import segment
from tools.benchmarks import baselines, reader
from tools.training.cases import DATA, centre_line, read_cases
from tools.training.scenes import Nodule, widened

SLIP_MM = 2
CLICKS = 3


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def score(case, random):
    """One row of figures for a case."""
    ct, line, truth = case.ct, case.line, case.mask.array

    def cut(line=line, **corrections):
        return segment(ct, line, **corrections).mask.array

    mask, k = cut(), round(ct.grid.to_index(line.midpoint)[0])
    operators = [cut(RecistLine(*centre_line(outline))) for outline in case.readers]
    return {
        "case": case.name,
        "patient": case.patient,
        "kind": case.kind,
        "mm": round(line.length_mm, 1),
        "dice": dice(mask, truth),
        "slice": dice(mask[k], truth[k]),
        "volume": mask.sum() / truth.sum(),
        "ellipsoid": dice(baselines.ellipsoid(ct, line).array, truth),
        "grow": dice(baselines.grow_from_seeds(ct, line).array, truth),
        "readers": [dice(a.array, b.array) for a, b in combinations(case.readers, 2)],
        "operators": [dice(a, b) for a, b in combinations(operators, 2)],
        "own line": [dice(operator, truth) for operator in operators],
        "slipped": np.mean([dice(cut(reader.slipped(line, ct.grid, SLIP_MM, random)), truth) for _ in range(2)]),
        "short axis": dice(cut(short_axis=reader.short_axis(case.mask, line)), truth),
        "clicked": dice(after_clicks(case, mask), truth),
    }


def after_clicks(case, mask):
    points = {True: [], False: []}
    for _ in range(CLICKS):
        if np.array_equal(mask, case.mask.array):
            break
        point, wanted = reader.click(case.mask.with_array(mask), case.mask)
        points[wanted].append(point)
        mask = segment(case.ct, case.line, include=points[True], exclude=points[False]).mask.array
    return mask


def dice_in_wider_lung(case, random):
    """Dice once the tight crop is continued on all sides, so that its bounds hold nothing back."""
    canvas, (truth, *_) = widened(Nodule(case), random)
    offset = np.argwhere(truth)[0] - np.argwhere(case.mask.array)[0]
    grid = Grid(canvas.shape, case.ct.spacing, case.ct.grid.to_patient(-offset), case.ct.grid.direction)
    return dice(segment(Volume(canvas.hu, grid), case.line).mask.array, truth)


def mean_with_interval(rows, column):
    """The mean, and its 95% interval from resampling patients. A handful of patients gives none."""
    totals = rows.groupby("patient")[column].agg(["sum", "count"]).to_numpy()
    if len(totals) < 5:
        return f"{rows[column].mean():.3f}"
    sums, counts = np.random.default_rng(0).choice(totals, (2000, len(totals))).sum(axis=1).T
    low, high = np.quantile(sums / counts, (0.025, 0.975))
    return f"{rows[column].mean():.3f} ({low:.2f}-{high:.2f})"


def pooled(rows, column, summary):
    values = rows[column].explode().dropna().to_numpy(float)
    return f"{summary(values):.3f}"


def accuracy(rows):
    return {
        "lesions (patients)": f"{len(rows)} ({rows.patient.nunique()})",
        "3D Dice": mean_with_interval(rows, "dice"),
        "worst": f"{rows.dice.min():.2f}",
        "on the line's slice": f"{rows.slice.mean():.2f}",
        "ellipsoid": f"{rows.ellipsoid.mean():.2f}",
        "Grow from seeds": f"{rows.grow.mean():.2f}",
        "between readers": pooled(rows, "readers", np.mean),
    }


def steadiness(rows):
    return {
        "median Dice between operators": pooled(rows, "operators", np.median),
        "Dice from a reader's own line": pooled(rows, "own line", np.mean),
        f"change with both ends moved {SLIP_MM} mm": f"{(rows.slipped - rows.dice).mean():+.3f}",
        "change with a short axis": f"{(rows['short axis'] - rows.dice).mean():+.3f}",
        f"change with {CLICKS} points": f"{(rows.clicked - rows.dice).mean():+.3f}",
    }


def print_table(groups, summarise):
    table = {name: summarise(rows) for name, rows in groups.items()}
    columns = list(next(iter(table.values())))
    print("| | " + " | ".join(columns) + " |\n" + "| --- " * (len(columns) + 1) + "|")
    for name, cells in table.items():
        print(f"| {name} | " + " | ".join(cells.values()) + " |")
    print()


def main():
    random = np.random.default_rng(0)
    held_out = [case for case in read_cases(DATA / "nodules") if case.held_out]
    nodules = pd.DataFrame([score(case, random) for case in held_out])
    lesions = pd.DataFrame([score(case, random) for case in read_cases(DATA / "lesions")])
    large, small = nodules[nodules.mm >= 10], nodules[nodules.mm < 10]
    kinds = {"solid": "solid", "part-solid": "part-solid", "ground glass": "ggo"}
    groups = {
        "nodules of 10 mm and more": large,
        **{f"of those, {name}": large[large.kind == kind] for name, kind in kinds.items()},
        "of those, under 20 mm": large[large.mm < 20],
        "of those, 20 mm and more": large[large.mm >= 20],
        "nodules under 10 mm": small,
        "ground glass of any size": nodules[nodules.kind == "ggo"],
        "lesions in real surroundings": lesions,
        "of those, over 50 mm": lesions[lesions.mm > 50],
    }
    print_table(groups, accuracy)
    chosen = ("nodules of 10 mm and more", "nodules under 10 mm", "lesions in real surroundings")
    print_table({name: groups[name] for name in chosen}, steadiness)
    wider = np.mean([dice_in_wider_lung(held_out[number], random) for number in large.index])
    print(
        f"Nodules of 10 mm and more: Dice {wider:.3f} in wider lung; median volume ratio {large.volume.median():.2f}."
    )
    print("Lesions: " + ", ".join(f"{row.case} {row.dice:.2f}" for row in lesions.itertuples()) + ".")


if __name__ == "__main__":
    main()
