"""Which rows a run has to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lungtexture.cohort.cases.row import Case, LesionSource
from lungtexture.cohort.job import Job
from lungtexture.cohort.store import fingerprints as sources
from lungtexture.cohort.store.folder import RunFolder
from lungtexture.errors import InputError

MOST_LESIONS_PER_SCAN = 200


def corrected(case: Case, folder: RunFolder) -> Case:
    """The row with its corrected mask for an outline, if it has one."""
    path = folder.segmentations.correction(case.key)
    if path is None:
        return case
    is_gone = case.outline.line_file and not case.outline.line_file.is_file()
    line = None if is_gone else case.outline.line
    return replace(case, outline=LesionSource(path, line, case.outline.names, corrected=case.lesion))


def neighbours(cases: Sequence[Case], everyone: Iterable[Case]) -> list[tuple[LesionSource, ...]]:
    """For each of `cases`, the other outlines that its reader made on its scan."""
    scans: dict[object, dict[LesionSource, str]] = defaultdict(dict)
    for case in everyone:
        if not (case.problem or case.outline.problem):
            outline = case.outline
            if outline.line_file and not outline.names:
                outline = replace(outline, names=(case.lesion,))
            scans[_scan(case)].setdefault(outline, case.key)
    if max(map(len, scans.values()), default=0) > MOST_LESIONS_PER_SCAN:
        raise InputError(
            f"One scan has more than {MOST_LESIONS_PER_SCAN} different outlines. Check the column 'ct', "
            "or tell repeated outlines apart in a column 'reader'."
        )
    return [
        tuple(
            outline
            for outline, key in sorted(scans[_scan(case)].items(), key=lambda item: item[1])
            if key != case.key and outline != case.outline
        )
        for case in cases
    ]


def _scan(case: Case) -> object:
    return case.ct, case.series, case.reader


def is_current(job: Job, folder: RunFolder) -> bool:
    """Whether the folder holds this job's result. A failure never counts, so it is tried again."""
    record = folder.record(job.case.key, ("",))
    if record is None or record.get("recipe") != job.recipe or (job.dicom and not record["dicom"]):
        return False
    try:
        if not (folder.segmentations.folder / record["segmentation"]).stat().st_size:
            return False
        stamp = sources.stamp(job.sources)
        if stamp == record["stamp"]:
            return True
        if sources.digest(job.sources) != record["digest"]:
            return False
    except (OSError, InputError):
        return False
    folder.write_record(job.case.key, {**record, "stamp": stamp})
    return True
