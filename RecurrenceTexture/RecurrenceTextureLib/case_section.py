"""The case on screen: its features, the plot, the report and the entropy map."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from lungtexture.bridge import scans, views
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.panels import parts
from lungtexture.bridge.panels.choosers import SegmentChooser
from lungtexture.bridge.panels.module import ModuleWidget
from lungtexture.bridge.segments import Segment
from lungtexture.bridge.shells import Shells
from lungtexture.bridge.steps import Steps, steps_of
from RecurrenceTextureLib import texts
from RecurrenceTextureLib.analysis import Analysis
from RecurrenceTextureLib.logic import RecurrenceTextureLogic
from RecurrenceTextureLib.settings_section import SettingsSection

_DEMO_MONTHS = 4.0
_MONTHS_ROUNDING = 0.051
"""The box shows tenths."""


class CaseSection:
    def __init__(self, window: ModuleWidget, logic: RecurrenceTextureLogic, settings: SettingsSection) -> None:
        self._window, self._logic, self._settings = window, logic, settings
        self.ui, self.jobs = window.ui, window.jobs
        self.lesions = SegmentChooser(self.ui.lesion_selector, self.ui.lesion_segments, window.request_refresh)
        self._reports = tempfile.TemporaryDirectory(prefix="lungtexture-", ignore_cleanup_errors=True)
        self._last_options: dict[str, Any] = {}
        self._plot: str | None = None
        self._months = 0.0
        """Those of the analysis that was last shown."""
        clicks = {
            self.ui.demo: lambda: self.jobs.run(self._demo()),
            self.ui.analyze: self.analyze,
            self.ui.open_report: self._open_report,
            self.ui.show_table: lambda: views.show_table(self._analysis.table),
            self.ui.entropy_map: self._toggle_map,
            self.ui.save: self._save,
            self.ui.export_dicom: self._export,
        }
        window.connect_clicks(clicks)
        self.ui.shown_lesion.connect("currentIndexChanged(int)", window.request_refresh)
        self.ui.months.connect("valueChanged(double)", window.request_refresh)

    def cleanup(self) -> None:
        self._reports.cleanup()

    def load(self) -> None:
        """Nothing of the last patient stays, least of all the time since treatment."""
        analysis = Analysis.first(self._window.ct)
        self.lesions.choose(analysis.segments("lesions") if analysis else [])
        self.ui.months.value = self._months = 0.0
        self._last_options = {}

    def refresh(self) -> None:
        ui, ct = self.ui, self._window.ct
        self.lesions.refresh(ct)
        shells, analysis = Shells.first(ct), Analysis.first(ct)
        ui.use_rind.visible = bool(shells and shells.settings)
        ui.analyze.enabled = self.can_analyze
        ui.demo.enabled = not self.jobs.busy
        ui.results.visible = bool(analysis)
        if analysis:
            self._show(analysis)

    @property
    def can_analyze(self) -> bool:
        return bool(self._window.ct and self.lesions.chosen) and not self.jobs.busy

    def analyze(self, lesions: list[Segment] | None = None, **options: Any) -> None:
        """Analyse these lesions, or the ticked ones. `options` are the logic's; a model replaces the settings."""
        if lesions:
            self.lesions.choose(lesions)
        ct, shells = self._window.ct, Shells.first(self._window.ct)
        self._last_options = {name: value for name, value in options.items() if name != "folder"}
        if "model" not in options:
            options |= self._settings.chosen()
            options["shells"] = shells.settings if shells and self.ui.use_rind.checked else None
        lung, months = shells.segments("lung") if shells else None, self.ui.months.value or None
        steps = steps_of(self._logic.analyze, ct, self.lesions.chosen, months=months, lung=lung, **options)
        self.jobs.run(steps, lambda done: self.jobs.say(_("The results are saved.") if "folder" in options else ""))

    @property
    def _analysis(self) -> Analysis:
        analysis = Analysis.first(self._window.ct)
        assert analysis
        return analysis

    def _show(self, analysis: Analysis) -> None:
        ui, lesions, changed = self.ui, analysis.lesions, [*analysis.changes(), *self._other_months(analysis)]
        parts.show_out_of_date(ui.out_of_date, changed)
        parts.show_choices(ui.shown_lesion, [lesion["name"] for lesion in lesions])
        ui.shown_lesion.visible = len(lesions) > 1
        lesion = lesions[ui.shown_lesion.currentIndex]
        ui.summary.text = texts.summary(lesion, analysis.get("months"))
        parts.show_text(ui.score, texts.score(lesion["score"]) if lesion["score"] else "")
        ui.caption.text = texts.caption(lesion)
        if lesion["plot"] != self._plot or not self._plot:
            self._plot = lesion["plot"]
            parts.show_picture(ui.plot, self._plot)
        parts.show_warnings(ui.warnings, [*(lesion["score"]["flags"] if lesion["score"] else ()), *analysis.warnings])
        if changed:
            analysis.remove_map()
        is_free = not changed and not self.jobs.busy
        ui.plot.enabled = ui.summary.enabled = ui.score.enabled = ui.open_report.enabled = not changed
        ui.entropy_map.enabled = ui.export_dicom.enabled = is_free
        ui.entropy_map.checked = bool(analysis.linked("map")) and views.shown_overlay() is analysis.linked("map")
        ui.dicom_row.visible = bool(scans.dicom_source(analysis.ct))
        ui.show_table.enabled = bool(analysis.table)
        ui.save.enabled = self.can_analyze

    def _other_months(self, analysis: Analysis) -> list[str]:
        """The box follows each new analysis. Months that are typed afterwards put it out of date."""
        measured = analysis.get("months") or 0.0
        if measured != self._months:
            self.ui.months.value = self._months = measured
        is_same = abs(self.ui.months.value - measured) <= _MONTHS_ROUNDING
        return [] if is_same else [_("the time since SABR")]

    def _demo(self) -> Steps[None]:
        from SemiAutoSeg import SemiAutoSegLogic  # Slicer loads that module after this one.

        ct, line = yield from steps_of(self._logic.load_demo)
        try:
            yield from steps_of(SemiAutoSegLogic().segment, ct, line)
            yield from steps_of(self._logic.analyze, ct, months=_DEMO_MONTHS)
        except BaseException:
            self._logic.close_ct(ct)
            raise
        self.load()

    def _open_report(self) -> None:
        path = Path(self._reports.name) / "report.html"
        path.write_text(self._analysis.report, encoding="utf-8")
        parts.open_file(path)

    def _measured_segments(self) -> list[Segment]:
        shells = Shells.first(self._window.ct)
        lesions = self._analysis.segments("lesions")
        return [*lesions, *(shell for lesion in lesions for shell in (shells.around(lesion) if shells else ()))]

    def _toggle_map(self) -> None:
        analysis = self._analysis

        def show(volume: Node) -> None:
            analysis.link("map", volume)
            views.show_overlay(volume)

        if not self.ui.entropy_map.checked:
            views.show_overlay(None)
        elif analysis.linked("map"):
            show(analysis.linked("map"))
        else:
            self.jobs.run(steps_of(self._logic.feature_map, analysis.ct, self._measured_segments()), show)

    def _save(self) -> None:
        """Measure afresh, so that the files are never out of date."""
        folder = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("The folder for the results"))
        question = _("This folder holds results already. Replace them?")
        if folder and (not Path(folder, "features.csv").exists() or slicer.util.confirmYesNoDisplay(question)):
            self.analyze(folder=folder, **self._last_options)

    def _export(self) -> None:
        kind = ("seg", "rtstruct")[self.ui.dicom_kind.currentIndex]
        path = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("A new DICOM file"), f"{kind}.dcm", "*.dcm")
        if path:
            steps = steps_of(self._logic.export_dicom, self._window.ct, self._measured_segments(), path, kind)
            self.jobs.run(steps, lambda done: self.jobs.say(_("The DICOM file is written.")))
