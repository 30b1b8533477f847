"""Recurrence or radiation injury after SABR, from five texture features of the periconsolidative region."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from lungtexture.analysis import published
from lungtexture.cohort import Extra
from lungtexture.errors import InputError
from lungtexture.io.tables_cells import plain_name
from lungtexture.models import Estimate
from lungtexture.models.bayes import MIN_PATIENTS_PER_CLASS, Twofold, repeated_twofold
from lungtexture.models.cells import listed
from lungtexture.models.outcomes import limiting_count
from lungtexture.report.study import Findings, Picture, Row, Sections, Table
from lungtexture.report.study_figures import interval_figure
from lungtexture.studies import operators
from lungtexture.studies.run import Cohort, Run
from lungtexture.studies.scores import VOLUME, corrected, difference, headline

TITLE = "Recurrence after SABR"
PAPER = "Mattonen et al., J Med Imaging 2(4), 041010 (2015)"
DEFAULTS = {"label": None, "positive": None, "repeats": 1000}

LEADING = "sabr_entropy"
DRAWN = ("groundglass", "ggo")
"""The mask of a row with one of these readers is a hand-drawn ground-glass region."""
FIGURES = {"error": "Error", "fpr": "FPR", "fnr": "FNR", "auc": "AUC"}
MARGIN = 0.05
MOST_OPERATORS = 10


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
    def is_large_enough(self) -> bool:
        return limiting_count(self.cohort.outcome, self.cohort.patients) >= MIN_PATIENTS_PER_CLASS

    def classify(self, feature: str, run: Run) -> Twofold:
        values = np.log(self.cohort.volume) if feature == VOLUME else self.values[feature]
        return repeated_twofold(
            values, self.cohort.outcome, self.cohort.patients, run.options.repeats, run.options.seed
        )


def conduct(run: Run) -> Findings:
    readers = sorted(dict.fromkeys(case.reader or "" for case in run.cases), key=_is_drawn)
    people = [reader for reader in readers if reader and not _is_drawn(reader)]
    if len(readers) > MOST_OPERATORS:
        raise InputError(f"The table has {len(readers)} readers. The study compares at most {MOST_OPERATORS}.")
    if any(_is_drawn(case.reader or "") and case.outline.line and not case.outline.mask for case in run.cases):
        raise InputError("A row of drawn ground glass has a line in place of its mask. Give it the mask alone.")
    target = run.outcomes.label()
    if target is None and len(people) < 2:
        raise run.outcomes.lacking("--label")
    run.require_features(list(published.LABELS))
    extra = Extra(operators.keep_mask) if len(people) > 1 else None
    measured = run.measure(0.9, regions=[published.REGION, "whole"], extra=extra)

    overlaps = operators.overlaps(measured, people) if extra else pd.DataFrame()
    agreement: Sections = {}
    summary, metrics = "", {}
    if len(overlaps):
        dice = operators.median_over_patients(overlaps["dice"], overlaps["patient"], run.options.seed)
        agreement["Outlines between operators"] = [*operators.operator_tables(overlaps, run.options.seed)]
        summary = f"Operators' outlines agree at a median Dice of {dice}."
        metrics = {"dice": dice.value, "dice_interval": [dice.low, dice.high]}
    if target is None:
        if not len(overlaps):
            raise InputError("No lesion was outlined by two readers. Give their rows the same 'case' and 'lesion'.")
        run.warnings.append("No outcome was found, so only the outlines are compared. Name it with --label.")
        return Findings(summary, _outlining(run), metrics, agreement)

    cohort = run.cohort(measured, target)
    arms = _arms(run, cohort, readers)
    results = {arm: {feature: arm.classify(feature, run) for feature in (*published.LABELS, VOLUME)} for arm in arms}
    first = results[arms[0]]
    name = ", ".join(filter(None, ("Entropy", arms[0].period, arms[0].operator)))
    verdict, scores = headline(name, first[LEADING].performance, first[VOLUME].performance)
    sections = _classification(results) | _comparisons(run, arms) | agreement
    methods = (
        f"{_outlining(run)} In the periconsolidative region, the SD of density and four co-occurrence features follow "
        "ITK's conventions. Each feature alone, and the logarithm of the lesion's volume, went into a linear Bayes "
        f"normal classifier, in {run.options.repeats} twofold cross-validations, stratified and by patient. "
        f"Entropy leads because it led in the paper. {cohort.coding}."
    )
    return Findings(f"{verdict} {summary}".strip(), methods, scores | metrics, sections)


def _is_drawn(reader: str) -> bool:
    return plain_name(reader) in DRAWN


def _outlining(run: Run) -> str:
    lines = sum(case.outline.mask is None for case in run.cases)
    method, given = run.settings.segmentation.method, len(run.cases) - lines
    return f"{lines} outlines were segmented from a line by {method}, and {given} were given as masks."


def _arms(run: Run, cohort: Cohort, readers: list[str]) -> list[Arm]:
    cases = [run.cases[row] for row in cohort.rows]
    lesions = pd.MultiIndex.from_tuples([(case.name, case.lesion) for case in cases])
    periods, operator = _periods(run, cohort), np.array([case.reader or "" for case in cases])
    arms = []
    for period in sorted(set(periods) - {"neither"}):
        for reader in readers:
            values = cohort.values("whole" if _is_drawn(reader) else published.REGION, list(published.LABELS))
            arm = Arm(period, reader, cohort, pd.DataFrame(values, lesions, list(published.LABELS)))
            inside, complete = (periods == period) & (operator == reader), np.isfinite(values).all(axis=1)
            if lacking := [cases[place].label for place in np.flatnonzero(inside & ~complete)]:
                run.warnings.append(f"Left out for lack of a measurable region ({len(lacking)}): {listed(lacking)}.")
            if (arm := arm[inside & complete]).is_large_enough:
                arms.append(arm)
            elif inside.any():
                run.warnings.append(f"Too few patients to classify: {' '.join(filter(None, (period, reader)))}.")
    if not arms:
        raise InputError(
            f"No period has {MIN_PATIENTS_PER_CLASS} measurable patients with recurrence and as many without. "
            "Check the column 'months', which must be 2 to 8, or remove it to pool all scans."
        )
    return arms


def _periods(run: Run, cohort: Cohort) -> np.ndarray:
    months = [run.cases[row].months for row in cohort.rows]
    if all(each is None for each in months):
        run.warnings.append("The table has no column 'months', so all scans count as one period.")
        return np.full(len(months), "")
    found = [() if each is None else published.periods(each) for each in months]
    if outside := sum(not each for each in found):
        run.warnings.append(f"{outside} rows are left out, since their 'months' is empty or outside 2 to 8.")
    return np.array([each[0].name if each else "neither" for each in found])


def _classification(results: dict[Arm, dict[str, Twofold]]) -> Sections:
    groups, scores, gains = [], [], []
    panels: dict[str, dict[str, dict[str, Estimate]]] = {}
    for arm, found in results.items():
        keys = {name: text for name, text in (("period", arm.period), ("operator", arm.operator)) if text}
        for feature, result in found.items():
            row = keys | {"feature": published.LABELS.get(feature, feature)}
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


def _comparisons(run: Run, arms: list[Arm]) -> Sections:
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
        keys = ({"period": first.period} if first.period else {}) | {
            "operator": first.operator,
            "less": second.operator,
        }
        found = _differences(first.classify(LEADING, run), second.classify(LEADING, run), _is_drawn(second.operator))
        rows += [keys | row for row in found]
        if _is_drawn(second.operator):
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
