"""The preset and the settings file, for the case on screen and for cohorts."""

from __future__ import annotations

from typing import Any

import ctk

from lungtexture.bridge.panels.module import ModuleWidget
from lungtexture.bridge.panels.parts import show_choices
from lungtexture.bridge.steps import steps_of
from RecurrenceTextureLib.logic import RecurrenceTextureLogic


class SettingsSection:
    def __init__(self, window: ModuleWidget, logic: RecurrenceTextureLogic) -> None:
        self._logic = logic
        self.ui = window.embed("RecurrenceTextureSettings", window.ui.settings_section)
        self.ui.settings_file.filters = ctk.ctkPathLineEdit.Files
        self.ui.preset.connect("currentIndexChanged(int)", window.request_refresh)
        self._section = window.ui.settings_section
        self._section.connect("contentsCollapsed(bool)", self._list_presets)
        self._jobs = window.add_job_bar(self.ui.job_holder)
        self._presets: dict[str, str] = {}

    def chosen(self) -> dict[str, Any]:
        """The default preset goes unnamed, so that a settings file may name its own."""
        preset = self.ui.preset.currentText if self.ui.preset.currentIndex > 0 else None
        return {"preset": preset, "settings": self.ui.settings_file.currentPath or None}

    def refresh(self) -> None:
        self.ui.description.text = self._presets.get(self.ui.preset.currentText, "")

    def _list_presets(self) -> None:
        if not self._section.collapsed and not self._presets:
            self._jobs.run(steps_of(self._logic.presets), self._show_presets, needs_scene=False)

    def _show_presets(self, presets: dict[str, str]) -> None:
        self._presets = presets
        show_choices(self.ui.preset, list(presets))
