"""The files that a study leaves."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lungtexture import __version__
from lungtexture.io.atomic import json_text
from lungtexture.io.results_folder import METRICS, REPORT, ResultsFolder
from lungtexture.io.tables import table_text
from lungtexture.notes import Note
from lungtexture.report.study import Findings, study_report

FORMAT_VERSION = 1
BATCH = "features"


class StudyFolder:
    def __init__(self, path: Path, study: str) -> None:
        self.path, self.study, self.report, self.batch = path, study, path / REPORT, path / BATCH
        self.notes: list[Note] = []
        """After `write`, where earlier results went."""
        self._folder()

    def write(
        self, title: str, paper: str, findings: Findings, warnings: Sequence[str], facts: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """Returns the content of `metrics.json`, and the tables."""
        tables = {table.name: table.frame() for table in findings.tables}
        files = {f"{name}.csv": table_text(table) for name, table in tables.items()}
        metrics = {"study": self.study, "summary": findings.summary, **findings.metrics, **facts}
        metrics |= {"methods": findings.methods, "warnings": warnings, "tables": list(files)}
        metrics |= {"lungtexture_version": __version__, "version": FORMAT_VERSION}
        metrics = json.loads(json.dumps(metrics), parse_constant=lambda undefined: None)
        page = study_report(title, paper, findings, warnings, f"{BATCH}/{REPORT}")
        self.notes = self._folder(*files).write({METRICS: json_text(metrics), **files, REPORT: page})
        return metrics, tables

    def _folder(self, *tables: str) -> ResultsFolder:
        return ResultsFolder(self.path, f"study {self.study}", (REPORT, METRICS, *tables))
