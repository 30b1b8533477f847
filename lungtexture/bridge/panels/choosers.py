"""Choosing the CT, segments, and named things of the engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import qt
import slicer

from lungtexture.bridge import views
from lungtexture.bridge.lesions import Lesion
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.panels.job_bar import JobBar
from lungtexture.bridge.panels.parts import quietly
from lungtexture.bridge.records import Record
from lungtexture.bridge.segments import REFERENCE_ROLE, Segment, segments_of
from lungtexture.bridge.shells import Shells
from lungtexture.bridge.steps import steps_of

_MOST_VISIBLE_SEGMENTS = 6


class CtChooser:
    """Keeps the chosen CT and the one on screen the same, so that nobody draws on one scan and measures another."""

    def __init__(self, selector: Any) -> None:
        self._selector = selector
        self._chosen: Node = None
        self._shown: Node = None

    @property
    def ct(self) -> Node:
        return self._selector.currentNode()

    def follow(self) -> bool:
        """Follow whichever of the two has changed, and say whether the CT is now another."""
        shown = views.shown_ct()
        if shown and shown is not self._shown:
            self._selector.setCurrentNode(shown)
        elif self.ct and self.ct is not self._chosen:
            views.show_ct(self.ct)
        is_other = self.ct is not self._chosen
        self._chosen, self._shown = self.ct, views.shown_ct()
        if is_other:
            _show_only_work_on(self.ct)
        return is_other


def _show_only_work_on(ct: Node) -> None:
    """Hide what the modules drew on other scans."""
    overlay = views.shown_overlay()
    if overlay and overlay.GetNodeReference(views.OVERLAY_OF) not in (None, ct):
        views.show_overlay(None)
    records: list[Record] = [*Lesion.all(), *Shells.all()]
    for record in sorted(records, key=lambda record: record.ct is ct):  # A line may serve several scans.
        for node in record.linked_nodes():
            if node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLMarkupsNode"):
                node.SetDisplayVisibility(record.ct is ct)


class SegmentChooser:
    """A segmentation selector, and a list in which its segments are ticked."""

    def __init__(self, selector: Any, ticks: Any, changed: Callable[[], None]) -> None:
        self._selector, self._ticks = selector, ticks
        self._listed: dict[Segment, str] = {}
        ticks.visible = False
        selector.connect("currentNodeChanged(vtkMRMLNode*)", changed)
        ticks.connect("itemChanged(QListWidgetItem*)", changed)

    @property
    def chosen(self) -> list[Segment]:
        return [
            segment
            for row, segment in enumerate(self._listed)
            if segment.exists and self._ticks.item(row).checkState() == qt.Qt.Checked
        ]

    def choose(self, segments: list[Segment]) -> None:
        """Tick exactly these, which are of one segmentation."""
        self._selector.setCurrentNode(segments[0].node if segments else None)
        self._fill(segments)

    def refresh(self, ct: Node = None) -> None:
        """Follow the segmentation. A new segment is ticked if it is a lesion of ours, or the only one.

        With `ct`, a segmentation that was drawn on it is proposed while none is chosen.
        """
        if ct and not self._selector.currentNode():
            self._selector.setCurrentNode(_drawn_on(ct))
        present = segments_of(self._selector.currentNode())
        if [(segment, segment.name) for segment in present] != list(self._listed.items()):
            new = [segment for segment in present if segment not in self._listed]
            self._fill([*self.chosen, *(each for each in new if len(present) == 1 or Lesion.owning(each))])

    def _fill(self, ticked: list[Segment]) -> None:
        self._listed = {segment: segment.name for segment in segments_of(self._selector.currentNode())}
        with quietly(self._ticks):
            self._ticks.clear()
            self._ticks.addItems(list(self._listed.values()))
            for row, segment in enumerate(self._listed):
                self._ticks.item(row).setCheckState(qt.Qt.Checked if segment in ticked else qt.Qt.Unchecked)
        rows = min(len(self._listed), _MOST_VISIBLE_SEGMENTS)
        self._ticks.setFixedHeight(max(self._ticks.sizeHintForRow(0), 0) * rows + 2 * self._ticks.frameWidth + 2)
        self._ticks.visible = bool(self._listed)


def _drawn_on(ct: Node) -> Node:
    """The segmentation of the CT's lesions from SemiAutoSeg, or else any other but that of its shells."""
    shells = [each.segmentation for each in Shells.of(ct)]
    others = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    candidates = [lesion.segment.node for lesion in Lesion.of(ct) if lesion.segment.exists]
    candidates += [node for node in others if node.GetNodeReference(REFERENCE_ROLE) is ct and node not in shells]
    return next(iter(candidates), None)


class DescribedChooser:
    """A list of names that the engine knows, such as presets. It is fetched when its section is first unfolded."""

    def __init__(self, combo: Any, label: Any, section: Any, jobs: JobBar, fetch: Callable[[], dict[str, str]]) -> None:
        self._combo, self._label, self._jobs, self._fetch = combo, label, jobs, fetch
        self._descriptions: dict[str, str] = {}
        section.connect("contentsCollapsed(bool)", self._on_folded)
        combo.connect("currentIndexChanged(int)", self._describe)

    def _on_folded(self, is_folded: bool) -> None:
        if not is_folded and not self._descriptions and not self._jobs.busy:
            self._jobs.run(steps_of(self._fetch), self._fill, needs_scene=False)

    def _fill(self, descriptions: dict[str, str]) -> None:
        self._descriptions = descriptions
        self._combo.addItems(list(descriptions))

    def _describe(self) -> None:
        self._label.text = self._descriptions[self._combo.currentText]
