"""Run a published method on the user's cohort."""

from __future__ import annotations

from slicer.i18n import tr as _

from lungtexture.bridge.panels import parts, wording
from lungtexture.bridge.panels.choosers import DescribedChooser
from lungtexture.bridge.panels.module import ModuleWidget
from lungtexture.bridge.steps import steps_of
from lungtexture.worker.models import Studied
from RecurrenceTextureLib.logic import RecurrenceTextureLogic

_COLUMNS = ("label", "time", "event", "positive")


class StudySection:
    def __init__(self, window: ModuleWidget, logic: RecurrenceTextureLogic) -> None:
        self._logic = logic
        self.ui = ui = window.embed("RecurrenceTextureStudy", window.ui.study_section)
        self.jobs = window.add_job_bar(ui.job_holder)
        self._studies = DescribedChooser(ui.study, ui.description, window.ui.study_section, self.jobs, logic.studies)
        self.notes = wording.NoteList(ui.warnings)
        self._report = ""
        ui.finished.visible = False
        parts.watch_paths(window.request_refresh, ui.cases, ui.outcomes)
        parts.watch_paths(window.request_refresh, ui.folder, folders=True)
        window.connect_clicks({ui.run: self._run, ui.open_report: lambda: parts.open_file(self._report)}, self.jobs)

    def refresh(self) -> None:
        ui = self.ui
        ui.run.enabled = (
            bool(ui.study.currentText and ui.cases.currentPath and ui.folder.currentPath) and not self.jobs.busy
        )

    def _run(self) -> None:
        ui = self.ui
        options = {name: getattr(ui, name).text.strip() or None for name in _COLUMNS}
        options |= {"outcomes": ui.outcomes.currentPath or None, "horizon": parts.number_in(ui.horizon, _("Two years"))}
        steps = steps_of(
            self._logic.run_study, ui.study.currentText, ui.cases.currentPath, ui.folder.currentPath, **options
        )
        ui.finished.visible = False
        self.jobs.run(steps, self._show, needs_scene=False)

    def _show(self, result: Studied) -> None:
        self._report = result["report"]
        self.ui.summary.text = result["summary"]
        self.notes.show(result["warnings"])
        self.ui.finished.visible = True
