"""The arms of the SABR study, an operator in a period each: their classifiers, and the tests between them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from lungtexture.analysis import published
from lungtexture.errors import InputError
from lungtexture.io.tables import plain_name
from lungtexture.models import Estimate
from lungtexture.models.bayes import MIN_PATIENTS_PER_CLASS, Twofold, repeated_twofold
from lungtexture.models.data.outcomes import limiting_count
from lungtexture.report.study import Picture, Row, Sections, Table
from lungtexture.report.study_figures import interval_figure
from lungtexture.studies.run import Cohort, Run
from lungtexture.studies.scores import VOLUME, corrected, difference

LEADING = "sabr_entropy"
DRAWN = ("groundglass", "ggo")
"""The mask of a row with one of these readers is a hand-drawn ground-glass region."""
FIGURES = {"error": "Error", "fpr": "FPR", "fnr": "FNR", "auc": "AUC"}
MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class Arm:
    """One operator's lesions in one period, with their five features."""

    period: str
    operator: str
    cohort: Cohort
    values: pd.DataFrame

    def __getitem__(self, keep: np.ndarray) -> Arm:
        return Arm(self.period, self.operator, self.cohort[keep], self.values.iloc[keep])

    @property
    def keys(self) -> Row:
        return {name: text for name, text in (("period", self.period), ("operator", self.operator)) if text}

    @property
    def is_large_enough(self) -> bool:
        return limiting_count(self.cohort.outcome, self.cohort.patients) >= MIN_PATIENTS_PER_CLASS

    def classify(self, feature: str, run: Run) -> Twofold:
        values = np.log(self.cohort.volume) if feature == VOLUME else self.values[feature]
        cohort, options = self.cohort, run.options
        return repeated_twofold(values, cohort.outcome, cohort.patients, options.repeats, options.seed)


def is_drawn(reader: str) -> bool:
    return plain_name(reader) in DRAWN


def classification(results: dict[Arm, dict[str, Twofold]]) -> Sections:
    groups, scores, gains = [], [], []
    panels: dict[str, dict[str, dict[str, Estimate]]] = {}
    for arm, found in results.items():
        for feature, result in found.items():
            row = arm.keys | {"feature": published.LABELS.get(feature, feature)}
            figures: Row = {}
            for name in FIGURES:
                figure = getattr(result, name)
                figures |= {name: Estimate(figure.mean, figure.low, figure.high), f"{name}_sd": figure.sd}
            if feature == LEADING:
                panels.setdefault(arm.period, {})[arm.operator] = {FIGURES[name]: figures[name] for name in FIGURES}
            if feature == VOLUME:
                scores.append(row | figures)
            else:
                groups.append(row | _group_values(arm.values[feature].to_numpy(), arm.cohort))
                gain = result.performance.minus(found[VOLUME].performance)
                gains.append(row | figures | difference("gain_over_volume", gain))
    return {
        "Classification": [
            Picture(interval_figure(panels, "Entropy's figure", [0.5]), "Entropy, with 95% intervals over patients."),
            Table(
                "classification",
                corrected(gains) + scores,
                "Recurrence is positive. The SD is between repeats: it shows the luck of the split, not of the cohort.",
            ),
        ],
        "Feature values": [
            Table("groups", corrected(groups), "Each group's mean. Welch's test is on patients' means.")
        ],
    }


def _group_values(values: np.ndarray, cohort: Cohort) -> Row:
    row: Row = {"lesions": len(values)}
    means = []
    for name, inside in (("recurrence", cohort.outcome == 1), ("injury", cohort.outcome == 0)):
        row |= {name: float(values[inside].mean()), f"{name}_sd": float(values[inside].std(ddof=1))}
        means.append(pd.Series(values[inside]).groupby(cohort.patients[inside]).mean().to_numpy())
    return row | {"p": _welch(*means)}


def _welch(first: np.ndarray, second: np.ndarray) -> float:
    if not (np.ptp(first) or np.ptp(second)):
        return float(first[0] == second[0])
    summaries = ((each.mean(), each.std(ddof=1), len(each)) for each in (first, second))
    return float(stats.ttest_ind_from_stats(*next(summaries), *next(summaries), equal_var=False).pvalue)


def comparisons(run: Run, arms: list[Arm]) -> Sections:
    """Entropy between operators and against drawn ground glass, on the lesions that both have."""
    rows = []
    panels: dict[str, dict[str, dict[str, Estimate]]] = {}
    for first, second in combinations(arms, 2):
        shared = first.values.index.intersection(second.values.index)
        first, second = (arm[arm.values.index.get_indexer(shared)] for arm in (first, second))
        if not first.is_large_enough:
            continue
        if not np.array_equal(first.cohort.outcome, second.cohort.outcome):
            raise InputError(
                f"'{first.operator}' and '{second.operator}' give a lesion different outcomes. Correct it."
            )
        keys = first.keys | {"operator": first.operator, "less": second.operator}
        found = _differences(first.classify(LEADING, run), second.classify(LEADING, run), is_drawn(second.operator))
        rows += [keys | row for row in found]
        if is_drawn(second.operator):
            panels.setdefault(first.period, {})[first.operator] = {row["figure"]: row["difference"] for row in found}
    caption = (
        "Entropy's figures, one arm less another. Non-inferior means that the interval over patients excludes a loss "
        f"of {MARGIN}. The paper's tests treat repeats as independent, so they find almost anything: Welch's, which it "
        "calls significant below 0.05 / repeats, and non-inferiority by the interval over repeats."
    )
    parts: list[Table | Picture] = [Table("comparisons", corrected(rows), caption)]
    if panels:
        figure = interval_figure(panels, "Operator less drawn ground glass", [-MARGIN, 0, MARGIN])
        parts.append(Picture(figure, "Non-inferiority: error rates must end below 0.05, and the AUC above −0.05."))
    return {"Classification between operators": parts}


def _differences(first: Twofold, second: Twofold, against_drawn: bool) -> list[Row]:
    ours, theirs, labels = first.performance, second.performance, first.performance.outcome
    among = {"error": None, "fpr": labels == 0, "fnr": labels == 1}
    rows = []
    for name, title in FIGURES.items():
        found = ours.minus(theirs) if name == "auc" else ours.error_minus(theirs, among[name])
        repeats = [getattr(each, name).per_repeat for each in (first, second)]
        p_welch = _welch(*repeats)
        row = {"figure": title, **difference("difference", found), "p_welch": p_welch}
        row["significant_as_published"] = p_welch <= 0.05 / len(repeats[0])
        if against_drawn:
            loss, worst = (-found.value, -found.low) if name == "auc" else (found.value, found.high)
            half = stats.norm.ppf(0.975) * np.sqrt(sum(each.var(ddof=1) / len(each) for each in repeats))
            row |= {"noninferior": worst < MARGIN, "noninferior_as_published": bool(loss + half < MARGIN)}
        rows.append(row)
    return rows
