"""One case from end to end, driven by one settings object."""

from lungtexture.analysis.case import analyze, outline_all, shells_of, working_box
from lungtexture.analysis.outlines import outline
from lungtexture.analysis.result import CaseResult, LesionResult
from lungtexture.analysis.settings import PRESETS, Settings, resolve_settings, settings_of
from lungtexture.analysis.target import Target

__all__ = [
    "PRESETS",
    "CaseResult",
    "LesionResult",
    "Settings",
    "Target",
    "analyze",
    "outline",
    "outline_all",
    "resolve_settings",
    "settings_of",
    "shells_of",
    "working_box",
]
