"""Run a cohort, step through its cases, and correct one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from lungtexture.bridge import views
from lungtexture.bridge.panels import parts
from lungtexture.bridge.panels.module import ModuleWidget
from lungtexture.bridge.steps import Steps, steps_of
from lungtexture.errors import InputError
from RecurrenceTextureLib import texts
from RecurrenceTextureLib.cohort_logic import CohortCase
from RecurrenceTextureLib.logic import RecurrenceTextureLogic
from RecurrenceTextureLib.settings_section import SettingsSection


class CohortSection:
    """A run goes on when the scene is closed, and finished cases can be reviewed meanwhile."""

    def __init__(self, window: ModuleWidget, logic: RecurrenceTextureLogic, settings: SettingsSection) -> None:
        self._logic, self._settings = logic, settings
        self.ui = ui = window.embed("RecurrenceTextureCohort", window.ui.cohort_section)
        self.runs = window.add_job_bar(ui.run_holder)
        self.reviews = window.add_job_bar(ui.review_holder)
        self._entries: list[dict[str, Any]] = []
        self._listed_folder = ""
        self._was_running = False
        ui.cases.filters = ctk.ctkPathLineEdit.Files
        ui.folder.filters = ctk.ctkPathLineEdit.Dirs
        for path in (ui.cases, ui.folder):
            path.connect("currentPathChanged(QString)", window.request_refresh)
        window.connect_clicks({ui.draft: self._draft, ui.check: self._check, ui.run: self._run}, self.runs)
        reviewing = {
            ui.review: self._list,
            ui.open_report: lambda: parts.open_file(self._report),
            ui.previous: lambda: self._open(self._row - 1),
            ui.next: lambda: self._open(self._row + 1),
            ui.edit: self._edit,
            ui.correct: self._correct,
        }
        window.connect_clicks(reviewing, self.reviews)
        ui.entries.connect("cellClicked(int,int)", self._open)

    def refresh(self) -> None:
        ui, case, row = self.ui, self._case, self._row
        has_ended, self._was_running = self._was_running and not self.runs.busy, self.runs.busy
        if has_ended and Path(ui.folder.currentPath).is_dir() and not self.reviews.busy:
            self.reviews.run(self._listing(is_wanted=False), needs_scene=False)
        ui.draft.enabled = ui.inputs.enabled = not self.runs.busy
        ui.check.enabled = bool(ui.cases.currentPath) and not self.runs.busy
        ui.run.enabled = bool(ui.cases.currentPath and ui.folder.currentPath) and not self.runs.busy
        ui.review.enabled = bool(ui.folder.currentPath)
        ui.open_report.enabled = bool(ui.folder.currentPath) and self._report.is_file()
        ui.reviewing.visible = bool(self._entries) and self._listed_folder == self._folder
        ui.entries.enabled = not self.reviews.busy
        ui.previous.enabled = row > 0 and not self.reviews.busy
        ui.next.enabled = row + 1 < len(self._entries) and not self.reviews.busy
        ui.edit.enabled = bool(case and row >= 0 and case.segment.exists)
        ui.correct.enabled = bool(case and row >= 0 and case.corrections()) and not self.runs.busy
        parts.show_warnings(ui.warnings, texts.entry_warnings(self._entries[row]) if row >= 0 else [])
        if row >= 0 and not self.reviews.busy:
            ui.entries.selectRow(row)

    @property
    def _folder(self) -> str:
        return str(Path(self.ui.folder.currentPath).absolute())

    @property
    def _report(self) -> Path:
        return Path(self._folder, "report.html")

    @property
    def _case(self) -> CohortCase | None:
        return next(iter(CohortCase.all()), None)

    @property
    def _row(self) -> int:
        """That of the case in the scene, or -1."""
        case = self._case
        key = case.get("key") if case and case.get("folder") == self._listed_folder else None
        return next((row for row, entry in enumerate(self._entries) if entry["key"] == key), -1)

    def _draft(self) -> None:
        window = slicer.util.mainWindow()
        folder = qt.QFileDialog.getExistingDirectory(window, _("The folder of scans and outlines"))
        path = folder and qt.QFileDialog.getSaveFileName(window, _("The new table"), f"{folder}/cases.csv", "*.csv")

        def show(draft: dict[str, Any]) -> None:
            self.ui.cases.currentPath = path
            rows = _("The table has {rows} rows. Check it before you run it.").format(**draft)
            self.runs.say("\n".join([rows, *texts.listed(draft["notes"])]))

        if path:
            self.runs.run(steps_of(self._logic.draft_cases, folder, path), show, needs_scene=False)

    def _check(self) -> None:
        steps = steps_of(self._logic.check_cases, self.ui.cases.currentPath, use_lines=self.ui.use_lines.checked)
        self.runs.run(steps, lambda found: self.runs.say(texts.check(found)), needs_scene=False)

    def _run(self) -> None:
        ui = self.ui
        options = {"use_lines": ui.use_lines.checked, "dicom": ui.dicom.checked, **self._settings.chosen()}
        self._start(steps_of(self._logic.run_cohort, ui.cases.currentPath, self._folder, jobs=self._jobs, **options))

    def _correct(self) -> None:
        case = self._case
        assert case
        self._start(steps_of(self._logic.correct_case, case, jobs=self._jobs))

    @property
    def _jobs(self) -> int | None:
        return self.ui.jobs.value or None

    def _start(self, run: Steps[dict[str, Any]]) -> None:
        self._was_running = True
        self.runs.run(run, lambda outcome: self.runs.say(texts.run(outcome)), needs_scene=False)

    def _list(self) -> None:
        self.reviews.run(self._listing(is_wanted=True), needs_scene=False)

    def _listing(self, *, is_wanted: bool) -> Steps[None]:
        """After a run that was refused, the folder holds no cases, and the refusal has said enough."""
        folder = self._folder
        try:
            self._entries = yield from steps_of(self._logic.list_cases, folder)
        except InputError:
            self._entries = []
            if is_wanted:
                raise
        self._listed_folder = folder
        parts.show_rows(self.ui.entries, [texts.entry(entry) for entry in self._entries])

    def _open(self, row: int) -> None:
        old = self._case
        question = _("The correction of this case has not been stored. Lose it?")
        if old and old.corrections() and not slicer.util.confirmYesNoDisplay(question):
            self.ui.entries.selectRow(self._row)
            return

        def show(case: CohortCase) -> None:
            views.show_ct(case.ct)
            views.look_at_segment(case.segment, case.ct)
            if old and old.ct:
                self._logic.close_ct(old.ct)

        self.reviews.run(steps_of(self._logic.open_case, self._listed_folder, self._entries[row]["key"]), show)

    def _edit(self) -> None:
        case = self._case
        assert case
        views.open_in_segment_editor(case.segment, case.ct)
