"""One call for any burst of changes to the nodes that matter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk

_SCENE, _SEGMENTS, _MARKUPS = slicer.vtkMRMLScene, slicer.vtkSegmentation, slicer.vtkMRMLMarkupsNode
_MODIFIED, _MOVED = vtk.vtkCommand.ModifiedEvent, slicer.vtkMRMLTransformableNode.TransformModifiedEvent
_SCENE_EVENTS = (_SCENE.NodeAddedEvent, _SCENE.NodeRemovedEvent, _SCENE.EndBatchProcessEvent)
_NODE_EVENTS = {
    "vtkMRMLSegmentationNode": (
        _SEGMENTS.SourceRepresentationModified,
        _SEGMENTS.SegmentAdded,
        _SEGMENTS.SegmentRemoved,
        _SEGMENTS.SegmentModified,
        _MOVED,
        _MODIFIED,
    ),
    "vtkMRMLMarkupsNode": (
        _MARKUPS.PointModifiedEvent,
        _MARKUPS.PointPositionDefinedEvent,
        _MARKUPS.PointRemovedEvent,
        _MARKUPS.PointEndInteractionEvent,
    ),
    "vtkMRMLScalarVolumeNode": (_MOVED, _MODIFIED, slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent),
    "vtkMRMLScriptedModuleNode": (_MODIFIED,),
    "vtkMRMLInteractionNode": (_MODIFIED,),
    "vtkMRMLSliceCompositeNode": (_MODIFIED,),
}


class SceneWatcher:
    """Calls `changed` from the event loop, at most once in `delay_ms`, and never while a scene loads or closes."""

    def __init__(self, changed: Callable[[], None], delay_ms: int) -> None:
        self._changed = changed
        self._observers = slicer.util.VTKObservationMixin()
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.interval = delay_ms
        self._timer.connect("timeout()", self._fire)

    def start(self) -> None:
        self._observe()
        self.notify()

    def stop(self) -> None:
        self._observers.removeObservers()
        self._timer.stop()

    def notify(self, *ignored: Any) -> None:
        if not self._timer.active:
            self._timer.start()

    def _fire(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._observe()
            self._changed()

    def _observe(self) -> None:
        """Watch the nodes that are in the scene now, and let go of those that left it."""
        self._observers.removeObservers()
        for event in _SCENE_EVENTS:
            self._observers.addObserver(slicer.mrmlScene, event, self.notify)
        for class_name, events in _NODE_EVENTS.items():
            for node in slicer.util.getNodesByClass(class_name):
                for event in events:
                    self._observers.addObserver(node, event, self.notify)
