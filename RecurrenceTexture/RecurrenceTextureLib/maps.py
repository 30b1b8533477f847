"""A feature map as a coloured volume with a legend."""

from __future__ import annotations

import numpy as np
import slicer

from lungtexture.bridge.logic import add_derived
from lungtexture.bridge.nodes import Node
from lungtexture.errors import InputError
from lungtexture.image import Volume

NO_VALUE = -1e9
"""Stands outside the segments and where the feature is undefined, because Slicer's views can't hide NaN."""

_TITLES = {"cm_joint_entr": "Entropy (bits)"}
_COLOURS_NAME = "LungTexture map colours"
_STOPS = ((0.27, 0.0, 0.33), (0.23, 0.32, 0.55), (0.13, 0.57, 0.55), (0.37, 0.79, 0.38), (0.99, 0.91, 0.14))
"""Viridis, from low to high."""


def add_map(values: Volume, feature: str, ct: Node) -> Node:
    """`values` is NaN where nothing is to be shown."""
    known = values.array[np.isfinite(values.array)]
    if not known.size:
        raise InputError("The segments are too small for a map. Choose a larger one.")
    title = _TITLES.get(feature, feature)
    volume = add_derived(values.with_array(np.nan_to_num(values.array, nan=NO_VALUE)), f"{title} map", ct)

    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(_colours().GetID())
    display.SetInterpolate(False)
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(*np.percentile(known, (1, 99)))
    display.SetAutoThreshold(False)
    display.SetThreshold(NO_VALUE / 2, float(known.max()) + 1)
    display.SetApplyThreshold(True)

    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
    legend.SetTitleText(title)
    legend.SetLabelFormat("%.3g")
    legend.SetNumberOfLabels(5)
    legend.SetSize(0.07, 0.35)  # The letters take their size from this box.
    legend.SetPosition(0.98, 0.06)
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetBackgroundOpacity(0.7)  # White letters vanish on the chest wall.
        text.SetFontFamilyToArial()
    return volume


def _colours() -> Node:
    colours = slicer.mrmlScene.GetFirstNodeByName(_COLOURS_NAME)
    if not colours:
        colours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", _COLOURS_NAME)
        colours.SetTypeToUser()
        colours.SetNumberOfColors(256)
        ramp = [np.interp(range(256), np.linspace(0, 255, len(_STOPS)), channel) for channel in np.transpose(_STOPS)]
        with slicer.util.NodeModify(colours):
            for index, colour in enumerate(np.transpose(ramp)):
                colours.SetColor(index, str(index), *colour, 1.0)
    return colours
