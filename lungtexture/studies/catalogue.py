"""The names of the studies. Each is also a preset, and a module with `TITLE`, `PAPER`, `DEFAULTS` and `conduct`."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from lungtexture.errors import InputError

STUDIES = {
    "sabr-recurrence": "Recurrence or injury after SABR, from the texture around the consolidation",
    "rind-survival": "Two-year survival from the rinds inside and outside a tumour",
    "reproducibility": "Which features agree between scans, readers or perturbed masks",
    "nodule-components": "Recurrence from steered Riesz models of solid and ground-glass parts",
    "nodule-signature": "Benign or malignant, from four of 750 features",
}


def module_of(name: str) -> ModuleType:
    if name not in STUDIES:
        raise InputError(f"There is no study {name!r:.60}. Choose one of: {', '.join(STUDIES)}.")
    return import_module(f"lungtexture.studies.{name.replace('-', '_')}")
