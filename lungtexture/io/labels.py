"""Label images: zero is background, and each other whole number is a region."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import Grid, ScanInfo, Volume
from lungtexture.io.segments import Segment
from lungtexture.io.voxels import ImageFile

_MOST_LABELS = 1000


def label_segments(image: ImageFile) -> list[Segment]:
    """A segment for each label, named by its number."""
    if image.layers != 1 or image.dtype.kind not in "iuf":
        raise InputError("The mask has several values per voxel and no segment names. Save it as a .seg.nrrd.")
    (layer,) = image.read_layers()
    if not layer.count():
        return []
    labels = _labels(layer.tight().array)
    if not np.isfinite(labels).all() or labels[0] < 0 or len(labels) > _MOST_LABELS or np.any(labels % 1):
        raise InputError(
            f"The mask holds {len(labels)} different values from {labels[0]:g} to {labels[-1]:g}, so it is no label "
            "image. Check that scan and mask are not swapped, and threshold a probability map first."
        )
    return [Segment(str(n), n, partial(load_label, image, lambda: layer, n)) for n in map(int, labels)]


def _labels(block: np.ndarray) -> np.ndarray:
    highest = block.max()
    if highest and np.count_nonzero(block == highest) == np.count_nonzero(block):  # most masks have one label
        return np.array([highest])
    return np.unique(np.concatenate([np.unique(plane[plane != 0]) for plane in block]))


def load_label(image: ImageFile, layer: Callable[[], Volume], label: int, ct: Volume) -> Volume:
    _require_geometry(image.grid, ct.grid)
    values = layer()
    box = values.bounding_box()
    if box is None:
        return Volume.empty_mask(image.grid)
    stored = values.crop(box)
    mask = Volume(stored.array == label, stored.grid, ScanInfo(notes=image.notes))
    if not mask.count():
        return mask
    tight = mask.tight()
    return tight.with_array(tight.array.copy())  # a view would keep the block of all labels alive


def _require_geometry(mask: Grid, scan: Grid) -> None:
    """A script that saves a bare array gives it 1 mm voxels at the origin, which may well lie inside the scan."""
    is_bare = mask.spacing == (1, 1, 1) and mask.origin == (0, 0, 0)
    if is_bare and sorted(mask.shape) == sorted(scan.shape) and not np.allclose(mask.lps().affine, scan.lps().affine):
        raise InputError(
            "The mask has the scan's size, but has lost its spacing and origin. Save it with the scan's geometry."
        )
