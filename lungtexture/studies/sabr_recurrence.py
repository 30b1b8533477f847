"""Recurrence or radiation injury after SABR, from five texture features of the periconsolidative region."""

from __future__ import annotations

import numpy as np
import pandas as pd

from lungtexture.analysis import published
from lungtexture.cohort import Extra
from lungtexture.errors import InputError
from lungtexture.models.bayes import MIN_PATIENTS_PER_CLASS
from lungtexture.models.data.parsing import listed
from lungtexture.report.study import Findings, Sections
from lungtexture.studies import operators
from lungtexture.studies.run import Cohort, Run, lesion_rows
from lungtexture.studies.sabr_arms import LEADING, Arm, classification, comparisons, is_drawn
from lungtexture.studies.scores import VOLUME, headline
from lungtexture.visits import contradictions

TITLE = "Recurrence after SABR"
PAPER = "Mattonen et al., J Med Imaging 2(4), 041010 (2015)"
DEFAULTS = {"label": None, "positive": None, "repeats": 1000}

MOST_OPERATORS = 10


def conduct(run: Run) -> Findings:
    readers = sorted(dict.fromkeys(case.reader or "" for case in run.cases), key=is_drawn)
    people = [reader for reader in readers if reader and not is_drawn(reader)]
    if len(readers) > MOST_OPERATORS:
        raise InputError(f"The table has {len(readers)} readers. The study compares at most {MOST_OPERATORS}.")
    if any(is_drawn(case.reader or "") and case.outline.line and not case.outline.mask for case in run.cases):
        raise InputError("A row of drawn ground glass has a line in place of its mask. Give it the mask alone.")
    target = run.target("label")
    if target is None and len(people) < 2:
        raise run.lacking("`label=`")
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
        run.note("no-outcome", "No outcome is named, so only the outlines are compared. Give `label=`.")
        return Findings(summary, _outlining(run), metrics, agreement)

    cohort = run.cohort(measured, target, pooled=False)
    arms = _arms(run, cohort, readers, _periods(run, lesion_rows(measured))[cohort.rows])
    results = {arm: {feature: arm.classify(feature, run) for feature in (*published.LABELS, VOLUME)} for arm in arms}
    first = results[arms[0]]
    name = ", ".join(filter(None, ("Entropy", arms[0].period, arms[0].operator)))
    verdict, scores = headline(name, first[LEADING].performance, first[VOLUME].performance)
    sections = classification(results) | comparisons(run, arms) | agreement
    methods = (
        f"{_outlining(run)} In the periconsolidative region, the SD of density and four co-occurrence features follow "
        "ITK's conventions. Each feature alone, and the logarithm of the lesion's volume, went into a linear Bayes "
        f"normal classifier, in {run.options.repeats} twofold cross-validations, stratified and by patient. "
        f"Entropy leads because it led in the paper. {cohort.coding}."
    )
    return Findings(f"{verdict} {summary}".strip(), methods, scores | metrics, sections)


def _outlining(run: Run) -> str:
    lines = sum(case.outline.mask is None for case in run.cases)
    method, given = run.settings.segmentation.method, len(run.cases) - lines
    part = "whole outline" if run.settings.shells.consolidation == "mask" else "solid part"
    return f"The table has {lines} lines, which went to {method}, and {given} masks. Each {part} is consolidation."


def _arms(run: Run, cohort: Cohort, readers: list[str], periods: np.ndarray) -> list[Arm]:
    cases = [run.cases[row] for row in cohort.rows]
    lesions = pd.MultiIndex.from_tuples([(case.name, case.lesion) for case in cases])
    operator = np.array([case.reader or "" for case in cases])
    arms = []
    for period in sorted(set(periods) - {"neither"}):
        for reader in readers:
            values = cohort.values("whole" if is_drawn(reader) else published.REGION, list(published.LABELS))
            arm = Arm(period, reader, cohort, pd.DataFrame(values, lesions, list(published.LABELS)))
            inside, complete = (periods == period) & (operator == reader), np.isfinite(values).all(axis=1)
            if lacking := [cases[place].label for place in np.flatnonzero(inside & ~complete)]:
                run.note("no-region", f"Left out for lack of a measurable region ({len(lacking)}): {listed(lacking)}.")
            if (arm := arm[inside & complete]).is_large_enough:
                arms.append(arm)
            elif inside.any():
                run.note("arm-too-small", f"Too few patients to classify: {' '.join(filter(None, (period, reader)))}.")
    if not arms:
        raise InputError(
            f"No period has {MIN_PATIENTS_PER_CLASS} measurable patients with recurrence and as many without. "
            "Check the column 'months', which must be 2 to 8, or remove it to pool all scans."
        )
    return arms


def _periods(run: Run, rows: pd.DataFrame) -> np.ndarray:
    """Of each row of the cases table. Months that the scans' dates contradict can't place a scan in a period."""
    if all(case.months is None for case in run.cases):
        run.note("months-unknown", "The table has no column 'months', so all scans count as one period.")
        return np.full(len(rows), "")
    found = [() if case.months is None else published.periods(case.months) for case in run.cases]
    if outside := found.count(()):
        run.note("months-outside", f"{outside} rows are left out, since their 'months' is empty or outside 2 to 8.")
    if doubted := contradictions(
        rows.filter(["patient", "lesion", "months_since_sabr", "scan_date"]).to_dict("records")
    ):
        names = listed([run.cases[place].label for place in doubted])
        run.note("months-contradict-dates", f"Left out, since their months contradict the scans' dates: {names}.")
    return np.array([each[0].name if each and row not in doubted else "neither" for row, each in enumerate(found)])
