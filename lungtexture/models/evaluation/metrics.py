"""The figures of a validation as plain values, for `metrics.json` and for reports."""

from __future__ import annotations

from dataclasses import asdict
from math import isfinite
from typing import Any

from lungtexture.models.data.outcomes import events, patients_by_class
from lungtexture.models.evaluation.curves import LogRank
from lungtexture.models.evaluation.intervals import Estimate
from lungtexture.models.evaluation.performance import Performance


def performance_as_json(
    performance: Performance, baseline: Performance | None, volume: str | None, log_rank: LogRank | None
) -> dict[str, Any]:
    """Each figure under its name, and its 95% interval under `NAME_interval`. What is undefined is None."""
    happened = events(performance.outcome)
    figures = _figures(performance) | {
        "patients": int(performance.patients.max() + 1),
        "patients_with_event": patients_by_class(performance.outcome, performance.patients)[0],
        "samples": len(happened),
        "events": int(happened.sum()),
        "baseline": None,
    }
    if performance.measure == "auc":
        figures |= {"prevalence": float(happened.mean()), "confusion": performance.confusion.tolist()}
    if baseline is not None:
        gain = performance.minus(baseline)
        figures["baseline"] = {"feature": volume, **_figures(baseline)}
        figures |= {**_entry("gain_over_baseline", gain), "gain_over_baseline_p": gain.p_value}
    return figures | ({"log_rank": asdict(log_rank)} if log_rank else {})


def _figures(performance: Performance) -> dict[str, Any]:
    figures = _entry(performance.measure, performance.concordance)
    for name in ("sensitivity", "specificity", "accuracy", "brier") if performance.measure == "auc" else ():
        if estimate := getattr(performance, name, None):
            figures |= _entry(name, estimate)
    return figures


def _entry(name: str, estimate: Estimate) -> dict[str, Any]:
    if not isfinite(estimate.value):
        return {name: None, f"{name}_interval": None}
    return {name: estimate.value, f"{name}_interval": [estimate.low, estimate.high]}
