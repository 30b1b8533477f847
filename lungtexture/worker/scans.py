"""Tasks on whole scans, and what other tasks need to work on a crop of one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Box, ScanInfo, Volume
from lungtexture.io.hounsfield import PADDING_HU
from lungtexture.io.placement import place
from lungtexture.progress import Progress


def read(progress: Progress, path: str, series: str | None) -> Volume:
    return io.read_ct(path, series=series)


def check(progress: Progress, sample: Volume, dicom_file: str | None) -> ScanInfo:
    """Refuse a scan that is not in Hounsfield units. Its facts stay unknown where its files can't be read any more."""
    info = ScanInfo()
    if dicom_file:
        with suppress(InputError):
            info = io.read_scan_info(dicom_file)
    return replace(info, notes=tuple(dict.fromkeys((*info.notes, *io.check_hounsfield(sample).info.notes))))


def export(progress: Progress, source: tuple[str, str], masks: list[tuple[str, Volume]], path: str, kind: str) -> None:
    """Write a DICOM object that refers to the series."""
    writers = {"seg": io.write_dicom_seg, "rtstruct": io.write_rtstruct}
    if kind not in writers:
        raise InputError(f"There is no DICOM export '{kind}'. Choose 'seg' or 'rtstruct'.")
    if len(dict(masks)) < len(masks):
        raise InputError("Several of the segments have the same name. Give each its own.")
    writers[kind](dict(masks), io.read_ct(source[0], series=source[1]), path)


def scanned(crop: Volume) -> Volume:
    """The crop as `read_ct` would give it: values that are no numbers become padding."""
    if crop.dtype.kind != "f":
        return crop
    return crop.with_array(np.nan_to_num(crop.array, nan=PADDING_HU, posinf=PADDING_HU, neginf=PADDING_HU))


def on_scan(mask: Volume, crop: Volume, name: str) -> Volume:
    """A segment on the crop's voxels, held to the same rules as a mask from a file."""
    return place(mask, crop.parent or crop.grid, name).on_grid(crop.grid)


def corners(box: Box) -> tuple[list[int], list[int]]:
    """A box as plain data."""
    return [side.start for side in box], [side.stop for side in box]
