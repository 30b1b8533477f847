"""Tasks on whole scans, and what other tasks need to work on a crop of one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Grid, ScanInfo, Volume
from lungtexture.notes import Note

FilePath = str | PathLike[str]

_MOST_DIFFERING = 0.001


@dataclass(frozen=True)
class CheckedScan:
    info: ScanInfo
    padding: Volume | None = None
    """The voxels that the files declare not to be scanned, where Slicer shows them as air."""


def read(path: FilePath, series: str | None = None) -> Volume:
    from lungtexture import io

    return io.read_ct(path, series=series)


def check(sample: Volume, grid: Grid, dicom_file: str | None) -> CheckedScan:
    """Refuse what `read_ct` would. `sample` has every few voxels of the scan on `grid`, and what is known of it."""
    from lungtexture.image.hounsfield import check_hounsfield

    notes = check_hounsfield(sample).info.notes
    if not dicom_file:
        return CheckedScan(replace(sample.info, notes=notes))
    ours = read(dicom_file)
    values = ours.on_grid(sample.grid).array
    is_padding, differs = values < PADDING_BELOW_HU, np.abs(values - sample.array) > 1
    if (differs & ~is_padding).mean() > _MOST_DIFFERING:
        text = (
            "The volume's values are not those of its DICOM files: it was changed, or Slicer read it otherwise. "
            "It is measured as it is shown. The console's load_ct reads the files as the command line does."
        )
        return CheckedScan(replace(ours.info, notes=(*notes, Note("not-as-in-files", text))))
    padding = ours.with_array(ours.array < PADDING_BELOW_HU).on_grid(grid) if (differs & is_padding).any() else None
    return CheckedScan(ours.info, padding)


def export(source: tuple[str, str | None], masks: list[tuple[str, Volume]], path: FilePath, kind: str) -> None:
    """Write a DICOM object that refers to the series."""
    from lungtexture import io

    writers = {"seg": io.write_dicom_seg, "rtstruct": io.write_rtstruct}
    if kind not in writers:
        raise InputError(f"There is no DICOM export '{kind}'. Choose 'seg' or 'rtstruct'.")
    if len(dict(masks)) < len(masks):
        raise InputError("Several of the segments have the same name. Give each its own.")
    writers[kind](dict(masks), read(*source), path)


def placed(mask: Volume, grid: Grid, name: str) -> Volume:
    """A segment on the scan's voxels, held to the same rules as a mask from a file."""
    from lungtexture.io.placement import place

    return place(mask, grid, name)


def on_scan(mask: Volume, crop: Volume, name: str) -> Volume:
    return placed(mask, crop.parent or crop.grid, name).on_grid(crop.grid)
