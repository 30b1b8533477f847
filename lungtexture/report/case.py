"""The report on one case, for a clinician."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lungtexture.analysis import CaseResult, LesionResult, published
from lungtexture.report import page, planes
from lungtexture.report.published import plot

_OUTLINES = {"graphcut": "graph cut from the line", "onecut": "OneCut from the line", "mask": "your mask"}
_DRAWN_REGIONS = 2


def case_report(result: CaseResult, scores: Mapping[str, Any] | None = None) -> str:
    """One self-contained page. `scores` holds a model's result for each lesion, by the lesion's name."""
    return page.render(
        "case.html",
        result=result,
        info=result.ct.info,
        periods=published.periods(result.months),
        labels=published.LABELS,
        protocol=published.protocol(result.ct),
        sections=[_section(result, lesion, (scores or {}).get(lesion.name)) for lesion in result.lesions],
    )


def _section(result: CaseResult, lesion: LesionResult, score: Any) -> dict[str, Any]:
    shown = sorted((name for name in lesion.regions if name != "whole"), key=lambda name: name != published.REGION)
    shown = shown[: 1 if published.REGION in shown else _DRAWN_REGIONS]
    outlines = {"whole": lesion.mask} | {name: lesion.regions[name] for name in shown}
    figure = planes.draw(result.ct, outlines, lesion.line)
    five = lesion.features.get(published.REGION)
    has_plot = published.REGION in lesion.regions and published.periods(result.months)
    return {
        "lesion": lesion,
        "outline": _OUTLINES.get(lesion.outline, lesion.outline),
        "picture": page.embed(figure, dpi=150),
        "five": five,
        "plot": page.embed(plot(five, result.months)) if five and has_plot else None,
        "score": score,
    }
