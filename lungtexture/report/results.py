"""The folder that an analysis leaves."""

from __future__ import annotations

import hashlib
import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path

from lungtexture.analysis import CaseResult
from lungtexture.columns import RUN_FILE
from lungtexture.errors import InputError
from lungtexture.io import write_segmentation
from lungtexture.io.atomic import PathLike, replacing, write_json, write_text

REPORT = "report.html"
FEATURES = "features.csv"
SETTINGS = "settings.json"
SCORES = "scores.json"
SEGMENTATION = "segmentation.seg.nrrd"
_FINGERPRINT = ".segmentation.sha256"


def write_results(result: CaseResult, folder: PathLike) -> list[str]:
    """Write the report, the features, the segmentation and the settings, and return any notes for the user.

    Earlier results are replaced, except that a segmentation which was edited since is first copied to another name.
    """
    from lungtexture.io.tables import write_table
    from lungtexture.report.case import case_report

    folder = Path(folder)
    if (folder / RUN_FILE).exists():
        raise InputError("The folder holds a batch's results, which one case's would replace. Choose another folder.")
    report = case_report(result)
    notes = _keep_edits(folder)
    write_segmentation(result.segments(), folder / SEGMENTATION, colours=result.colours())
    write_text(folder / _FINGERPRINT, _fingerprint(folder / SEGMENTATION))
    write_json(folder / SETTINGS, result.settings.model_dump(mode="json"))
    write_table(result.table(), folder / FEATURES)
    if scores := [asdict(lesion.score) for lesion in result.lesions if lesion.score]:
        write_json(folder / SCORES, scores)
    else:
        (folder / SCORES).unlink(missing_ok=True)
    write_text(folder / REPORT, report)
    return notes


def _keep_edits(folder: Path) -> list[str]:
    old, recorded = folder / SEGMENTATION, folder / _FINGERPRINT
    if not old.is_file() or (recorded.is_file() and recorded.read_text() == _fingerprint(old)):
        return []
    names = (folder / f"segmentation-edited-{number}.seg.nrrd" for number in count(1))
    kept = next(name for name in names if not name.exists())
    with replacing(kept) as partial:
        shutil.copyfile(old, partial)
    return [f"The segmentation in this folder had been edited, and is kept as {kept.name}."]


def _fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
