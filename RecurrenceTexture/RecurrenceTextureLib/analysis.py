"""A CT's latest analysis, as the scene keeps it."""

from __future__ import annotations

from typing import Any

from lungtexture.bridge import nodes, scans
from lungtexture.bridge.results import Results
from lungtexture.worker.cases import LesionSummary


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
    def lesions(self) -> list[LesionSummary]:
        """For each lesion its `name`, size and `plot`, and with a model its `score`."""
        return self.get("summaries", [])

    def remove_map(self) -> None:
        if self.linked("map"):
            nodes.remove(self.linked("map"))

    def _migrate_from_1(self) -> None:
        super()._migrate_from_1()
        if self.ct and self.rows and self.rows[0]["scan_date"]:
            scans.recall(self.ct, self.rows[0]["patient"], self.rows[0]["scan_date"])
