"""A study's folder. A run replaces the same study's earlier results, and nothing else."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lungtexture import __version__
from lungtexture.errors import InputError
from lungtexture.io.atomic import write_json, write_text
from lungtexture.io.tables import write_table
from lungtexture.report.study import Findings, study_report

FORMAT_VERSION = 1
REPORT, METRICS, BATCH = "report.html", "metrics.json", "features"


class StudyFolder:
    def __init__(self, path: Path, study: str) -> None:
        if path.is_file():
            raise InputError(f"'{path.name}' is a file. Give a folder for the results.")
        self.path, self.study = path, study
        self.report, self.batch = path / REPORT, path / BATCH
        self._ours = self._earlier_files()
        self._require_ours([REPORT, METRICS])

    def write(
        self, title: str, paper: str, findings: Findings, warnings: Sequence[str], facts: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """`metrics.json` goes first, since it marks the other files as ours. Returns it and the tables."""
        tables = {table.name: table.frame() for table in findings.tables}
        files = {f"{name}.csv": table for name, table in tables.items()}
        self._require_ours(files)
        page = study_report(title, paper, findings, warnings, f"{BATCH}/{REPORT}")
        metrics = {"study": self.study, "summary": findings.summary, **findings.metrics, **facts}
        metrics |= {"methods": findings.methods, "warnings": warnings, "tables": list(files)}
        metrics |= {"lungtexture_version": __version__, "version": FORMAT_VERSION}
        metrics = json.loads(json.dumps(metrics), parse_constant=lambda undefined: None)
        for name in self._ours - {METRICS}:
            (self.path / name).unlink(missing_ok=True)
        write_json(self.path / METRICS, metrics)
        for name, table in files.items():
            write_table(table, self.path / name)
        write_text(self.report, page)
        return metrics, tables

    def _earlier_files(self) -> set[str]:
        try:
            earlier = json.loads((self.path / METRICS).read_bytes())
            is_same, is_newer = earlier["study"] == self.study, earlier["version"] > FORMAT_VERSION
            tables = {path.name for path in self.path.glob("*.csv")}.intersection(earlier["tables"])
        except (OSError, ValueError, LookupError, TypeError):
            return set()
        if is_newer:
            raise InputError("A later LungTexture wrote these results. Update LungTexture, or choose another folder.")
        return {REPORT, METRICS, *tables} if is_same else set()

    def _require_ours(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._ours and (self.path / name).exists():
                raise InputError(f"The folder holds a {name} of other work, which would be replaced. Choose another.")
