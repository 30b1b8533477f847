"""CT scans from any format."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lungtexture.image import ScanInfo, Volume
from lungtexture.image.hounsfield import check_hounsfield
from lungtexture.io.atomic import PathLike
from lungtexture.io.files import DICOM_KINDS, kind_of, reading
from lungtexture.io.images import open_image
from lungtexture.notes import Note, Severity

_NO_GEOMETRY = Note(
    "no-geometry",
    "The scan has 1 mm voxels at the origin, as an array that was saved without its geometry has. If so, every size "
    "is wrong: save it with its true spacing.",
    Severity.SERIOUS,
)


def read_ct(path: PathLike, *, series: str | int | None = None) -> Volume:
    """Read a CT in Hounsfield units, in the file's own axis order. Doubts are listed in `info.notes`.

    `path` is an NRRD, NIfTI or MetaImage file, or a DICOM series: its folder, a zip, or any one of its files. Where
    there are several series, `series` chooses one by number, description or UID.
    """
    with _open_scan(Path(path), series) as (info, read):
        ct = read()
        return check_hounsfield(Volume(ct.array, ct.grid, replace(info, source=str(Path(path).absolute()))))


def read_scan_info(path: PathLike, *, series: str | int | None = None) -> ScanInfo:
    """What `read_ct` would say of the scan, from its headers alone."""
    with _open_scan(Path(path), series) as (info, _):
        return replace(info, source=str(Path(path).absolute()))


@contextmanager
def _open_scan(path: Path, series: str | int | None) -> Iterator[tuple[ScanInfo, Callable[[], Volume]]]:
    with reading(path, role="The scan"):
        if kind_of(path) in DICOM_KINDS:
            from lungtexture.io.dicom.series import open_series

            with open_series(path, series) as opened:
                yield opened
        else:
            image = open_image(path, "The scan")
            is_bare = image.grid.spacing == (1, 1, 1) and not any(image.grid.origin)
            yield ScanInfo(notes=image.notes + (_NO_GEOMETRY,) * is_bare), image.read
