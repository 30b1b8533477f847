"""Lung CT radiomics: CT + RECIST line -> lesion -> shells -> features -> model -> report.

Names load on first use, because Slicer imports this package without having the engine's dependencies.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "Grid": "image",
    "RecistLine": "image",
    "Volume": "image",
    "read_ct": "io",
    "read_line": "io",
    "read_mask": "io",
    "write": "io",
    "find_lung": "lung",
    "segment": "segmentation",
    "compare": "segmentation",
    "measure": "segmentation",
    "rinds": "shells",
    "extract": "features",
    "feature_map": "features",
    "Settings": "analysis",
    "Target": "analysis",
    "analyze": "analysis",
    "write_results": "report",
    "batch": "cohort",
    "train": "models",
    "predict": "models",
    "load_model": "cohort.training",
    "save_model": "cohort.training",
    "read_table": "io.tables",
    "study": "studies",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lungtexture' has no attribute {name!r}")
    return getattr(import_module(f"lungtexture.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
