"""A CT series, from a folder, a zip or one of its files, as a volume."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import ScanInfo, Volume
from lungtexture.io.dicom.geometry import lay_out, regrid
from lungtexture.io.dicom.headers import Header, SeriesFile, files_by_folder, members, read_headers, reading_dicom
from lungtexture.io.dicom.kinds import kind_notes
from lungtexture.io.dicom.pixels import stored_frames, to_hounsfield
from lungtexture.io.dicom.stacks import Stack, choose_stack, find_stacks, grouped
from lungtexture.io.files import Kind, kind_of, listed, shown
from lungtexture.notes import Note, Severity


def source_stack(ct: Volume, purpose: str) -> Stack:
    """The headers of the series that `ct` was read from. `purpose` begins the refusal if there is none."""
    if not ct.info.source or not ct.info.series_uid:
        raise InputError(f"{purpose} needs the scan's DICOM series. Give that as the CT, not a converted file.")
    path = Path(ct.info.source)
    with reading_dicom(path), _open_headers(path) as (headers, _):
        for stack in find_stacks(headers)[0]:
            if (stack.info.series_uid, stack.info.series_number) == (ct.info.series_uid, ct.info.series_number):
                return stack
    raise InputError(f"{purpose} needs the scan's DICOM files, which have changed since they were read. Read it again.")


@contextmanager
def open_series(path: Path, series: str | int | None) -> Iterator[tuple[ScanInfo, Callable[[], Volume]]]:
    """The scan's facts, and a function that reads its voxels."""
    with reading_dicom(path, "The scan"), _open_headers(path) as (headers, damaged):
        stacks, strays = find_stacks(headers)
        if not stacks:
            raise InputError(_why_no_stack(path, headers, strays, damaged))
        own = [stack for stack in stacks if any(f.header.member.path == path for at in stack.slices for f in at)]
        stack = choose_stack(own if own and series is None else stacks, series, listed(_counted(strays)))
        _require_rescale(stack)
        layout = lay_out(stack)
        info = replace(stack.info, notes=(*_notes(stack, strays, damaged), *layout.notes))
        yield info, lambda: Volume(regrid(_read_slices(stack), layout), layout.grid)


@contextmanager
def _open_headers(path: Path) -> Iterator[tuple[list[Header], list[SeriesFile]]]:
    """One DICOM file stands for the files of its series that lie beside it, and a DICOMDIR for its folder."""
    path = path.parent if path.name.upper() == "DICOMDIR" else path
    if kind_of(path) is not Kind.DICOM:
        with members(path) as files:
            yield read_headers(files)
        return
    given, _ = read_headers([SeriesFile.on_disk(path)])
    if not given:
        raise ValueError("the file has no series")
    headers, damaged = read_headers(map(SeriesFile.on_disk, next(files_by_folder(path.parent))))
    yield [header for header in headers if header.series_uid == given[0].series_uid], damaged


def _why_no_stack(path: Path, headers: list[Header], strays: Counter[str], damaged: list[SeriesFile]) -> str:
    others = Counter(str(header.modality) for header in headers if not header["Rows"] or header.modality == "SEG")
    found = _counted(strays)
    found += [f"{count} {modality} file(s)" for modality, count in others.items()]
    found += [f"{len(damaged)} damaged or oversized file(s)"] if damaged else []
    instead = f"only {listed(found)}" if found else "nor any DICOM"
    return (
        f"{shown(path)} holds no CT series of three or more slices, {instead}. "
        "Give the folder of the CT series, or an NRRD, NIfTI or MetaImage file itself."
    )


def _counted(strays: Counter[str]) -> list[str]:
    return [f"{count} image(s) {kind}" for kind, count in strays.items()]


def _require_rescale(stack: Stack) -> None:
    """A slice that has lost what the others have would be hundreds of HU off."""
    frames = [frame for at in stack.slices for frame in at]
    for keyword, neutral in (("RescaleSlope", 1), ("RescaleIntercept", 0)):
        given = {frame[keyword] for frame in frames}
        if (None in given and given - {None, neutral}) or (neutral and 0 in given):
            raise InputError(f"Some slices have lost their {keyword}, so their values are unknown. Export them again.")


def _notes(stack: Stack, strays: Counter[str], damaged: list[SeriesFile]) -> Iterator[Note]:
    if strays:
        kinds = listed([f"{count} {kind}" for kind, count in strays.items()])
        yield Note("strays", f"Images that are not part of the scan were left out: {kinds}.", Severity.INFO)
    if damaged:
        names = listed([shown(member.path) for member in damaged[:3]])
        yield Note("damaged-files", f"{len(damaged)} damaged file(s) were left out: {names}.")
    if copies := sum(len(frames) - 1 for frames in stack.slices):
        yield Note("duplicate-slices", f"{copies} duplicate slice(s) were left out.", Severity.INFO)
    if stack.info.patient_id != stack.first.text("PatientID"):
        yield Note("id-replaced", "The patient ID holds the name or birth date, so results show a stand-in for it.")
    yield from kind_notes(stack.first.text)
    if stack.first["LossyImageCompression"] == "01":
        yield Note("lossy", "The scan has been through lossy compression, which changes its texture.")


def _read_slices(stack: Stack) -> np.ndarray:
    """Each file is read once. Frames that share a position must be copies of each other."""
    places = {frame: k for k, frames in enumerate(stack.slices) for frame in frames}
    array = np.empty((len(stack.slices), stack.first["Rows"], stack.first["Columns"]), np.int16)
    filled = set()
    for frames in grouped(places, lambda frame: frame.header):
        header, wanted = frames[0].header, {frame.index: frame for frame in frames}
        with reading_dicom(header.member.path, "The scan's file"):
            for index, stored in zip(range(header["NumberOfFrames"] or 1), stored_frames(header), strict=True):
                if index not in wanted:
                    continue
                k, values = places[wanted[index]], to_hounsfield(stored, wanted[index])
                if k in filled and not np.array_equal(array[k], values):
                    raise InputError(
                        "The series holds different images at the same position, as several phases do, and nothing "
                        "tells them apart. Export the wanted phase alone."
                    )
                array = array.astype(np.result_type(array, values), copy=False)
                array[k] = values
                filled.add(k)
    return array
