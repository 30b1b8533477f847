"""RadiomicsRind's window."""

from __future__ import annotations

from typing import Any

import slicer
from slicer.i18n import tr as _

from lungtexture.bridge import views
from lungtexture.bridge.panels.choosers import SegmentChooser
from lungtexture.bridge.panels.module import ModuleWidget, analyze_in_recurrence_texture
from lungtexture.bridge.panels.parts import show_out_of_date, show_rows, show_warnings
from lungtexture.bridge.shells import Shells
from lungtexture.bridge.steps import steps_of
from RadiomicsRindLib import controls
from RadiomicsRindLib.logic import RadiomicsRindLogic


class RadiomicsRindWidget(ModuleWidget):
    def build(self) -> None:
        self.logic = RadiomicsRindLogic()
        self.lesions = SegmentChooser(self.ui.lesion_selector, self.ui.lesion_segments, self.request_refresh)
        self.lung = SegmentChooser(self.ui.lung_selector, self.ui.lung_segments, self.request_refresh)
        self.connect_clicks({self.ui.build: self._build, self.ui.analyze: self._analyze})

    def load(self) -> None:
        shells = Shells.first(self.ct)
        self.lesions.choose(shells.segments("lesions") if shells else [])
        self.lung.choose(shells.segments("lung") if shells else [])
        if shells and shells.settings:
            controls.write(self.ui, shells.settings)

    def refresh(self) -> None:
        shells = Shells.first(self.ct)
        self.lesions.refresh(self.ct)
        self.lung.refresh()
        show_rows(self.ui.volumes, [_cells(row) for row in shells.rows] if shells else [])
        show_warnings(self.ui.warnings, shells.warnings if shells else [])
        show_out_of_date(self.ui.out_of_date, shells.changes() if shells else [])
        self.ui.build.enabled = bool(self.ct and self.lesions.chosen) and not self.jobs.busy
        self.ui.analyze.enabled = bool(shells and shells.segments("lesions")) and not self.jobs.busy

    def _build(self) -> None:
        shells, lesions = Shells.first(self.ct), self.lesions.chosen
        settings = controls.read(self.ui)
        is_edited = bool(shells and any(shells.edited(lesion) for lesion in lesions))
        question = _("Some shells were edited by hand. Replace them too?")
        overwrite = is_edited and bool(slicer.util.confirmYesNoDisplay(question))
        steps = steps_of(self.logic.build, self.ct, lesions, settings, lung=self.lung.chosen, overwrite=overwrite)
        self.jobs.run(steps, lambda built: views.look_at_segment(lesions[0], built.ct))

    def _analyze(self) -> None:
        shells = Shells.first(self.ct)
        assert shells
        analyze_in_recurrence_texture(shells.segments("lesions"))


def _cells(row: dict[str, Any]) -> list[str]:
    if row["volume_mm3"] is None:
        return [row["lesion"], row["region"], _("none"), ""]
    volume = _("{volume:.2f} mL").format(volume=row["volume_mm3"] / 1000)
    return [row["lesion"], row["region"], volume, f"{row['share_lost']:.0%}"]
