"""The window of any of the three modules: the offer to install, then the module's own Designer file."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from lungtexture.bridge import engine, installer, nodes, views
from lungtexture.bridge.logic import Logic
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.panels.choosers import CtChooser
from lungtexture.bridge.panels.job_bar import JobBar
from lungtexture.bridge.panels.parts import embed, show_text
from lungtexture.bridge.panels.watcher import SceneWatcher
from lungtexture.bridge.segments import Segment
from lungtexture.bridge.steps import steps_of
from lungtexture.errors import InputError

_REFRESH_MS = 30


class ModuleWidget(ScriptedLoadableModuleWidget):
    """A subclass wires its widgets in `build`, and fills them from the scene in `load` and `refresh`.

    Its Designer file has a `ct_selector`, and an empty `job_holder` for the progress bar.
    """

    @abstractmethod
    def build(self) -> None:
        """Wire the widgets, once."""

    def load(self) -> None:
        """Set the controls for a CT that has just been chosen."""

    @abstractmethod
    def refresh(self) -> None:
        """Show what the scene holds now."""

    @property
    def ct(self) -> Node:
        return self._cts.ct

    def setup(self) -> None:
        super().setup()
        self.is_entered = False
        self._bars: list[JobBar] = []
        self._is_regrid_tried = False
        self._watcher = SceneWatcher(self._refresh_all, _REFRESH_MS)
        self.frame = embed(Path(__file__).with_name("module.ui"), self.parent)
        self.frame.folder.text = str(installer.home())
        self.frame.install.connect("clicked()", lambda: self._install(None))
        self.frame.install_offline.connect("clicked()", self._install_from_folder)
        self.engine_jobs = self.add_job_bar(self.frame.engine_job_holder)
        self.ui = self.embed(self.moduleName, self.frame.content)
        self.jobs = self.add_job_bar(self.ui.job_holder)
        self.regridding = self.add_job_bar(self.ui.job_holder)
        self._cts = CtChooser(self.ui.ct_selector)
        self.ui.ct_selector.connect("currentNodeChanged(vtkMRMLNode*)", self.request_refresh)
        self.build()
        if getattr(self.parent, "isEntered", False):  # After Reload.
            self.enter()

    def enter(self) -> None:
        self.is_entered = True
        self._watcher.start()
        self._refresh_all()
        self.warm_up()

    def exit(self) -> None:
        self.is_entered = False
        self._watcher.stop()

    def cleanup(self) -> None:
        self.exit()
        for bar in self._bars:
            bar.cleanup()
        engine.interactive.stop()
        engine.background.stop()

    def embed(self, name: str, holder: Any) -> Any:
        """Load one of the module's Designer files."""
        return embed(Path(self.resourcePath(f"UI/{name}.ui")), holder)

    def add_job_bar(self, holder: Any) -> JobBar:
        self._bars.append(JobBar(holder, self.on_job_changed))
        return self._bars[-1]

    def connect_clicks(self, actions: Mapping[Any, Callable[[], object]], jobs: JobBar | None = None) -> None:
        """Give each button its action. A refusal is shown by `jobs`, by default the module's main bar."""
        for button, action in actions.items():
            button.connect("clicked()", partial(self._act, action, jobs or self.jobs))

    def _act(self, action: Callable[[], object], jobs: JobBar) -> None:
        try:
            action()
        except InputError as error:
            jobs.say(str(error), is_error=True)
        self.request_refresh()

    def on_job_changed(self) -> None:
        self.request_refresh()

    def request_refresh(self) -> None:
        if self.is_entered:
            self._watcher.notify()

    def warm_up(self) -> None:
        """Start the engine before it is needed."""
        if installer.is_installed() and not self.engine_jobs.busy:
            self.engine_jobs.run(engine.interactive.warm_up(), needs_scene=False)

    def _refresh_all(self) -> None:
        is_installed, problem = installer.is_installed(), ""
        try:
            if self._cts.follow():
                self.jobs.say("")
                self.regridding.say("")
                self._is_regrid_tried = False
                self.load()
            if is_installed and not self._is_regrid_tried:
                self._regrid(self.ct)
            self.refresh()
        except InputError as error:
            problem = "" if self.regridding.busy else str(error)
        show_text(self.frame.problem, problem)
        self.frame.offer.visible = not is_installed
        self.frame.offer.enabled = not self.engine_jobs.busy
        self.frame.content.enabled = is_installed

    def _regrid(self, ct: Node) -> None:
        """Put a regular copy on screen in place of tilted or uneven slices."""

        def show(copy: Node) -> None:
            if self.ct is ct:
                views.show_ct(copy)

        if ct and nodes.has_irregular_slices(ct):
            self._is_regrid_tried = True
            self.regridding.run(steps_of(Logic().regrid, ct), show)

    def _install(self, wheels: str | None) -> None:
        self.engine_jobs.run(engine.install(wheels), needs_scene=False)

    def _install_from_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("The folder of wheels")):
            self._install(folder)


def analyze_in_recurrence_texture(lesions: list[Segment]) -> None:
    slicer.util.selectModule("RecurrenceTexture")
    slicer.util.getModuleWidget("RecurrenceTexture").case.analyze(lesions)
