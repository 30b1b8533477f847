"""Which rows a run has to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lungtexture.analysis import Settings
from lungtexture.cohort.cases.row import Case, LesionSource
from lungtexture.cohort.cases.table import Cases
from lungtexture.cohort.steps.job import Extra, Job
from lungtexture.cohort.store.fingerprints import Source, digest, stamp
from lungtexture.cohort.store.folder import RunFolder
from lungtexture.errors import InputError
from lungtexture.notes import Note
from lungtexture.progress import Progress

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

    def job(case: Case) -> Job:
        old = folder.record(case.key) if case.correction and not case.outline.drawn_on else {}
        corrected_with = old.get("digest") if old.get("correction") == case.correction else None
        return Job(case, neighbours(case), settings, method, extra, dicom, corrected_with)

    method = settings.id + (extra.identity if extra else "")
    return list(map(job, everyone[: len(cases)]))


def _corrected(case: Case, folder: RunFolder) -> Case:
    """The row with its corrected mask for an outline, if it has one. That was drawn on the scan last measured."""
    if not (path := folder.segmentations.correction(case.key)):
        return case
    drawn_on = tuple(folder.record(case.key).get("scan", ())) or None
    return replace(
        case, outline=replace(case.outline, mask=path, corrected=case.lesion, problem=None, drawn_on=drawn_on)
    )


def unused_corrections(cases: Cases, folder: RunFolder) -> Iterator[Note]:
    """Those of rows that are gone, as after a case or a lesion was renamed."""
    for key in sorted(folder.segmentations.numbers.keys() - {case.key for case in (*cases, *cases.left_out)}):
        if path := folder.segmentations.correction(key):
            text = f"The corrected mask '{path.name}' is not used: no row has its case, lesion and reader."
            yield Note("correction-unused", text)


def pending(work: Sequence[Job], folder: RunFolder, progress: Progress) -> tuple[list[Job], list[Note]]:
    """The jobs whose result the folder lacks, and a note on finished rows whose files are out of reach."""
    todo, unseen = [], []
    for job in work:
        progress(0.0, "Looking for earlier results")
        if (absent := _absent_files(job, folder)) is None:
            todo.append(job)
        elif absent:
            unseen.append(job.case.label)
    cure = "Connect the drive that holds them and run again, or remove the rows from the table."
    if not any(job.case.ct and Source(job.case.ct).is_there() for job in todo):
        records = ((job.case, folder.record(job.case.key)) for job in todo)
        if lost := [
            case.label for case, old in records if "rows" in old and old.get("cells", case.cells) == case.cells
        ]:
            raise InputError(f"{len(lost)} finished rows must be redone, but their scans were not found. {cure}")
    text = f"The files of {len(unseen)} finished rows were not found, so their results are kept unchecked"
    return todo, [Note("files-out-of-reach", f"{text}: {', '.join(unseen):.200}. {cure}")] if unseen else []


def _absent_files(job: Job, folder: RunFolder) -> list[Source] | None:
    """`None` unless the folder holds this job's result; then those of its files that can't be checked."""
    case, sources, record = job.case, job.sources, folder.record(job.case.key, "")
    if record.get("recipe") != job.recipe or (job.dicom and not record["dicom"]):
        return None
    try:
        if not (folder.segmentations.folder / record["segmentation"]).stat().st_size:
            return None
        stamped = stamp(sources)
        digests = record["digests"] if stamped == record["stamp"] else list(map(digest, sources))
    except (OSError, InputError):
        return None
    if len(digests) != len(record["digests"]):
        return None
    changed = {source: new for source, new, old in zip(sources, digests, record["digests"], strict=True) if new != old}
    # A mask that is gone from a folder that is there, beside a scan that is there, was removed.
    is_removed = digests[0] and any(Source(source.path.parent).is_there() for source in changed)
    if changed and (any(changed.values()) or is_removed or record["cells"] != case.cells):
        return None
    news = {"cells": case.cells, "correction": case.correction} | ({} if changed else {"stamp": stamped})
    if record.pop("failure", None) or not news.items() <= record.items():
        folder.write_record(case.key, record | news)
    return list(changed)
