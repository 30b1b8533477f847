"""SemiAutoSeg's window."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import slicer
from slicer.i18n import tr as _

from lungtexture.bridge import nodes, views
from lungtexture.bridge.lesions import Lesion
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.panels.choosers import SegmentChooser
from lungtexture.bridge.panels.module import ModuleWidget, analyze_in_recurrence_texture
from lungtexture.bridge.panels.parts import quietly, show_rows, show_text, show_warnings
from lungtexture.bridge.steps import steps_of
from SemiAutoSegLib import texts
from SemiAutoSegLib.follower import Follower
from SemiAutoSegLib.logic import SemiAutoSegLogic

METHODS = ("graphcut", "onecut")
"""In the order of the Designer file's list."""


class SemiAutoSegWidget(ModuleWidget):
    def build(self) -> None:
        self.logic = SemiAutoSegLogic()
        self.outlining = self.add_job_bar(self.ui.job_holder)
        self.follower = Follower(self.logic, self.outlining)
        self.references = SegmentChooser(self.ui.reference_selector, self.ui.reference_segments, self.request_refresh)
        self.lesion: Lesion | None = None
        """The one that the buttons act on."""
        self._listed: list[Lesion] = []
        self._measured: dict[Lesion, list[str]] = {}
        self._compared: tuple[object, str] = (None, "")
        clicks: dict[object, Callable[[], object]] = {
            self.ui.demo: self._load_demo,
            self.ui.draw: self._draw,
            self.ui.use_line: self._use_line,
            self.ui.include: partial(self._place, "include"),
            self.ui.exclude: partial(self._place, "exclude"),
            self.ui.short_axis: partial(self._place, "short_axis"),
            self.ui.undo: self._undo,
            self.ui.edit: self._edit,
            self.ui.outline_again: self._outline_again,
            self.ui.remove: self._remove,
            self.ui.analyze: self._analyze,
            self.ui.compare: self._compare,
        }
        self.connect_clicks(clicks)
        self.ui.lesions.connect("cellClicked(int,int)", self._on_row_clicked)
        self.ui.method.connect("currentIndexChanged(int)", self._on_method_chosen)
        self.ui.line_selector.connect("currentNodeChanged(vtkMRMLNode*)", self.request_refresh)

    def cleanup(self) -> None:
        super().cleanup()
        self.follower.cleanup()  # Last, because each job that is cancelled above wakes it.

    def on_job_changed(self) -> None:
        super().on_job_changed()
        self.follower.watcher.notify()

    def load(self) -> None:
        self.outlining.say("")

    def refresh(self) -> None:
        self._listed = Lesion.of(self.ct)
        if self.lesion not in self._listed:
            self.lesion = self._listed[-1] if self._listed else None
        self.references.refresh()
        show_rows(self.ui.lesions, [texts.row(lesion) for lesion in self._listed])
        self.ui.hint.text = texts.hint(self.ct, self.lesion)
        show_warnings(self.ui.warnings, texts.warnings(self._listed))
        show_text(self.ui.comparison, self._compared[1] if self._compared[0] == self._comparison_key() else "")
        if self.lesion:
            with quietly(self.ui.lesions), quietly(self.ui.method):
                self.ui.lesions.selectRow(self._listed.index(self.lesion))
                self.ui.method.currentIndex = METHODS.index(self.lesion.method)
        self._enable_buttons()
        self._measure_edits()
        if self.ct:
            nodes.read_ct(self.ct)  # Say what is wrong with it before a line is drawn.

    def _enable_buttons(self) -> None:
        ui, lesion = self.ui, self.lesion
        is_drawn = bool(lesion and lesion.drawing()["line"])
        is_outlined = bool(lesion and lesion.segment.exists)
        ui.demo.visible = not self.ct
        ui.draw.enabled = bool(self.ct)
        ui.use_line.enabled = bool(self.ct and ui.line_selector.currentNode())
        ui.corrections.visible = bool(lesion)
        ui.include.enabled = ui.exclude.enabled = ui.short_axis.enabled = bool(
            is_drawn and lesion and lesion.follows_line
        )
        ui.undo.enabled = bool(lesion and lesion.follows_line and self.follower.can_undo(lesion))
        ui.edit.enabled = is_outlined
        is_stuck = bool(lesion and (lesion.is_behind or not lesion.follows_line)) and not self.outlining.busy
        ui.outline_again.visible = is_drawn and is_stuck
        ui.compare.enabled = is_outlined and len(self.references.chosen) == 1
        ui.analyze.enabled = any(each.segment.exists for each in self._listed) and not self.outlining.busy

    def _measure_edits(self) -> None:
        """Bring the sizes of hand-edited lesions up to date, trying each edit once."""
        self._measured = {lesion: seen for lesion, seen in self._measured.items() if lesion in self._listed}
        for lesion in self._listed:
            is_due = lesion.segment.exists and not lesion.measures and self._measured.get(lesion) != lesion.state
            if is_due and not self.jobs.busy and self.logic.is_installed():
                self._measured[lesion] = lesion.state
                self.jobs.run(steps_of(self.logic.measure, self.ct, lesion))

    def _begin(self, ct: Node, line: Node = None) -> Lesion:
        views.show_ct(ct)
        views.use_lung_window(ct)
        known = (each for each in Lesion.of(ct) if (each.line is line if line else each.is_undrawn))
        self.lesion = next(known, None) or Lesion.begin(ct, line, METHODS[self.ui.method.currentIndex])
        self.request_refresh()
        return self.lesion

    def _draw(self) -> None:
        line = self._begin(self.ct).line
        line.RemoveAllControlPoints()
        views.start_placing(line)
        self.warm_up()

    def _use_line(self) -> None:
        self._begin(self.ct, self.ui.line_selector.currentNode())

    def _load_demo(self) -> None:
        self.jobs.run(steps_of(self.logic.load_demo), lambda demo: self._begin(*demo))

    def _place(self, role: str) -> None:
        assert self.lesion
        markups = self.lesion.mark(role)
        if role == "short_axis":
            markups.RemoveAllControlPoints()
        views.start_placing(markups)

    def _undo(self) -> None:
        assert self.lesion
        self.follower.undo(self.lesion)

    def _edit(self) -> None:
        assert self.lesion
        views.open_in_segment_editor(self.lesion.segment, self.ct)

    def _outline_again(self) -> None:
        assert self.lesion
        if self._may_lose_edits(self.lesion):
            self.outlining.run(steps_of(self.logic.update, self.lesion, overwrite=True))

    def _remove(self) -> None:
        assert self.lesion
        if self._may_lose_edits(self.lesion):
            self.lesion.remove()

    def _may_lose_edits(self, lesion: Lesion) -> bool:
        question = _("This lesion was edited by hand. Lose those edits?")
        return not lesion.is_edited or bool(slicer.util.confirmYesNoDisplay(question))

    def _analyze(self) -> None:
        analyze_in_recurrence_texture([lesion.segment for lesion in self._listed if lesion.segment.exists])

    def _compare(self) -> None:
        key = self._comparison_key()

        def show(figures: dict[str, float]) -> None:
            self._compared = key, texts.comparison(figures)

        self.jobs.run(steps_of(self.logic.compare, self.ct, self.lesion, self.references.chosen), show)

    def _comparison_key(self) -> object:
        """A comparison is shown only while both segments are as they were."""
        pair = [self.lesion.segment, *self.references.chosen] if self.lesion else []
        return [(segment, segment.fingerprint(self.ct)) for segment in pair]

    def _on_row_clicked(self, row: int) -> None:
        self.lesion = self._listed[row]
        if self.lesion.segment.exists:
            views.look_at_segment(self.lesion.segment, self.ct)
        self.request_refresh()

    def _on_method_chosen(self, index: int) -> None:
        if self.lesion:
            self.lesion.set(method=METHODS[index])
