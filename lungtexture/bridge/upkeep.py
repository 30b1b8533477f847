"""What stays true of the scene from Slicer's start, whichever module is open."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import Any

import slicer
import vtk

from lungtexture.bridge import layers, records
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.results import Results
from lungtexture.bridge.shells import ShellRecord
from lungtexture.bridge.watcher import SceneWatcher
from lungtexture.errors import InputError

_MARKING_DELAY_MS = 300
_BEFORE_SLICERS_WIDGETS = 100.0


@cache
def start() -> tuple[SceneWatcher, ...]:
    scene = slicer.mrmlScene
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _before_removal, _BEFORE_SLICERS_WIDGETS)
    watchers = SceneWatcher(_place_outlines, 0), SceneWatcher(_mark_results, _MARKING_DELAY_MS)
    for watcher in watchers:
        watcher.start()
    return watchers


@vtk.calldata_type(vtk.VTK_OBJECT)
def _before_removal(scene: Any, event: str, node: Node) -> None:
    """Whoever removes a map of ours, or a CT that we work on."""
    if node.IsA("vtkMRMLScalarVolumeNode") and not scene.IsClosing():
        is_map = bool(node.GetNodeReference(layers.MADE_FROM))
        if is_map or records.has_records(node):
            layers.withdraw(node)


def _place_outlines() -> None:
    with suppress(InputError):  # The panel says why the scene can't be read.
        layers.keep_work_on_its_scan()


def _mark_results() -> None:
    records.remove_orphans()
    with suppress(InputError):
        for results in Results.all():
            results.mark_table()
        for shells in ShellRecord.all():
            shells.remove_orphans()
