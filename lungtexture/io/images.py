"""Single-file volumes of any content: NRRD, NIfTI and MetaImage."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip, isal_zlib

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.image.checks import require_volume
from lungtexture.io.atomic import PathLike, replacing
from lungtexture.io.files import Kind, kind_of, reading, shown, unzipped
from lungtexture.io.itk import ImageFile, simpleitk
from lungtexture.io.nifti_files import open_nifti
from lungtexture.io.text_headers import open_metaimage, open_nrrd

_OPENERS = {Kind.NRRD: open_nrrd, Kind.NIFTI: open_nifti, Kind.METAIMAGE: open_metaimage}


def open_image(path: Path, role: str = "") -> ImageFile:
    """Read the header alone. A refusal says which file is meant, as `shown` does."""
    if not (opener := _OPENERS.get(kind_of(path))):
        raise InputError(
            f"{shown(path, role)} is not an image in a known format, or is damaged. Give NRRD, NIfTI or MetaImage; "
            "scans and masks may also be DICOM."
        )
    try:
        return opener(path)
    except InputError as error:
        raise InputError(f"{shown(path, role)} can't be used. {error}") from None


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
        header = b"" if ending.endswith(".nrrd") else _first_voxels_header(volume, partial)
        with partial.open("wb") as file:
            if ending.endswith(".nrrd"):
                write_nrrd([volume], file)
            elif ending.endswith(".mha"):
                _write_metaimage(volume, header, file)
            else:
                with _gzipped(file) if ending.endswith(".gz") else file as stream:
                    stream.write(header[:40] + struct.pack("<4h", 3, *volume.shape[::-1]) + header[48:])
                    stream.writelines(_slabs([volume]))


def _first_voxels_header(volume: Volume, scratch: Path) -> bytes:
    """SimpleITK states the geometry. Given all voxels, it packs them five times slower, and overlooks a full disk."""
    voxel = _storable(np.zeros((1, 1, 1), volume.dtype))
    with simpleitk() as itk:
        itk.WriteImage(Volume(voxel, volume.grid.crop(np.s_[0:1, 0:1, 0:1])).to_sitk(), str(scratch))
    with unzipped(scratch) as stream:
        return stream.read()[: -voxel.nbytes]


def _write_metaimage(volume: Volume, header: bytes, file: IO[bytes]) -> None:
    packer = isal_zlib.compressobj(1)
    packed = [*map(packer.compress, _slabs([volume])), packer.flush()]
    stated = b"CompressedData = True\nCompressedDataSize = %d" % sum(map(len, packed))
    header = header.replace(b"DimSize = 1 1 1", b"DimSize = %d %d %d" % volume.shape[::-1])
    file.writelines([header.replace(b"CompressedData = False", stated), *packed])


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
    with _gzipped(file) as stream:
        stream.writelines(_slabs(layers))


def _gzipped(file: IO[bytes]) -> igzip.IGzipFile:
    return igzip.IGzipFile("", "wb", 1, file, mtime=0)  # the same content always gives the same bytes


def _slabs(layers: Sequence[Volume]) -> Iterator[memoryview]:
    """A few slices at a time, so that a small mask on a large scan is never expanded."""
    grid = layers[0].grid
    step = max(1, 2**19 // (grid.shape[1] * grid.shape[2]))
    for k in range(0, grid.shape[0], step):
        box = (slice(k, min(k + step, grid.shape[0])), *grid.box[1:])
        yield _storable(np.stack([layer.crop(box).array for layer in layers], axis=-1)).data.cast("B")


def _storable(array: np.ndarray) -> np.ndarray:
    """Files hold masks as bytes, and no half-precision numbers."""
    array = array.view(np.uint8) if array.dtype == bool else array
    return np.ascontiguousarray(array, "<f4" if array.dtype == np.float16 else array.dtype.newbyteorder("<"))
