"""The figures of the studies. Each takes its panels by title."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.cluster import hierarchy

from lungtexture.models.evaluation.intervals import Estimate
from lungtexture.models.evaluation.performance import Performance
from lungtexture.report.training_figures import COLOURS, kaplan_meier_figure, plain_text, roc_figure

WIDTH = 9.0
_COLOURS = (*COLOURS, "#c2418c", "#1b9aaa", "#000000")

Series = Mapping[str, Mapping[str, Estimate]]
"""Estimates by colour, then by place on the axis."""


def interval_figure(panels: Mapping[str, Series], label: str, guides: Sequence[float] = ()) -> Figure:
    """Estimates as dots on their 95% intervals, with a dotted line at each of `guides`."""

    def draw(axes: Axes, series: Series) -> None:
        places = list(dict.fromkeys(place for estimates in series.values() for place in estimates))
        for number, (colour, (name, estimates)) in enumerate(zip(cycle(_COLOURS), series.items())):
            rows = np.array([places.index(place) for place in estimates]) + 0.7 * ((number + 0.5) / len(series) - 0.5)
            value, low, high = np.array([(each.value, each.low, each.high) for each in estimates.values()]).T
            axes.hlines(rows, low, high, color=colour, linewidth=1.2)
            axes.plot(value, rows, "o", color=colour, markersize=4, label=plain_text(name))
        axes.set_yticks(range(len(places)), map(plain_text, places))
        axes.set(ylim=(len(places) - 0.5, -0.5), xlabel=label)

    lines = max(
        len({place for each in series.values() for place in each}) * (len(series) + 1) for series in panels.values()
    )
    return _panels(panels, draw, min(1.2 + 0.13 * lines, 9), guides)


def roc_panels(panels: Mapping[str, Mapping[str, Performance]]) -> Figure:
    def draw(axes: Axes, curves: Mapping[str, Performance]) -> None:
        roc_figure(curves, axes)
        axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.2), fontsize=7.5, handlelength=1, frameon=False)

    return _panels(panels, draw, 4.4, columns=3)


def survival_panels(panels: Mapping[str, Mapping[str, np.ndarray]], time_label: str) -> Figure:
    return _panels(panels, lambda axes, groups: kaplan_meier_figure(groups, time_label, axes), 3.3)


def density_figure(panels: Mapping[str, Mapping[str, np.ndarray]], guides: Sequence[float]) -> Figure:
    """Smoothed distributions of coefficients that end at 1. Negative ones count as 0."""
    edges = np.linspace(0, 1, 201)

    def draw(axes: Axes, groups: Mapping[str, np.ndarray]) -> None:
        for colour, (name, values) in zip(cycle(_COLOURS), groups.items()):
            counts = np.histogram(values[np.isfinite(values)].clip(0, 1), edges)[0]
            density = ndimage.gaussian_filter1d(200.0 * counts / max(counts.sum(), 1), 6, mode="reflect")
            axes.plot((edges[1:] + edges[:-1]) / 2, density, color=colour, linewidth=1.2, label=plain_text(name))
        axes.set(xlim=(0, 1), ylim=(0, None), ylabel="Density")

    return _panels(panels, draw, 2.3, guides)


def histogram_figure(panels: Mapping[str, Mapping[str, np.ndarray]], label: str, guides: Sequence[float]) -> Figure:
    def draw(axes: Axes, groups: Mapping[str, np.ndarray]) -> None:
        known = {name: values[np.isfinite(values)] for name, values in groups.items()}
        edges = np.histogram_bin_edges(np.concatenate(list(known.values())), 20)
        for colour, (name, values) in zip(cycle(_COLOURS), known.items()):
            axes.hist(values, edges.tolist(), color=colour, alpha=0.6, label=plain_text(name))
        axes.set(xlabel=label, ylabel="Count")

    return _panels(panels, draw, 2.8, guides)


def scatter_figure(
    panels: Mapping[str, Mapping[str, np.ndarray]], across: str, up: str, *, log: bool = False
) -> Figure:
    """Groups of `[point, (x, y)]`."""

    def draw(axes: Axes, groups: Mapping[str, np.ndarray]) -> None:
        for colour, (name, points) in zip(cycle(_COLOURS), groups.items()):
            axes.plot(*points.T, ".", color=colour, markersize=4, alpha=0.5, label=plain_text(name))
        scale = "log" if log else "linear"
        axes.set(xlabel=across, ylabel=up, xscale=scale, yscale=scale)

    return _panels(panels, draw, 3.0)


def heat_map_figure(z_scores: np.ndarray, names: Sequence[str], labels: np.ndarray) -> Figure:
    """`[lesion, feature]` z-scores under Ward's clustering of the lesions, and a strip that marks label 1."""
    figure = Figure(figsize=(WIDTH, 2.2 + 0.35 * len(names)), layout="constrained")
    tree, strip, cells = figure.subplots(3, height_ratios=(3, 0.5, len(names)), sharex=True)
    layout = hierarchy.dendrogram(hierarchy.linkage(z_scores, "ward"), no_plot=True)
    for across, up in zip(layout["icoord"], layout["dcoord"], strict=True):
        tree.plot(np.array(across) / 10 - 0.5, up, color="#505a6b", linewidth=0.6)
    tree.set_axis_off()
    order, shared = layout["leaves"], {"aspect": "auto", "interpolation": "nearest"}
    strip.imshow(labels[np.newaxis, order], cmap=ListedColormap(["#e8ebf0", "#1c2330"]), **shared)
    strip.set_yticks([0], ["positive (dark)"], fontsize=9)
    image = cells.imshow(z_scores[order].T, cmap="RdBu_r", vmin=-2.5, vmax=2.5, **shared)
    cells.set_yticks(range(len(names)), map(plain_text, names), fontsize=9)
    cells.set(xticks=[], xlabel="Lesions")
    figure.colorbar(image, ax=[strip, cells], label="z-score", aspect=10)
    return figure


def _panels(
    panels: Mapping[str, Any],
    draw: Callable[..., object],
    height: float,
    guides: Sequence[float] = (),
    columns: int = 2,
) -> Figure:
    """With dotted lines at `guides`. Panels that draw no legend give their series in one order, and share one."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(WIDTH if columns > 1 else 0.7 * WIDTH, height * rows), layout="constrained")
    for place, (title, content) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        axes.set_title(plain_text(title), fontsize=10, loc="left")
        draw(axes, content)
        for guide in guides:
            axes.axvline(guide, color="#8a93a3", linestyle=":", linewidth=1)
    handles, labels = max((axes.get_legend_handles_labels() for axes in figure.axes), key=lambda entry: len(entry[1]))
    if len(labels) > 1 and not axes.get_legend():
        figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 5), fontsize=9, frameon=False)
    return figure
