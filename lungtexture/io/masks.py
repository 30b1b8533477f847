"""Masks from any format, placed on a scan's grid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.atomic import PathLike
from lungtexture.io.files import DICOM_KINDS, kind_of, listed, reading
from lungtexture.io.images import open_image
from lungtexture.io.labels import named_segments, numbered_segments
from lungtexture.io.placement import place
from lungtexture.io.segments import Segment, SegmentName, by_name, choose, lung_names
from lungtexture.io.voxels import assemble
from lungtexture.notes import Note

_AERATED_BELOW_HU, _LEAST_AERATED = -300, 0.15


def read_mask(path: PathLike, ct: Volume, name: SegmentName | None = None, *, allow_outside: bool = False) -> Volume:
    """One region of a label image, .seg.nrrd, RTSTRUCT or DICOM SEG, as a boolean volume on the CT's grid.

    `name` is a segment's name in any letter case, a label number, or a list of aliases; a file with one region needs
    none. A region that reaches outside the scan is refused. `allow_outside` cuts it instead, with a note in
    `info.notes`, which suits a whole lung's mask on a cropped scan.
    """
    with _open_segments(path) as segments:
        chosen = choose(segments, name)
        return place(_load(segments[chosen], chosen, ct), ct.grid, chosen, allow_outside=allow_outside)


def read_masks(path: PathLike, ct: Volume, *, allow_outside: bool = False) -> dict[str, Volume]:
    """Every region of a file. Those that `read_mask` would refuse are left out, and listed in the others' notes."""
    masks, refusals = {}, {}
    with _open_segments(path) as segments:
        for name, segment in segments.items():
            try:
                masks[name] = place(_load(segment, name, ct), ct.grid, name, allow_outside=allow_outside)
            except InputError as error:
                refusals[name] = error
    if not masks:
        raise next(iter(refusals.values()), InputError("The mask is empty. Check that the right file was saved."))
    notes = [Note("region-left-out", f"'{name}' was left out. {error}") for name, error in refusals.items()]
    return {name: reduce(Volume.with_note, notes, mask) for name, mask in masks.items()}


def read_lung(path: PathLike, ct: Volume, names: Sequence[str | int] = ()) -> Volume:
    """A user's lung mask: the union of the named regions, cut to the scan.

    Without `names`, it is all labels of a label image, a file's only region, or the regions named as lungs or lobes.
    Each of several labels must then hold air, since their union would hide another organ among them.
    """
    with _open_segments(path, "The lung mask") as segments:
        wanted = [names] if isinstance(names, str) else names
        chosen = [choose(segments, name) for name in wanted] or lung_names(segments)
        placed = {name: _load(segments[name], name, ct).on_grid(ct.grid) for name in chosen}
    blocks = {name: (found[1], found[0]) for name, part in placed.items() if (found := part.nonzero_block())}
    if not blocks:
        raise InputError("The lung mask is empty or lies outside the scan. Check that it was made on this scan.")
    if len(blocks) > 1 and not wanted and all(map(str.isdigit, blocks)):
        airless = [
            name for name, (block, box) in blocks.items() if _aerated_share(ct.crop(box), block) < _LEAST_AERATED
        ]
        if airless:
            aerated = listed([name for name in blocks if name not in airless]) or "none"
            raise InputError(
                f"The lung mask has labels with hardly any air, as other organs have: {listed(airless)}. "
                f"Give `lung_name=` for each label that is lung; those with air are: {aerated}."
            )
    notes = dict.fromkeys(note for part in placed.values() for note in part.info.notes)
    return reduce(Volume.with_note, notes, assemble(list(blocks.values()), ct.grid))


def _aerated_share(ct: Volume, inside: np.ndarray) -> float:
    return np.count_nonzero((ct.array < _AERATED_BELOW_HU) & inside) / np.count_nonzero(inside)


def mask_names(path: PathLike) -> list[str]:
    """The names of a file's usable regions, from its header. A label image has none, so its numbers are read."""
    with _open_segments(path) as segments:
        return [name for name, segment in segments.items() if not segment.unusable]


def find_mask_name(path: PathLike, name: SegmentName | None = None) -> str:
    """The name of the region that `read_mask` would choose, or the same refusal, without needing the scan."""
    with _open_segments(path) as segments:
        return choose(segments, name)


@contextmanager
def _open_segments(path: PathLike, role: str = "The mask") -> Iterator[dict[str, Segment]]:
    path = Path(path)
    with reading(path, TypeError, role=role):
        if kind_of(path) in DICOM_KINDS:
            from lungtexture.io.dicom.objects import open_object, segments_of

            with open_object(path, ("RTSTRUCT", "SEG"), "structure set or DICOM segmentation") as header:
                yield by_name(segments_of(header))
        else:
            image = open_image(path, role)
            yield by_name(named_segments(image) or numbered_segments(image))


def _load(segment: Segment, name: str, ct: Volume) -> Volume:
    if segment.unusable:
        raise InputError(f"The region '{name}' {segment.unusable}. Choose another, or draw it again.")
    return segment.load(ct)
