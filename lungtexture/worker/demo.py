"""The synthetic case, for the demo and for warming up."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from lungtexture import segmentation, synthetic
from lungtexture.progress import Progress


def chest(progress: Progress) -> dict[str, Any]:
    made = synthetic.chest(variegated=1.0)
    return {"ct": made.ct, "line": made.line}


def warm_up(progress: Progress, stage: str) -> None:
    """Run one stage of an analysis, which loads its libraries and compiles or loads its kernels."""
    progress(0.0, f"Preparing the engine: {stage}")
    small = _small_chest()
    if stage == "outline":
        import_module("lungtexture.worker.lesions")
        segmentation.measure(small.ct, segmentation.segment(small.ct, small.line).mask)
    elif stage == "shells":
        from lungtexture.shells import build_shells

        build_shells(small.ct, small.lesion)
    elif stage == "features":
        from lungtexture import analysis, features

        analysis.analyze(small.ct, small.lesion)
        features.feature_map(small.ct, small.lesion)
    else:
        import_module("lungtexture.report.case")


@cache
def _small_chest() -> synthetic.Chest:
    return synthetic.chest(diameter_mm=16, spacing=(2.5, 2.5, 4.0))
