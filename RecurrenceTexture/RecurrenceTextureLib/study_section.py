"""Run a published method on the user's cohort."""

from __future__ import annotations

from typing import Any

import ctk

from lungtexture.bridge.panels import parts
from lungtexture.bridge.panels.choosers import DescribedChooser
from lungtexture.bridge.panels.module import ModuleWidget
from lungtexture.bridge.steps import steps_of
from RecurrenceTextureLib import texts
from RecurrenceTextureLib.logic import RecurrenceTextureLogic

_COLUMNS = ("label", "time", "event", "positive")


class StudySection:
    def __init__(self, window: ModuleWidget, logic: RecurrenceTextureLogic) -> None:
        self._logic = logic
        self.ui = ui = window.embed("RecurrenceTextureStudy", window.ui.study_section)
        self.jobs = window.add_job_bar(ui.job_holder)
        self._studies = DescribedChooser(ui.study, ui.description, window.ui.study_section, self.jobs, logic.studies)
        self._report = ""
        ui.finished.visible = False
        ui.cases.filters = ui.outcomes.filters = ctk.ctkPathLineEdit.Files
        ui.folder.filters = ctk.ctkPathLineEdit.Dirs
        for path in (ui.cases, ui.folder):
            path.connect("currentPathChanged(QString)", window.request_refresh)
        window.connect_clicks({ui.run: self._run, ui.open_report: lambda: parts.open_file(self._report)}, self.jobs)

    def refresh(self) -> None:
        ui = self.ui
        ui.run.enabled = (
            bool(ui.study.currentText and ui.cases.currentPath and ui.folder.currentPath) and not self.jobs.busy
        )

    def _run(self) -> None:
        ui = self.ui
        options = {name: getattr(ui, name).text.strip() or None for name in _COLUMNS}
        options |= {"outcomes": ui.outcomes.currentPath or None, "horizon": ui.horizon.value or None}
        steps = steps_of(
            self._logic.run_study, ui.study.currentText, ui.cases.currentPath, ui.folder.currentPath, **options
        )
        ui.finished.visible = False
        self.jobs.run(steps, self._show, needs_scene=False)

    def _show(self, result: dict[str, Any]) -> None:
        self._report = result["report"]
        self.ui.summary.text = result["summary"]
        parts.show_warnings(self.ui.warnings, texts.listed(result["warnings"]))
        self.ui.finished.visible = True
