"""How far operators' outlines of the same lesions agree."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from lungtexture.analysis import CaseResult
from lungtexture.cohort import BatchResult, Inputs
from lungtexture.image import Grid, Volume
from lungtexture.models import Estimate
from lungtexture.report.study import Row, Table
from lungtexture.segmentation import compare
from lungtexture.studies.run import patient_ids
from lungtexture.studies.scores import corrected

MEASURES = {
    "mean_boundary_mm": "mean boundary distance, mm",
    "dice": "Dice",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "volume_difference_cm3": "volume difference, cm³",
}
_RESAMPLES = 1000


def keep_mask(inputs: Inputs, result: CaseResult, parameters: None) -> Mapping[str, Any]:
    """The `Extra` that `overlaps` needs."""
    mask = result.lesions[0].mask.tight()
    return {"voxels": np.packbits(mask.array), "shape": mask.shape, "affine": mask.grid.affine}


def overlaps(measured: BatchResult, operators: list[str]) -> pd.DataFrame:
    """A row for each lesion and each pair of operators who both outlined it. The pair's first is the reference."""
    patients = dict(zip((case.name for case in measured.cases), patient_ids(measured), strict=True))
    lesions: dict[tuple[str, str], dict[str | None, Mapping[str, Any]]] = {}
    for case, kept in measured.extras():
        lesions.setdefault((case.name, case.lesion), {})[case.reader] = kept
    rows = []
    for (name, lesion), outlines in lesions.items():
        masks = {operator: _mask(outlines[operator]) for operator in operators if operator in outlines}
        for first, second in combinations(masks, 2):
            found = vars(compare(masks[second], masks[first]))
            found = {**found, "volume_difference_cm3": found["volume_difference_mm3"] / 1000}
            keys = {"case": name, "lesion": lesion, "patient": patients[name], "operators": f"{first} and {second}"}
            rows.append(keys | {measure: found[measure] for measure in MEASURES})
    return pd.DataFrame(rows, columns=["case", "lesion", "patient", "operators", *MEASURES])


def operator_tables(found: pd.DataFrame, seed: int) -> list[Table]:
    pairs = {str(name): rows.set_index(["case", "lesion"]) for name, rows in found.groupby("operators")}
    summaries = [
        {"measure": title, "operators": name, "lesions": len(rows), **_summary(rows, measure, seed)}
        for measure, title in MEASURES.items()
        for name, rows in pairs.items()
    ]
    tests = [
        {"measure": title, "operators": first, "against": second, **test}
        for measure, title in MEASURES.items()
        for first, second in combinations(pairs, 2)
        if (test := _signed_rank(pairs[first], pairs[second], measure))
    ]
    return [
        Table(
            "operators",
            summaries,
            "Medians and quartiles, with the first operator as the reference. Over voxels, F1 equals Dice. Normality "
            "is by Kolmogorov-Smirnov against the fitted normal distribution, which is slow to reject.",
        ),
        Table(
            "operator_tests",
            sorted(corrected(tests), key=lambda row: row["p"]),
            "Whether one pair of operators agrees better than another: Wilcoxon's signed-rank test on each patient's "
            "mean difference, the smallest p first.",
            most_shown=8,
        ),
        Table("overlaps", found.to_dict("records"), "Each lesion's outlines, compared.", most_shown=0),
    ]


def median_over_patients(values: pd.Series, patients: pd.Series, seed: int) -> Estimate:
    """The median, with a percentile interval from resampling patients."""
    order = np.argsort(values.to_numpy())
    numbers = pd.factorize(patients)[0][order]
    count = numbers.max() + 1
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = draws[:, numbers].cumsum(axis=1)
    medians = values.to_numpy()[order][(weights < weights[:, -1:] / 2).sum(axis=1)]
    median, (low, high) = float(values.median()), np.percentile(medians, (2.5, 97.5))
    return Estimate(median, min(float(low), median), max(float(high), median))


def _mask(kept: Mapping[str, Any]) -> Volume:
    shape = tuple(kept["shape"])
    voxels = np.unpackbits(kept["voxels"], count=int(np.prod(shape))).reshape(shape).astype(bool)
    return Volume(voxels, Grid.from_affine(shape, kept["affine"]))


def _summary(rows: pd.DataFrame, measure: str, seed: int) -> Row:
    values = rows[measure]
    fitted = stats.norm(values.mean(), values.std())
    return {
        "median": median_over_patients(values, rows["patient"], seed),
        "median_q1": float(values.quantile(0.25)),
        "median_q3": float(values.quantile(0.75)),
        "p_normal": float(stats.kstest(values, fitted.cdf).pvalue) if values.std() > 0 else np.nan,
    }


def _signed_rank(first: pd.DataFrame, second: pd.DataFrame, measure: str) -> Row | None:
    shared = first.index.intersection(second.index)
    if shared.empty:
        return None
    changes = (first.loc[shared, measure] - second.loc[shared, measure]).groupby(first.loc[shared, "patient"]).mean()
    p_value = float(stats.wilcoxon(changes[changes != 0]).pvalue) if changes.any() else 1.0
    return {"patients": len(changes), "median_difference": float(changes.median()), "p": p_value}
