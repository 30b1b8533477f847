"""One lesion's five features, drawn against the published groups."""

from __future__ import annotations

import math
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lungtexture.analysis import published

_COLOURS = {"recurrence": "#b3541e", "injury": "#2b6cb0"}


def plot(values: Mapping[str, float], months: float | None) -> Figure:
    """A panel for each feature: each group's mean and standard deviation as a bar, and the lesion as a line."""
    periods = published.periods(months)
    rows = [(period, group) for period in periods for group in _COLOURS]
    figure = Figure(figsize=(9.2, 0.75 + 0.22 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(published.LABELS), sharey=True)
    for panel, (feature, label) in zip(panels, published.LABELS.items(), strict=True):
        for row, (period, group) in enumerate(rows):
            mean, sd = getattr(period.groups[feature], group)
            panel.plot(
                [max(mean - sd, 0), mean + sd],
                [row, row],
                color=_COLOURS[group],
                linewidth=7,
                alpha=0.35,
                solid_capstyle="butt",
            )
            panel.plot(mean, row, "o", color=_COLOURS[group], markersize=4)
        if math.isfinite(values.get(feature, math.nan)):
            panel.axvline(values[feature], color="black", linewidth=1.6)
        panel.set_title(label, fontsize=9)
        panel.margins(x=0.1)
        panel.xaxis.set_major_locator(MaxNLocator(3))
        panel.tick_params(labelsize=8, left=False)
        panel.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [f"{group.capitalize()}, {period.name}" for period, group in rows])
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    return figure
