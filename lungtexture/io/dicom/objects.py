"""Finding the structure set, segmentation or report that a path stands for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lungtexture.errors import InputError
from lungtexture.io.dicom.headers import Header, members, read_headers, reading_dicom
from lungtexture.io.dicom.rtstruct import structure_segments
from lungtexture.io.dicom.seg import seg_segments
from lungtexture.io.files import listed, shown
from lungtexture.io.segments import Segment


def segments_of(header: Header) -> list[Segment]:
    segments = seg_segments(header) if header.modality == "SEG" else structure_segments(header)
    return [replace(one, name=header.unnamed(one.name) or str(one.number), written=one.name) for one in segments]


@contextmanager
def open_object(path: Path, modalities: tuple[str, ...], wanted: str) -> Iterator[Header]:
    """`path` is the file, or a folder or zip with just one such file."""
    with reading_dicom(path, f"The {wanted}"), members(path) as files:
        headers, damaged = read_headers(files)
        matches = [header for header in headers if header.modality in modalities]
        if len(matches) > 1:
            names = listed([shown(header.member.path) for header in matches])
            raise InputError(
                f"{shown(path)} holds more than one {wanted}. Give the wanted file itself, one of: {names}."
            )
        if not matches and damaged:
            raise ValueError("no readable object")
        if not matches:
            found = listed(sorted({str(header.modality) for header in headers})) or "no DICOM"
            raise InputError(f"{shown(path)} holds no {wanted}; it holds {found}. Check the path.")
        yield matches[0]
