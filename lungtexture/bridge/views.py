"""What the slice views show. Without a main window there are no views, and these change only display nodes."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer

from lungtexture.bridge import nodes
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.segments import Segment

LUNG_WINDOW_HU = (1500, -600)
"""Width and level."""
OVERLAY_OPACITY = 0.8
OVERLAY_OF = "LungTexture.ct"
"""The role in which a map refers to its CT."""


def shown_ct() -> Node:
    """The volume behind the red view, unless it is a label map."""
    return _red_layer("GetBackgroundVolumeID")


def shown_overlay() -> Node:
    return _red_layer("GetForegroundVolumeID")


def _red_layer(getter: str) -> Node:
    layers = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
    volume = layers and slicer.mrmlScene.GetNodeByID(getattr(layers, getter)() or "")
    return volume if volume and volume.GetClassName() == "vtkMRMLScalarVolumeNode" else None


def show_overlay(volume: Node) -> None:
    """Lay a map over the CT. `None` takes it away."""
    slicer.util.setSliceViewerLayers(foreground=volume, foregroundOpacity=OVERLAY_OPACITY)
    for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
        legend.Modified()  # By themselves, legends follow only those layers that the user changes.


def show_ct(ct: Node) -> None:
    """Put the CT behind every view, unless it is on screen already."""
    if shown_ct() is not ct:
        slicer.util.setSliceViewerLayers(background=ct, fit=True)
        show_overlay(None)


def use_lung_window(ct: Node) -> None:
    ct.CreateDefaultDisplayNodes()
    ct.GetDisplayNode().SetAutoWindowLevel(False)
    ct.GetDisplayNode().SetWindowLevel(*LUNG_WINDOW_HU)


def look_at(point: Any, ct: Node) -> None:
    """Move every view's slice to a position of the CT's frame."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*nodes.to_world(point, ct), False)


def look_at_segment(segment: Segment, ct: Node) -> None:
    mask = segment.read(ct)
    if mask.count():
        block = mask.tight()
        look_at(block.grid.to_patient(np.subtract(block.shape, 1) // 2), ct)


def start_placing(markups: Node) -> None:
    """The next clicks in a view add a point to a list, or finish a line."""
    selection = slicer.mrmlScene.GetSingletonNode("Singleton", "vtkMRMLSelectionNode")
    selection.SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    selection.SetActivePlaceNodeID(markups.GetID())
    interaction = slicer.mrmlScene.GetSingletonNode("Singleton", "vtkMRMLInteractionNode")
    interaction.SetPlaceModePersistence(False)
    interaction.SetCurrentInteractionMode(interaction.Place)


def open_in_segment_editor(segment: Segment, ct: Node) -> None:
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segment.node)
    editor.setSourceVolumeNode(ct)
    editor.setCurrentSegmentID(segment.id)


def show_table(table: Node) -> None:
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpTableView)
    slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID())
    slicer.app.applicationLogic().PropagateTableSelection()
