"""Tasks on whole scans, and what other tasks need to work on a crop of one."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import Grid, ScanInfo, Volume

FilePath = str | PathLike[str]


def read(path: FilePath, series: str | None = None) -> Volume:
    from lungtexture import io

    return io.read_ct(path, series=series)


def check(sample: Volume, dicom_file: str | None) -> ScanInfo:
    """Refuse a scan that is not in Hounsfield units. `sample.info` stands in where the scan's files are not at hand."""
    from lungtexture import io

    info = sample.info
    if dicom_file:
        info = io.read_scan_info(dicom_file)
    return replace(info, notes=tuple(dict.fromkeys((*info.notes, *io.check_hounsfield(sample).info.notes))))


def export(source: tuple[str, str | None], masks: list[tuple[str, Volume]], path: FilePath, kind: str) -> None:
    """Write a DICOM object that refers to the series."""
    from lungtexture import io

    writers = {"seg": io.write_dicom_seg, "rtstruct": io.write_rtstruct}
    if kind not in writers:
        raise InputError(f"There is no DICOM export '{kind}'. Choose 'seg' or 'rtstruct'.")
    if len(dict(masks)) < len(masks):
        raise InputError("Several of the segments have the same name. Give each its own.")
    writers[kind](dict(masks), read(*source), path)


def scanned(crop: Volume) -> Volume:
    """The crop as `read_ct` would give it: values that are no numbers become padding."""
    from lungtexture.image.hounsfield import PADDING_HU

    if crop.dtype.kind != "f":
        return crop
    return crop.with_array(np.nan_to_num(crop.array, nan=PADDING_HU, posinf=PADDING_HU, neginf=PADDING_HU))


def placed(mask: Volume, grid: Grid, name: str) -> Volume:
    """A segment on the scan's voxels, held to the same rules as a mask from a file."""
    from lungtexture.io.placement import place

    return place(mask, grid, name)


def on_scan(mask: Volume, crop: Volume, name: str) -> Volume:
    return placed(mask, crop.parent or crop.grid, name).on_grid(crop.grid)
