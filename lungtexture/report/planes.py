"""A lesion in three planes, as radiologists view them, and the entropy map over the axial one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from lungtexture import palette
from lungtexture.features import feature_map
from lungtexture.image import Grid, Point, RecistLine, Volume

CONTEXT_MM = 30
SCALE_BAR_MM = 20
_OUTLINED = [patheffects.withStroke(linewidth=2, foreground="black")]


class ViewPlane(NamedTuple):
    """A cut through an array in LPS order: the axis that it fixes, and those that run across and down or up."""

    name: str
    fixed: int
    across: int
    vertical: int
    sides: str
    """The letters at the left, right, top and bottom."""


AXIAL = ViewPlane("Axial", 0, 2, 1, "RLAP")
PLANES = (AXIAL, ViewPlane("Coronal", 1, 2, 0, "RLSI"), ViewPlane("Sagittal", 2, 1, 0, "APSI"))


def draw(ct: Volume, outlines: Mapping[str, Volume], line: RecistLine | None) -> Figure:
    """`outlines` holds the lesion under "whole", and the regions to draw around it."""
    lesion = outlines["whole"].tight()
    centre = _centre(lesion, line)
    half_mm = np.abs(lesion.grid.corners() - centre).max() + CONTEXT_MM
    near = ct.crop(ct.grid.box_around(centre, half_mm)).to_lps()
    view = _View(near.grid, centre, half_mm)

    figure = Figure(figsize=(9.2, 2.85), facecolor="white")
    panels = [figure.add_axes((0.002 + 0.25 * place, 0.12, 0.245, 0.79)) for place in range(4)]
    for panel, plane in zip(panels, (*PLANES, AXIAL), strict=True):
        view.show(
            panel, plane, view.cut(near, plane), cmap="gray", clim=palette.LUNG_WINDOW_HU, interpolation="bilinear"
        )
        view.label(panel, plane)
    for panel, plane in zip(panels, PLANES, strict=False):
        for region, mask in reversed(list(outlines.items())):
            view.contour(panel, plane, mask, palette.colour_of(region), shaded=region != "whole")
        if line is not None:
            view.line(panel, plane, line)
    _overlay_entropy(figure, panels[3], view, feature_map(ct, view.axial_union(outlines.values())))
    return figure


def draw_doubt(ct: Volume, mask: Volume, doubtful: Volume, point: Point) -> Figure:
    """The three planes through the place where an outline is most in doubt, in a window that shows soft tissue."""
    half_mm = np.abs(mask.tight().grid.corners() - point).max() + CONTEXT_MM / 3
    near = ct.crop(ct.grid.box_around(point, half_mm)).to_lps()
    view, figure = _View(near.grid, np.array(point), half_mm), Figure(figsize=(9.2, 2.55), facecolor="white")
    for place, plane in enumerate(PLANES):
        panel = figure.add_axes((0.002 + 0.25 * place, 0.02, 0.245, 0.88))
        grey = np.interp(view.cut(near, plane), (-1000, -200, 250), (0, 0.3, 1))
        view.show(panel, plane, grey, cmap="gray", clim=(0, 1), interpolation="bilinear")
        view.label(panel, plane)
        view.contour(panel, plane, doubtful, palette.DOUBT, shaded=True)
        view.contour(panel, plane, mask, palette.colour_of("whole"), shaded=False)
        panel.plot(0, 0, "+", color=palette.LINE, markersize=9, path_effects=_OUTLINED)
    return figure


def legend(outlines: Iterable[str], line: RecistLine | None) -> list[tuple[str, str]]:
    """The names and CSS colours of what `draw` draws. The page sets them, since a figure's font lacks many scripts."""
    keys = [("Lesion" if name == "whole" else name.replace("_", " "), palette.colour_of(name)) for name in outlines]
    keys += [("RECIST line", palette.LINE)] if line is not None else []
    return [(name[:1].upper() + name[1:], to_hex(colour)) for name, colour in keys]


def _centre(lesion: Volume, line: RecistLine | None) -> np.ndarray:
    """The lesion's voxel nearest to the line's midpoint or its own centroid, on the line's slice where it can be."""
    points = lesion.grid.to_patient(np.argwhere(lesion.array))
    offsets = points - (points.mean(axis=0) if line is None else line.midpoint)
    return points[np.linalg.norm(offsets * (1, 1, 100), axis=1).argmin()]


def _overlay_entropy(figure: Figure, panel: Axes, view: _View, entropy: Volume) -> None:
    values = np.ma.masked_equal(view.cut(entropy, AXIAL), 0)
    picture = view.show(panel, AXIAL, values, cmap="viridis", alpha=0.85, interpolation="nearest")
    panel.set_title("Local entropy", fontsize=9, pad=3)
    bar = figure.colorbar(picture, cax=figure.add_axes((0.775, 0.075, 0.17, 0.03)), orientation="horizontal")
    bar.ax.tick_params(labelsize=7, length=2, pad=1)
    bar.ax.text(1.04, 0.5, "bits", transform=bar.ax.transAxes, va="center", fontsize=8)


class _View:
    """Draws in millimetres from the centre, on the voxels of a crop in LPS order."""

    def __init__(self, grid: Grid, centre: np.ndarray, half_mm: float) -> None:
        self.grid, self.half_mm = grid, half_mm
        self.centre = grid.to_index(centre)
        self.cut_at = np.clip(np.round(self.centre), 0, np.subtract(grid.shape, 1)).astype(int)

    def _sheet(self, plane: ViewPlane) -> Grid:
        box = list(self.grid.box)
        box[plane.fixed] = slice(self.cut_at[plane.fixed], self.cut_at[plane.fixed] + 1)
        return self.grid.crop((box[0], box[1], box[2]))

    def cut(self, volume: Volume, plane: ViewPlane) -> np.ndarray:
        return volume.on_grid(self._sheet(plane)).array.squeeze(plane.fixed)

    def axial_union(self, masks: Iterable[Volume]) -> Volume:
        sheet = self._sheet(AXIAL)
        return Volume(np.logical_or.reduce([mask.on_grid(sheet).array for mask in masks]), sheet)

    def _mm(self, axis: int, index: np.ndarray) -> np.ndarray:
        return (index - self.centre[axis]) * self.grid.spacing_kji[axis]

    def show(self, panel: Axes, plane: ViewPlane, values: np.ndarray, **style: Any) -> AxesImage:
        edges = [self._mm(axis, np.array([0, self.grid.shape[axis]]) - 0.5) for axis in (plane.across, plane.vertical)]
        return panel.imshow(values, extent=tuple(np.concatenate(edges)), origin="lower", **style)

    def contour(self, panel: Axes, plane: ViewPlane, mask: Volume, colour: palette.Colour, shaded: bool) -> None:
        inside = np.pad(self.cut(mask, plane), 1)
        if inside.any():
            across, vertical = (
                self._mm(axis, np.arange(-1, self.grid.shape[axis] + 1)) for axis in (plane.across, plane.vertical)
            )
            panel.contour(across, vertical, inside, [0.5], colors=[colour], linewidths=0.5 if shaded else 1.0)
            if shaded:
                panel.contourf(across, vertical, inside, [0.5, 1.5], colors=[colour], alpha=0.16)

    def line(self, panel: Axes, plane: ViewPlane, line: RecistLine) -> None:
        """Solid where the line lies in the plane, and dotted where it is only projected on it."""
        ends = self.grid.to_index(line.points)
        in_plane = np.abs(ends[:, plane.fixed] - self.cut_at[plane.fixed]).max() <= 1
        across, vertical = (self._mm(axis, ends[:, axis]) for axis in (plane.across, plane.vertical))
        style: dict[str, Any] = {"linestyle": "-", "path_effects": _OUTLINED} if in_plane else {"linestyle": ":"}
        panel.plot(across, vertical, color=palette.LINE, linewidth=1.1, **style)

    def label(self, panel: Axes, plane: ViewPlane) -> None:
        half = self.half_mm
        panel.set(xlim=(-half, half), ylim=(half, -half) if plane is AXIAL else (-half, half), xticks=[], yticks=[])
        panel.set(facecolor="black", autoscale_on=False)
        panel.set_title(plane.name, fontsize=9, pad=3)
        style: dict[str, Any] = {"color": "white", "transform": panel.transAxes, "path_effects": _OUTLINED}
        for letter, (x, y) in zip(plane.sides, ((0.04, 0.5), (0.96, 0.5), (0.5, 0.955), (0.5, 0.04)), strict=True):
            panel.text(x, y, letter, ha="center", va="center", fontsize=9, weight="bold", **style)
        panel.plot([0.04, 0.04 + SCALE_BAR_MM / (2 * half)], [0.04, 0.04], linewidth=1.2, **style)
        panel.text(0.04, 0.06, f"{SCALE_BAR_MM} mm", fontsize=7, **style)
