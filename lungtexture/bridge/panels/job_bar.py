"""Runs one job at a time without freezing the window, and shows its progress and what went wrong."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

import qt
import slicer
from slicer.i18n import tr as _

from lungtexture.bridge.panels.parts import embed, show_text
from lungtexture.bridge.panels.wording import in_panel_words
from lungtexture.bridge.steps import POLL_MS, Result, Steps
from lungtexture.errors import InputError
from lungtexture.worker.messages import EngineError

_QUIET_SECONDS = 0.4
"""Quicker jobs show no bar, so that the panel keeps still while a line is dragged."""
_ERROR_STYLE = "color: #d93025"


class JobBar:
    """One job, shown in any number of panels. Closing the scene cancels a job that `needs_scene`."""

    all: ClassVar[WeakSet[JobBar]] = WeakSet()

    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        """`changed`, here and in `show_in`, is called whenever a job starts or ends."""
        JobBar.all.add(self)
        self._panels: list[Any] = []
        self._listeners = [changed]
        self._steps: Steps[Any] | None = None
        self._done: Callable[[Any], object] | None = None
        self._started = 0.0
        self._needs_scene = True
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.interval = POLL_MS
        self._timer.connect("timeout()", self._advance)
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._on_scene_closing)

    def show_in(self, holder: Any, changed: Callable[[], None]) -> None:
        self.ui = embed(Path(__file__).with_name("job_bar.ui"), holder)
        self.ui.running.visible = self.ui.message.visible = False
        self.ui.cancel.connect("clicked()", self.cancel)
        self._panels.append(self.ui)
        self._listeners.append(changed)

    @property
    def busy(self) -> bool:
        return self._steps is not None

    def run(
        self, steps: Steps[Result], done: Callable[[Result], object] | None = None, *, needs_scene: bool = True
    ) -> None:
        """Start a job in place of the running one. `done` gets its result, unless it fails or is cancelled."""
        self.cancel()
        self._steps, self._done, self._needs_scene, self._started = steps, done, needs_scene, time.monotonic()
        self.say("")
        self._timer.start()
        for changed in self._listeners:
            changed()

    def cancel(self) -> None:
        if self._steps is not None:
            self._steps.close()
            self.say(_("Cancelled."))
            self._finish()

    def cleanup(self) -> None:
        self.cancel()
        self._panels.clear()
        self._listeners.clear()
        slicer.mrmlScene.RemoveObserver(self._observer)

    def say(self, text: str, *, is_error: bool = False) -> None:
        for ui in self._panels:
            ui.message.styleSheet = _ERROR_STYLE if is_error else ""
            show_text(ui.message, in_panel_words(text))

    def _advance(self) -> None:
        assert self._steps is not None
        try:
            self._show_progress(*next(self._steps))
            self._timer.start()
        except StopIteration as end:
            self._finish()
            if self._done:
                self._done(end.value)
        except InputError as error:
            self._fail(error)
        except EngineError as error:
            logging.exception("LungTexture's engine failed")
            self._fail(error)
        except Exception as error:
            self._fail(error)
            raise

    def _show_progress(self, done: float, step: str) -> None:
        elapsed = time.monotonic() - self._started
        minutes_left = elapsed * (1 - done) / done / 60 if done > 0.02 and elapsed > 20 else 0
        left = _(" (about {minutes:.0f} min left)").format(minutes=minutes_left) if minutes_left >= 1 else ""
        for ui in self._panels if elapsed > _QUIET_SECONDS else ():
            ui.step.text = step + left
            ui.progress.maximum = 100 if done else 0
            ui.progress.value = round(100 * done)
            ui.running.visible = True

    def _fail(self, error: Exception) -> None:
        self.say(str(error), is_error=True)
        self._finish()

    def _finish(self) -> None:
        self._steps = None
        self._timer.stop()
        for ui in self._panels:
            ui.running.visible = False
        for changed in self._listeners:
            changed()

    def _on_scene_closing(self, scene: Any, event: str) -> None:
        if self._needs_scene:
            self.cancel()
            self.say("")
