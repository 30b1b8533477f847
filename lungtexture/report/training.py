"""The report of a training run."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lungtexture.models.data.outcomes import events
from lungtexture.models.model import MEASURES
from lungtexture.models.training import Training
from lungtexture.report.page import embed, render
from lungtexture.report.training_figures import calibration_figure, kaplan_meier_figure, roc_figure

MOST_FEATURES = 20
MOST_NAMES = 60
MOST_LEVELS = 12


def training_report(training: Training) -> str:
    """One self-contained page."""
    dataset, validation, baseline = training.dataset, training.validation, training.baseline
    return render(
        "training.html",
        training=training,
        metrics=training.metrics,
        measure=MEASURES[validation.measure],
        results=[validation, *filter(None, [baseline])],
        gain=baseline and validation.minus(baseline),
        figures=_figures(training),
        censored_early=len(dataset.censored.outcome),
        chosen=training.chosen.head(MOST_FEATURES),
        used=set(training.model.used_features),
        mix=_mix(training),
        most_names=MOST_NAMES,
    )


def _figures(training: Training) -> dict[str, str]:
    dataset, validation = training.dataset, training.validation
    figures: dict[str, Figure] = {}
    if validation.measure == "auc":
        curves = {"Model": validation} | ({"Volume": training.baseline} if training.baseline else {})
        figures |= {"roc": roc_figure(curves), "calibration": calibration_figure(validation)}
    if dataset.follow_up is not None:
        high, low = training.risk_groups
        figures["survival"] = kaplan_meier_figure({"High risk": high, "Low risk": low}, str(dataset.target.time))
    return {name: embed(figure) for name, figure in figures.items()}


def _mix(training: Training) -> list[dict[str, Any]]:
    """Samples and events for each site and scan setting, where the cohort has more than one."""
    happened = pd.Series(events(training.dataset.outcome), training.dataset.acquisition.index)
    rows = []
    for name, fact in training.dataset.acquisition.items():
        if fact.nunique() > 1:
            counts = happened.groupby(fact).agg(["size", "sum"]).nlargest(MOST_LEVELS, "size")
            rows += [{"name": name, "value": value, "samples": n, "events": k} for value, n, k in counts.itertuples()]
    return rows
