"""ROC, calibration and Kaplan-Meier figures. Each draws on the axes it is given, or else on a figure of its own."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lungtexture.models.evaluation.curves import calibration_bins, kaplan_meier, mean_roc
from lungtexture.models.evaluation.performance import Performance
from lungtexture.models.evaluation.validation import Validation

COLOURS = ("#b3541e", "#2b6cb0", "#3c8a4d", "#7b4fa3", "#b08900", "#505a6b")


def roc_figure(curves: Mapping[str, Performance], axes: Axes | None = None) -> Figure:
    """The mean of the folds' ROC curves for each named result, so that its area is the reported AUC."""
    figure, axes = _square(axes, "1 − specificity", "Sensitivity")
    for colour, (name, performance) in zip(cycle(COLOURS), curves.items()):
        axes.plot(*mean_roc(performance), color=colour, label=f"{plain_text(name)}: {performance.concordance}")
    axes.legend(title="AUC (95% interval)", loc="lower right", fontsize=8, title_fontsize=8, frameon=False)
    return figure


def calibration_figure(validation: Validation, axes: Axes | None = None) -> Figure:
    """The observed share of events against the out-of-fold probability, in bins of equal size."""
    figure, axes = _square(axes, "Out-of-fold probability", "Observed share of events")
    predicted, observed = calibration_bins(validation)
    shares = [each.value for each in observed]
    bars = [[each.value - each.low for each in observed], [each.high - each.value for each in observed]]
    axes.errorbar(predicted, shares, bars, color=COLOURS[0], marker="o", elinewidth=1, capsize=2)
    return figure


def kaplan_meier_figure(groups: Mapping[str, np.ndarray], time_label: str = "Time", axes: Axes | None = None) -> Figure:
    """A curve with its 95% band and censoring marks for each group of `survival` records, over the numbers at risk."""
    figure, axes = _axes(axes, (7.0, 4.2))
    curves = {name: kaplan_meier(follow_up) for name, follow_up in groups.items() if len(follow_up)}
    end = max(curve.times[-1] for curve in curves.values()) or 1.0
    ticks = np.array([tick for tick in MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, end) if 0 <= tick <= end])
    under = partial(axes.annotate, xycoords=axes.get_xaxis_transform(), textcoords="offset points", fontsize=9)
    under("At risk", (0, 0), (-22, -40), ha="right")
    for row, (colour, (name, curve)) in enumerate(zip(cycle(COLOURS), curves.items())):
        axes.step(curve.times, curve.share, where="post", color=colour, label=plain_text(name))
        axes.fill_between(curve.times, curve.low, curve.high, step="post", color=colour, alpha=0.15, linewidth=0)
        censored = curve.follow_up["time"][~curve.follow_up["event"]]
        axes.plot(censored, curve.share[np.searchsorted(curve.times, censored, "right") - 1], "|", color=colour)
        drop = -53 - 13 * row
        under(plain_text(name), (0, 0), (-22, drop), ha="right", color=colour)
        for tick, count in zip(ticks, curve.at_risk(ticks), strict=True):
            under(str(count), (tick, 0), (0, drop), ha="center", color=colour)
    axes.set(
        xlim=(0, end * 1.02), ylim=(0, 1.02), xticks=ticks, xlabel=plain_text(time_label), ylabel="Share without event"
    )
    axes.legend(loc="upper right", fontsize=9, frameon=False)
    return figure


def _axes(axes: Axes | None, size: tuple[float, float]) -> tuple[Figure, Axes]:
    axes = axes or Figure(figsize=size, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure, axes


def _square(axes: Axes | None, across: str, up: str) -> tuple[Figure, Axes]:
    figure, axes = _axes(axes, (4.2, 4.0))
    axes.plot([0, 1], [0, 1], ":", color="#8a93a3", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up, aspect="equal")
    return figure, axes


def plain_text(text: str) -> str:
    """Keep matplotlib from reading a user's name as mathematics."""
    return text.replace("$", r"\$")
