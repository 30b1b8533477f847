"""One lesion's five features, drawn against the published groups."""

from __future__ import annotations

import math
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lungtexture.analysis import published
from lungtexture.report.page import number

_COLOURS = {"recurrence": "#b3541e", "injury": "#2b6cb0"}


def plot(values: Mapping[str, float], months: float | None, *, stacked: bool = False) -> Figure:
    """A panel for each feature: each group's mean and standard deviation as a bar, and the lesion as a line.

    The panels stand side by side for a page, or `stacked` for a narrow window.
    """
    rows = [(period, group) for period in published.periods(months) for group in _COLOURS]
    count = len(published.LABELS)
    size = (4.2, count * (0.55 + 0.17 * len(rows))) if stacked else (9.2, 0.65 + 0.22 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(*((count, 1) if stacked else (1, count)), sharey=True)
    for panel, (feature, label) in zip(panels, published.LABELS.items(), strict=True):
        for row, (period, group) in enumerate(rows):
            mean, sd = getattr(period.groups[feature], group)
            panel.hlines(row, max(mean - sd, 0), mean + sd, color=_COLOURS[group], linewidth=7, alpha=0.35)
            panel.plot(mean, row, "o", color=_COLOURS[group], markersize=4)
        value = values.get(feature, math.nan)
        if math.isfinite(value):
            panel.axvline(value, color="black", linewidth=1.6)
        panel.set_title(f"{label}: {number(value)}" if stacked else label, fontsize=9)
        panel.margins(x=0.1)
        panel.xaxis.set_major_locator(MaxNLocator(3))
        panel.tick_params(labelsize=8, left=False)
        panel.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [f"{group.capitalize()}, {period.name}" for period, group in rows])
    panels[0].set_ylim(max(len(rows), 1) - 0.4, -0.6)
    return figure
