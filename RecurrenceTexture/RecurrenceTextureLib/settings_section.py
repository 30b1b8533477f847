"""The preset and the settings file, for the case on screen and for cohorts."""

from __future__ import annotations

from typing import Any

from lungtexture.bridge.panels import parts
from lungtexture.bridge.panels.choosers import DescribedChooser
from lungtexture.bridge.panels.module import ModuleWidget
from RecurrenceTextureLib.logic import RecurrenceTextureLogic


class SettingsSection:
    def __init__(self, window: ModuleWidget, logic: RecurrenceTextureLogic) -> None:
        self.ui = ui = window.embed("RecurrenceTextureSettings", window.ui.settings_section)
        parts.watch_paths(window.request_refresh, ui.settings_file)
        jobs = window.add_job_bar(ui.job_holder)
        self._presets = DescribedChooser(ui.preset, ui.description, window.ui.settings_section, jobs, logic.presets)
        ui.preset.connect("currentIndexChanged(int)", window.request_refresh)

    def chosen(self) -> dict[str, Any]:
        """The default preset goes unnamed, so that a settings file may name its own."""
        preset = self.ui.preset.currentText if self.ui.preset.currentIndex > 0 else None
        return {"preset": preset, "settings": self.ui.settings_file.currentPath or None}
