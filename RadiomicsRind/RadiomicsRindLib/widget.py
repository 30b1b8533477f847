"""RadiomicsRind's window."""

from __future__ import annotations

from typing import Any

import slicer
from slicer.i18n import tr as _

from lungtexture.bridge import views
from lungtexture.bridge.panels import wording
from lungtexture.bridge.panels.choosers import SegmentChooser
from lungtexture.bridge.panels.module import ModuleWidget, analyze_in_recurrence_texture
from lungtexture.bridge.panels.parts import show_out_of_date, show_rows, show_text
from lungtexture.bridge.shells import ShellRecord
from lungtexture.bridge.steps import steps_of
from lungtexture.errors import InputError
from RadiomicsRindLib import controls
from RadiomicsRindLib.logic import RadiomicsRindLogic


class RadiomicsRindWidget(ModuleWidget):
    """The controls are a view of the CT's record, from which RecurrenceTexture takes its shells too."""

    def build(self) -> None:
        self.logic = RadiomicsRindLogic()
        self.notes = wording.NoteList(self.ui.warnings)
        self.lesions = SegmentChooser(self.ui.lesion_selector, self.ui.lesion_segments, self.request_refresh)
        self.lung = SegmentChooser(self.ui.lung_selector, self.ui.lung_segments, self._keep, _("Found automatically"))
        self._is_loading = False
        self._kept: dict[str, Any] | None = None
        self._defaults = controls.read(self.ui)
        controls.on_change(self.ui, self._keep)
        self.connect_clicks({self.ui.build: self._build, self.ui.analyze: self._analyze})

    def load(self) -> None:
        shells = ShellRecord.first(self.ct)
        self.lesions.choose(shells.segments("lesions") if shells else [])
        self._show_record(shells)

    def refresh(self) -> None:
        ui, shells = self.ui, ShellRecord.first(self.ct)
        if shells and shells.settings != self._kept:  # The console has built them.
            self._show_record(shells)
        self.lesions.refresh(self.ct)
        self.lung.refresh()
        rows = shells.rows if shells else []
        show_rows(ui.volumes, [_cells(row) for row in rows])
        show_text(ui.patient, wording.patient(self.ct) if rows else "")
        show_text(ui.key, wording.colour_key(self.ct) if rows else "")
        self.notes.show(shells.warnings if shells else [])
        show_out_of_date(ui.out_of_date, [*shells.changes(), *self._other_settings(shells)] if shells and rows else [])
        ui.build.enabled = ui.analyze.enabled = bool(self.ct and self.lesions.chosen) and not self.jobs.busy

    def _show_record(self, shells: ShellRecord | None) -> None:
        self._is_loading, self._kept = True, shells.settings if shells else None
        controls.write(self.ui, self._kept or self._defaults)
        self.lung.choose(shells.lung if shells else [])
        self._is_loading = False

    def _keep(self) -> None:
        if self.ct and not self._is_loading:
            self.lung.refresh()
            try:
                self._kept, problem = controls.read(self.ui), ""
            except InputError as error:
                self._kept, problem = self._kept or self._defaults, str(error)
            ShellRecord.ensure(self.ct).choose(self._kept, self.lung.chosen, problem)

    def _other_settings(self, shells: ShellRecord) -> list[str]:
        is_same = controls.agree(self._kept or self._defaults, shells.get("built_with", {}))
        return [] if is_same and shells.lung == shells.segments("lung") else [_("the settings")]

    def _build(self) -> None:
        shells, lesions = ShellRecord.first(self.ct), self.lesions.chosen
        settings = controls.read(self.ui)
        is_edited = bool(shells and any(shells.edited(lesion) for lesion in lesions))
        question = _("Some shells were edited by hand. Replace them too?")
        overwrite = is_edited and bool(slicer.util.confirmYesNoDisplay(question))
        steps = steps_of(self.logic.build, self.ct, lesions, settings, lung=self.lung.chosen, overwrite=overwrite)
        self.jobs.run(steps, lambda built: views.focus_on(lesions[0], built.ct))

    def _analyze(self) -> None:
        controls.read(self.ui)  # What can't be read is refused here, beside its control.
        self._keep()
        analyze_in_recurrence_texture(self.lesions.chosen, with_rind=True)


def _cells(row: dict[str, Any]) -> list[str]:
    if row["volume_mm3"] is None:
        return [row["lesion"], wording.region(row["region"]), _("none"), ""]
    volume = _("{volume:.2f} mL").format(volume=row["volume_mm3"] / 1000)
    return [row["lesion"], wording.region(row["region"]), volume, f"{row['share_lost']:.0%}"]
