"""NIfTI-1 and NIfTI-2 in one file, plain or gzipped.

SimpleITK is given the header alone. It would fill up a file that ends early, turn NaN into 0 HU, and take the voxels
of `a.nii.gz` from an `a.nii` beside it.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lungtexture.image import Grid
from lungtexture.io.files import HEAD_BYTES, unzipped
from lungtexture.io.itk import ImageFile, open_header
from lungtexture.notes import Note

_FIELDS = {
    "dim": ((40, "8h"), (16, "8q")),
    "type": ((70, "2h"), (12, "2h")),
    "pixdim": ((76, "8f"), (104, "8d")),
    "offset": ((108, "f"), (168, "q")),
    "scale": ((112, "2f"), (176, "2d")),
    "units": ((123, "B"), (500, "i")),
    "codes": ((252, "2h"), (344, "2i")),
    "qform": ((256, "6f"), (352, "6d")),
    "sform": ((280, "12f"), (400, "12d")),
}
"""The place and type of each in NIfTI-1, and in NIfTI-2, which SimpleITK does not know."""
_LONGEST_HEADER = 2**24
_SCANNER = 1
_MILLIMETRES = {1: 1000.0, 3: 0.001}


def open_nifti(path: Path) -> ImageFile:
    with unzipped(path) as stream:
        head = stream.read(HEAD_BYTES)
    order, is_second = ">" if head[0] == 0 else "<", head[4:7] == b"n+2"
    own = {key: struct.unpack_from(order + at[is_second][1], head, at[is_second][0]) for key, at in _FIELDS.items()}
    (qform_code, sform_code), sform = own["codes"], np.reshape(own["sform"], (3, 4))
    if sform_code and (sform_code == _SCANNER or qform_code != _SCANNER):
        axes = Grid.from_affine((1, 1, 1), sform[:, [2, 1, 0, 3]])  # refuses shear, where ITK would take the qform
        left, _, right = np.linalg.svd(axes.axes)
        sform[:, :3] = left @ right * axes.spacing  # ITK allows less rounding than headers have
    image = _described(own | {"sform": sform.ravel()})
    start = max(int(own["offset"][0]), 544 if is_second else 352)
    if start > _LONGEST_HEADER:
        raise ValueError("the header has no end")
    slope, intercept = np.nan_to_num(own["scale"]).tolist()
    is_scaled = slope != 0 and (slope, intercept) != (1, 0)

    def slabs() -> Iterator[np.ndarray]:
        with unzipped(path) as stream:
            stream.seek(start)
            for slab in image.slabs_from(stream, order == ">"):
                yield (slab * slope + intercept).astype(np.float32) if is_scaled else slab

    claims = [np.diag([-1, -1, 1]) @ sform[:, [2, 1, 0, 3]] * _MILLIMETRES.get(own["units"][0] % 8, 1.0)]
    claims += [_described(own | {"codes": (qform_code, 0)}).grid.affine[:3]] if qform_code and sform_code else []
    if sform_code and not np.allclose(claims, image.grid.affine[:3], atol=0.01):
        text = "The NIfTI file's sform contradicts its qform or its voxel size. It was placed as Slicer places it."
        image = replace(image, notes=(Note("two-positions", text),))
    return replace(image, dtype=np.dtype("f4") if is_scaled else image.dtype, slabs=slabs)


def _described(fields: dict[str, Any]) -> ImageFile:
    header = bytearray(struct.pack("<i340x4s4x", 348, b"n+1"))
    for key, values in (fields | {"offset": [len(header)], "scale": [1, 0]}).items():
        struct.pack_into("<" + _FIELDS[key][0][1], header, _FIELDS[key][0][0], *values)
    return open_header(bytes(header), "NiftiImageIO")
