"""MetaImage: .mha, or .mhd with one data file. SimpleITK would make up voxels for a damaged compressed one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.io.files import header_lines, require_sane_size, shown
from lungtexture.io.voxels import ImageFile, read_slabs, slabs_of, stored_dtype

_TYPES = {
    "MET_CHAR": "i1", "MET_UCHAR": "u1", "MET_SHORT": "i2", "MET_USHORT": "u2", "MET_LONG": "i4", "MET_ULONG": "u4",
    "MET_INT": "i4", "MET_UINT": "u4", "MET_LONG_LONG": "i8", "MET_ULONG_LONG": "u8", "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}  # fmt: skip
_SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}


def open_metaimage(path: Path) -> ImageFile:
    header = {"Offset": "0 0 0", "TransformMatrix": "1 0 0 0 1 0 0 0 1"}
    with path.open("rb") as file:
        for line in header_lines(file):
            key, _, value = (part.strip() for part in line.partition("="))
            header[_SYNONYMS.get(key, key)] = value
            if key == "ElementDataFile":
                break
        start = file.tell()
    if header["NDims"] != "3" or header.get("ElementNumberOfChannels", "1") != "1":
        raise InputError(f"{shown(path)} is not one 3D volume with one value per voxel. Give such a volume.")
    data_file = header["ElementDataFile"]
    if data_file.startswith("LIST") or "%" in data_file or not _is_true(header.get("BinaryData", "True")):
        raise InputError(f"{shown(path)} keeps its voxels as text or in many files. Save it as .mha or .nrrd.")
    shape = tuple(map(int, header["DimSize"].split()))[::-1]
    require_sane_size(shape)
    is_big_endian = _is_true(header.get("BinaryDataByteOrderMSB", ""))
    dtype = np.dtype(_TYPES[header["ElementType"]]).newbyteorder(">" if is_big_endian else "<")
    if data_file.upper() != "LOCAL":
        path, start = path.parent / data_file, max(0, int(header.get("HeaderSize", 0)))
    slabs = partial(_slabs, path, start, _is_true(header.get("CompressedData", "")), (*shape, 1), dtype)
    return ImageFile(_grid(header, shape), dtype, slabs)


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "1")


def _grid(header: dict[str, str], shape: tuple[int, ...]) -> Grid:
    written = header.get("ElementSpacing") or header.get("ElementSize")
    if not written:
        raise InputError("The image does not say where its voxels lie. Save it with its spacing and origin.")
    spacing, origin, axes = (
        np.array(text.split(), float) for text in (written, header["Offset"], header["TransformMatrix"])
    )
    return Grid.from_affine(shape, np.column_stack([*(axes.reshape(3, 3) * spacing[:, None])[::-1], origin]))


def _slabs(
    path: Path, start: int, is_compressed: bool, shape: tuple[int, ...], dtype: np.dtype
) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        file.seek(start)
        yield from read_slabs(BufferedReader(_Inflated(file)) if is_compressed else file, shape, dtype)


class _Inflated(RawIOBase):
    """A zlib stream as a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._inflater = file, isal_zlib.decompressobj(32 + isal_zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(2**18)
            if content := self._inflater.decompress(packed, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
            if not packed and not self._inflater.eof:
                raise EOFError("the compressed voxels end early")
        return 0


def write_metaimage(volume: Volume, path: Path) -> None:
    deflater = isal_zlib.compressobj(1)
    chunks = [*(deflater.compress(slab.data.cast("B")) for slab in slabs_of(volume)), deflater.flush()]
    type_names = {code: name for name, code in _TYPES.items()}
    header: dict[str, Any] = {
        "ObjectType": ["Image"],
        "NDims": [3],
        "BinaryData": [True],
        "BinaryDataByteOrderMSB": [False],
        "CompressedData": [True],
        "CompressedDataSize": [sum(map(len, chunks))],
        "TransformMatrix": volume.grid.axes.T.ravel(),
        "Offset": volume.grid.origin,
        "ElementSpacing": volume.spacing,
        "DimSize": volume.shape[::-1],
        "ElementType": [type_names[stored_dtype(volume).str[1:]]],
        "ElementDataFile": ["LOCAL"],
    }
    with path.open("wb") as file:
        file.writelines(f"{key} = {' '.join(map(str, values))}\n".encode() for key, values in header.items())
        file.writelines(chunks)
