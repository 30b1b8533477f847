"""Finding the structure set, segmentation or report that a path stands for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.dicom.headers import Header, members, read_headers, reading_dicom
from lungtexture.io.dicom.reports import report_lines
from lungtexture.io.dicom.rtstruct import structure_segments
from lungtexture.io.dicom.seg import seg_segments
from lungtexture.io.files import listed, shown
from lungtexture.io.markups import NamedLine
from lungtexture.io.segments import Segment


@contextmanager
def open_segments(path: Path) -> Iterator[list[Segment]]:
    with _only_object(path, ("RTSTRUCT", "SEG"), "structure set or DICOM segmentation") as header:
        yield segments_of(header)


def segments_of(header: Header) -> list[Segment]:
    return seg_segments(header) if header["Modality"] == "SEG" else structure_segments(header.dataset)


def dicom_lines(path: Path, ct: Volume | None) -> list[NamedLine]:
    with _only_object(path, ("SR",), "measurement report") as header:
        return report_lines(header.dataset, ct)


@contextmanager
def _only_object(path: Path, modalities: tuple[str, ...], wanted: str) -> Iterator[Header]:
    """`path` is the file, or a folder or zip with just one such file."""
    with reading_dicom(path), members(path) as files:
        headers, damaged = read_headers(files)
        matches = [header for header in headers if header["Modality"] in modalities]
        if len(matches) > 1:
            names = listed([f"'{header.member.path.name}'" for header in matches])
            raise InputError(f"{shown(path)} holds more than one {wanted}. Give one of these files: {names}.")
        if not matches and damaged:
            raise ValueError("no readable object")
        if not matches:
            found = listed(sorted({str(header["Modality"]) for header in headers})) or "no DICOM"
            raise InputError(f"{shown(path)} holds no {wanted}; it holds {found}. Check the path.")
        yield matches[0]
