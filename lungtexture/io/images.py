"""Single-file volumes of any content: NRRD, NIfTI and MetaImage."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.image.checks import require_volume
from lungtexture.io.atomic import PathLike, replacing
from lungtexture.io.files import DAMAGE, Kind, kind_of, reading, shown
from lungtexture.io.itk import ImageFile, simpleitk
from lungtexture.io.nifti_files import open_nifti
from lungtexture.io.text_headers import open_metaimage, open_nrrd

_OPENERS = {Kind.NRRD: open_nrrd, Kind.NIFTI: open_nifti, Kind.METAIMAGE: open_metaimage}


def open_image(path: Path) -> ImageFile:
    """Read the header alone."""
    if opener := _OPENERS.get(kind_of(path)):
        return opener(path)
    raise InputError(
        f"{shown(path)} is not an image in a known format, or is damaged. Give NRRD, NIfTI or MetaImage; "
        "scans and masks may also be DICOM."
    )


def read_image(path: PathLike) -> Volume:
    """Read a 3D image of any values, such as a filtered scan, in the file's own axis order."""
    path = Path(path)
    with reading(path):
        return open_image(path).read()


def write(volume: Volume, path: PathLike) -> None:
    """Write a volume on its whole grid, as .nrrd, .nii, .nii.gz or .mha; or a mask as one segment of a .seg.nrrd."""
    from lungtexture.io.slicer_segments import write_segmentation

    require_volume(volume, "The image")
    name = Path(path).name
    ending = name.lower()
    if ending.endswith(".seg.nrrd"):
        write_segmentation({name[: -len(".seg.nrrd")] or "lesion": volume}, path)
        return
    if not ending.endswith((".nrrd", ".nii", ".nii.gz", ".mha")):
        raise InputError(f"{shown(Path(path))} has no known ending. Use .nrrd, .seg.nrrd, .nii, .nii.gz or .mha.")
    with replacing(path) as partial:
        if ending.endswith(".nrrd"):
            with partial.open("wb") as file:
                write_nrrd([volume], file)
            return
        whole = volume.crop(volume.grid.box)  # which may be expanded, while the caller's keeps its small block
        with simpleitk() as itk:
            itk.WriteImage(whole.with_array(_storable(whole.array)).to_sitk(), str(partial), True, 1)
        try:
            deque(open_image(partial).slabs(), 0)  # the library does not notice a full disk
        except DAMAGE as error:
            raise OSError("not all of it was stored") from error


def write_nrrd(layers: Sequence[Volume], file: IO[bytes], fields: Mapping[str, str] | None = None) -> None:
    """Slice by slice, to any stream: SimpleITK needs a path and the whole array."""
    grid, is_list = layers[0].grid, len(layers) > 1
    kind = _storable(np.zeros(0, layers[0].dtype)).dtype.name
    *steps, origin = (f"({','.join(map(repr, column))})" for column in grid.affine[:3, [2, 1, 0, 3]].T.tolist())
    lines = [
        "NRRD0004",
        f"type: {dict(float32='float', float64='double').get(kind, kind)}",  # noqa: C408
        f"dimension: {3 + is_list}",
        "space: left-posterior-superior",
        f"sizes: {f'{len(layers)} ' * is_list}{' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {'none ' * is_list}{' '.join(steps)}",
        f"kinds: {'list ' * is_list}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
        *(f"{key}:=" + "\\n".join(text.replace("\\", "\\\\").splitlines()) for key, text in (fields or {}).items()),
    ]
    file.write("\n".join([*lines, "", ""]).encode())
    step = max(1, 2**19 // (grid.shape[1] * grid.shape[2]))
    with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:  # the same content always gives the same bytes
        for k in range(0, grid.shape[0], step):
            box = (slice(k, min(k + step, grid.shape[0])), *grid.box[1:])
            packed.write(_storable(np.stack([layer.crop(box).array for layer in layers], axis=-1)).data.cast("B"))


def _storable(array: np.ndarray) -> np.ndarray:
    """Files hold masks as bytes, and no half-precision numbers."""
    array = array.view(np.uint8) if array.dtype == bool else array
    return np.ascontiguousarray(array, "<f4" if array.dtype == np.float16 else array.dtype.newbyteorder("<"))
