"""A CT's latest analysis, as the scene keeps it."""

from __future__ import annotations

from functools import cache
from typing import Any

from lungtexture.bridge import nodes
from lungtexture.bridge.panels.watcher import SceneWatcher
from lungtexture.bridge.records import remove_orphans
from lungtexture.bridge.results import Results
from lungtexture.bridge.shells import Shells
from lungtexture.errors import InputError

_MARKING_DELAY_MS = 300


class Analysis(Results):
    KIND = "analysis"

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of `features.csv`, one for each lesion and region. `table` holds the same."""
        return self.get("rows", [])

    @property
    def report(self) -> str:
        """One self-contained HTML page."""
        return str(self.get("report"))

    @property
    def settings(self) -> dict[str, Any]:
        """The content of `settings.json`."""
        return dict(self.get("settings"))

    @property
    def lesions(self) -> list[dict[str, Any]]:
        """For each lesion its `name`, size and `plot`, and with a model its `score`."""
        return self.get("summaries", [])

    def remove_map(self) -> None:
        if self.linked("map"):
            nodes.remove(self.linked("map"))


@cache
def watch_results() -> SceneWatcher:
    """From now on, mark tables that go out of date, whichever module is open."""
    watcher = SceneWatcher(_mark_results, _MARKING_DELAY_MS)
    watcher.start()
    return watcher


def _mark_results() -> None:
    remove_orphans()
    try:
        for results in (*Analysis.all(), *Shells.all()):
            results.mark_table()
        for shells in Shells.all():
            shells.remove_orphans()
    except InputError:  # The panel says why the scene can't be read.
        return
