"""Masks from any format, placed on a scan's grid."""

from __future__ import annotations

from functools import reduce
from pathlib import Path

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.atomic import PathLike
from lungtexture.io.files import DICOM_KINDS, kind_of, reading
from lungtexture.io.images import open_image
from lungtexture.io.labels import label_segments
from lungtexture.io.placement import place
from lungtexture.io.segments import Segment, SegmentName, by_name, choose
from lungtexture.io.slicer_segments import slicer_segments


def read_mask(path: PathLike, ct: Volume, name: SegmentName | None = None, *, allow_outside: bool = False) -> Volume:
    """One region of a label image, .seg.nrrd, RTSTRUCT or DICOM SEG, as a boolean volume on the CT's grid.

    `name` is a segment's name in any letter case, a label number, or a list of aliases; a file with one region needs
    none. A region that reaches outside the scan is refused. `allow_outside` cuts it instead, with a note in
    `info.notes`, which suits a whole lung's mask on a cropped scan.
    """
    path = Path(path)
    with reading(path):
        segments = _segments(path)
        chosen = choose(segments, name)
        return _load(segments[chosen], chosen, ct, allow_outside)


def read_masks(path: PathLike, ct: Volume, *, allow_outside: bool = False) -> dict[str, Volume]:
    """Every region of a file. Those that `read_mask` would refuse are left out, and listed in the others' notes."""
    path = Path(path)
    masks, refusals = {}, {}
    with reading(path):
        for name, segment in _segments(path).items():
            try:
                masks[name] = _load(segment, name, ct, allow_outside)
            except InputError as error:
                refusals[name] = error
    if not masks:
        raise next(iter(refusals.values()), InputError("The mask is empty. Check that the right file was saved."))
    notes = [f"'{name}' was left out. {error}" for name, error in refusals.items()]
    return {name: reduce(Volume.with_note, notes, mask) for name, mask in masks.items()}


def mask_names(path: PathLike) -> list[str]:
    """The names of a file's usable regions, from its header. A label image has none, so its numbers are read."""
    path = Path(path)
    with reading(path):
        return [name for name, segment in _segments(path).items() if not segment.unusable]


def find_mask_name(path: PathLike, name: SegmentName | None = None) -> str:
    """The name of the region that `read_mask` would choose, or the same refusal, without needing the scan."""
    path = Path(path)
    with reading(path):
        return choose(_segments(path), name)


def _segments(path: Path) -> dict[str, Segment]:
    if kind_of(path) in DICOM_KINDS:
        from lungtexture.io.dicom.objects import dicom_segments

        return by_name(dicom_segments(path))
    image = open_image(path)
    return by_name(slicer_segments(image) or label_segments(image))


def _load(segment: Segment, name: str, ct: Volume, allow_outside: bool) -> Volume:
    if segment.unusable:
        raise InputError(f"The region '{name}' {segment.unusable}. Choose another, or draw it again.")
    return place(segment.load(ct), ct.grid, name, allow_outside=allow_outside)
