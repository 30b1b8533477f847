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
from lungtexture.io import segmentation_bytes
from lungtexture.io.atomic import PathLike, json_text, replacing, write_together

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
    from lungtexture.io.tables import table_text
    from lungtexture.report.case import case_report

    folder = Path(folder)
    check_folder(folder)
    scores = [asdict(lesion.score) for lesion in result.lesions if lesion.score]
    texts = {
        REPORT: case_report(result),
        FEATURES: table_text(result.table()),
        SETTINGS: json_text(result.settings.model_dump(mode="json")),
    } | ({SCORES: json_text(scores)} if scores else {})
    segmentation = segmentation_bytes(result.segments(), colours=result.colours())
    texts[_FINGERPRINT] = _fingerprint(segmentation)
    notes = _keep_edits(folder)
    with replacing(folder / SEGMENTATION) as partial:
        partial.write_bytes(segmentation)
        write_together({folder / name: text for name, text in texts.items()})
    if not scores:
        (folder / SCORES).unlink(missing_ok=True)
    return notes


def check_folder(folder: Path) -> None:
    """Refuse a folder in which the results would replace anything but those of an earlier analysis."""
    if folder.is_file():
        raise InputError(f"'{folder.name}' is a file. Give a folder for the results.")
    if (folder / RUN_FILE).exists():
        raise InputError("The folder holds a batch's results, which one case's would replace. Choose another folder.")
    taken = [name for name in (REPORT, FEATURES, SETTINGS, SCORES) if (folder / name).exists()]
    if taken and not (folder / _FINGERPRINT).exists():
        raise InputError(
            f"The folder holds a {taken[0]} of other work, which would be replaced. Choose another folder."
        )


def _keep_edits(folder: Path) -> list[str]:
    old, recorded = folder / SEGMENTATION, folder / _FINGERPRINT
    if not old.is_file() or (recorded.is_file() and recorded.read_text() == _fingerprint(old.read_bytes())):
        return []
    names = (folder / f"segmentation-edited-{number}.seg.nrrd" for number in count(1))
    kept = next(name for name in names if not name.exists())
    with replacing(kept) as partial:
        shutil.copyfile(old, partial)
    return [f"The segmentation in this folder had been edited, and is kept as {kept.name}."]


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
