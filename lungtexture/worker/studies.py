"""Tasks of RecurrenceTexture's section for the published studies."""

from __future__ import annotations

from typing import Any

from lungtexture import studies
from lungtexture.progress import Progress


def names(progress: Progress) -> dict[str, str]:
    return studies.STUDIES


def run(progress: Progress, name: str, cases: str, folder: str, **options: Any) -> dict[str, Any]:
    result = studies.study(name, cases, folder, progress=progress, **options)
    return {"report": result.report, "summary": result.summary, "metrics": result.metrics, "warnings": result.warnings}
