"""From the user's masks to the blocks of voxels that are measured."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lungtexture.errors import InputError
from lungtexture.features import result
from lungtexture.image import PADDING_BELOW_HU, Volume
from lungtexture.image.grid import enclosing
from lungtexture.image.hounsfield import require_hounsfield
from lungtexture.image.masks import mask_on
from lungtexture.image.volume import Block
from lungtexture.notes import Note, Severity

_FEW_VOXELS = 27
_OTHER_VALUES = "If it is not meant to be a CT, choose settings without HU in them, such as a count of grey levels."


def hounsfield_doubts(ct: Volume, assumed: bool) -> list[Note]:
    """The doubts that reading the scan has not given. Values that are no HU are refused where HU are `assumed`."""
    try:
        notes = require_hounsfield(ct)
    except InputError as error:
        if assumed:
            raise InputError(f"{error} {_OTHER_VALUES}") from None
        return [Note("not-hu", f"If this is meant to be a CT: {error}")]
    return [note for note in notes if assumed and note.severity > Severity.INFO and note not in ct.info.notes]


def measured_blocks(
    ct: Volume, regions: Mapping[str, Volume], one_slice: bool
) -> tuple[dict[str, Block], dict[str, str], dict[str, list[Note]]]:
    """The regions that have voxels in a CT in LPS order, why the others have none, and each one's warnings so far."""
    masks = {name: mask_on(ct.grid, mask) for name, mask in regions.items()}
    blocks, absent, warnings = {}, {}, {}
    for name, mask in (largest_slice(masks) if one_slice else masks).items():
        drawn = mask.nonzero_block()
        block = drawn and _without_padding(drawn, ct)
        if not drawn or not block:
            absent[name] = result.ALL_PADDING if drawn else result.OTHER_SLICE if masks[name].count() else result.EMPTY
            continue
        blocks[name], count = block, int(np.count_nonzero(block.voxels))
        warnings[name] = [note for note in masks[name].info.notes if note not in regions[name].info.notes]
        if block is not drawn and (lost := np.count_nonzero(drawn.voxels) - count):
            text = f"{lost} of the region's voxels lie outside the field of view, and were left out."
            warnings[name].append(Note("outside-field-of-view", text))
        if count < _FEW_VOXELS:
            text = f"The region holds only {count} of the scan's voxels, too few for reliable features."
            warnings[name].append(Note("few-voxels", text))
    return blocks, absent, warnings


def _without_padding(block: Block, ct: Volume) -> Block | None:
    """Less the scanner's filling and values that are no numbers."""
    hu = ct.array[block.box]
    return block if hu.min() >= PADDING_BELOW_HU else Block.within(block.box, block.voxels & (hu >= PADDING_BELOW_HU))


def largest_slice(regions: Mapping[str, Volume]) -> dict[str, Volume]:
    """Each mask's part in the axial slice where all together cover the most; of equal slices, the most inferior.

    The masks share one grid, which is in LPS order.
    """
    boxes = [box for mask in regions.values() if (box := mask.bounding_box())]
    if not boxes:
        return dict(regions)
    box = enclosing(boxes)
    areas = np.logical_or.reduce([mask.crop(box).array for mask in regions.values()]).sum(axis=(1, 2))
    k = box[0].start + int(areas.argmax())
    plane = (slice(k, k + 1), box[1], box[2])
    return {name: Volume.from_block(mask.crop(plane).array, plane, mask.grid) for name, mask in regions.items()}
