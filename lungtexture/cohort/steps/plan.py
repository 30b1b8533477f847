"""Which rows a run has to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from lungtexture.analysis import Settings
from lungtexture.cohort.cases.row import Case, LesionSource
from lungtexture.cohort.cases.table import Cases
from lungtexture.cohort.steps.job import Extra, Job
from lungtexture.cohort.store.fingerprints import digest, stamp
from lungtexture.cohort.store.folder import RunFolder
from lungtexture.errors import InputError
from lungtexture.notes import Note

MOST_LESIONS_PER_SCAN = 200


def jobs(cases: Cases, folder: RunFolder, settings: Settings, extra: Extra | None, dicom: bool) -> list[Job]:
    """A job for each row, with the other outlines that its reader made on its scan."""
    everyone = [_corrected(case, folder) for case in (*cases, *cases.left_out)]
    scans: dict[object, dict[LesionSource, str]] = defaultdict(dict)
    for case in sorted(everyone, key=lambda case: case.key):
        if not (case.problem or case.outline.problem):
            names = case.outline.names or ((case.lesion,) if case.outline.line_file else ())
            scans[case.ct, case.series, case.reader].setdefault(replace(case.outline, names=names), case.key)
    if max(map(len, scans.values()), default=0) > MOST_LESIONS_PER_SCAN:
        raise InputError(
            f"One scan has more than {MOST_LESIONS_PER_SCAN} different outlines. Check the column 'ct', "
            "or tell repeated outlines apart in a column 'reader'."
        )

    def neighbours(case: Case) -> tuple[LesionSource, ...]:
        outlines = scans[case.ct, case.series, case.reader]
        return tuple(outline for outline, key in outlines.items() if key != case.key and outline != case.outline)

    method = settings.id + (extra.identity if extra else "")
    return [Job(case, neighbours(case), settings, method, extra, dicom) for case in everyone[: len(cases)]]


def _corrected(case: Case, folder: RunFolder) -> Case:
    """The row with its corrected mask for an outline, if it has one."""
    path = folder.segmentations.correction(case.key)
    outline = LesionSource(path, case.outline.line, case.outline.names, corrected=case.lesion)
    return replace(case, outline=outline) if path else case


def unused_corrections(cases: Cases, folder: RunFolder) -> Iterator[Note]:
    """Those of rows that are gone, as after a case or a lesion was renamed."""
    for key in sorted(folder.segmentations.numbers.keys() - {case.key for case in (*cases, *cases.left_out)}):
        if path := folder.segmentations.correction(key):
            text = f"The corrected mask '{path.name}' is not used: no row has its case, lesion and reader."
            yield Note("correction-unused", text)


def is_current(job: Job, folder: RunFolder) -> bool:
    """Whether the folder holds this job's result. A failure never counts, so it is tried again."""
    record = folder.record(job.case.key, "")
    if record.get("recipe") != job.recipe or (job.dicom and not record["dicom"]):
        return False
    try:
        if not (folder.segmentations.folder / record["segmentation"]).stat().st_size:
            return False
        if (stamped := stamp(job.sources)) == record["stamp"]:
            return True
        if digest(job.sources) != record["digest"]:
            return False
    except (OSError, InputError):
        return False
    folder.write_record(job.case.key, {**record, "stamp": stamped})
    return True
