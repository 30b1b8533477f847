"""CT scans from any format."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from lungtexture.image import ScanInfo, Volume
from lungtexture.image.hounsfield import check_hounsfield
from lungtexture.io.atomic import PathLike
from lungtexture.io.files import DICOM_KINDS, kind_of, reading
from lungtexture.io.images import open_image
from lungtexture.io.itk import ImageFile
from lungtexture.notes import Note, Severity


def read_ct(path: PathLike, *, series: str | int | None = None) -> Volume:
    """Read a CT in Hounsfield units, in the file's own axis order. Doubts are listed in `info.notes`.

    `path` is an NRRD, NIfTI or MetaImage file, or a DICOM series: its folder, a zip, or any one of its files. Where
    there are several series, `series` chooses one by number, description or UID.
    """
    path = Path(path)
    with reading(path, role="The scan"):
        if kind_of(path) in DICOM_KINDS:
            from lungtexture.io.dicom.series import read_series

            ct = read_series(path, series)
        else:
            ct = _open_scan(path).read()
        return check_hounsfield(Volume(ct.array, ct.grid, replace(ct.info, source=str(path.absolute()))))


def read_scan_info(path: PathLike, *, series: str | int | None = None) -> ScanInfo:
    """What `read_ct` would say of the scan, from its headers alone."""
    path = Path(path)
    with reading(path, role="The scan"):
        if kind_of(path) in DICOM_KINDS:
            from lungtexture.io.dicom.series import read_series_info

            return replace(read_series_info(path, series), source=str(path.absolute()))
        return ScanInfo(notes=_open_scan(path).notes, source=str(path.absolute()))


def _open_scan(path: Path) -> ImageFile:
    image = open_image(path)
    if any(image.grid.origin) or image.grid.spacing != (1, 1, 1):
        return image
    text = (
        "The scan has 1 mm voxels at the origin, as an array that was saved without its geometry has. If so, every "
        "size is wrong: save it with its true spacing."
    )
    return replace(image, notes=(*image.notes, Note("no-geometry", text, Severity.SERIOUS)))
