"""NRRD and MetaImage. SimpleITK does not verify compressed voxels, and makes them up if they are damaged."""

from __future__ import annotations

import bz2
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal import igzip

from lungtexture.errors import InputError
from lungtexture.image import Grid
from lungtexture.io.files import inflated
from lungtexture.io.itk import ImageFile, open_file, open_header

_LONGEST_HEADER = 2**22
_MOST_HEADER_LINES = 20_000
_MILLIMETRES = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
_NO_SPACING = "The image does not say where its voxels lie. Save it with its spacing and origin."
_UNPACKERS: dict[str, Callable] = {
    "raw": lambda file: file, "gzip": igzip.open, "gz": igzip.open, "bzip2": bz2.open, "bz2": bz2.open,
}  # fmt: skip
_USUAL_TYPES = {"unsigned char": "u1", "uint8": "u1", "short": "i2", "int16": "i2", "int": "i4", "float": "f4"}
_USUAL_NRRD = re.compile(
    rf"NRRD000[45]\n(?:#.*\n)*type: ({'|'.join(_USUAL_TYPES)})\ndimension: [34]\nspace: left-posterior-superior\n"
    r"sizes: (?:(\d+) )?(\d+ \d+ \d+)\nspace directions: (?(2)none )(\(\S+\) \(\S+\) \(\S+\))\n"
    r"kinds: (?(2)list )domain domain domain\n(?:endian: little\n)?encoding: (?:gzip|raw)\nspace origin: (\(\S+\))\n"
    r"((?:.+:=.*\n)*)\n"
)


def open_nrrd(path: Path) -> ImageFile:
    header, fields = _header(path, rb"\n\r?\n", ": ")
    if not {"spacedirections", "spacings"} & set(fields):
        raise InputError(_NO_SPACING)
    if fields.get("spacedimension") == "4" and "\nSegment0_" in header:
        raise InputError("The segmentation is in an early format. Open it in 3D Slicer, and save it again.")
    name, unpack = fields.get("datafile", "LOCAL"), _UNPACKERS.get(fields["encoding"].lower())
    data = path if name == "LOCAL" else path.parent / name
    start = len(header.encode(errors="surrogateescape")) if name == "LOCAL" else 0
    is_skipped = fields.get("byteskip", "0") != "0" or fields.get("lineskip", "0") != "0"
    if _is_many(name) and unpack and unpack is not _UNPACKERS["raw"]:
        raise InputError("The image keeps its voxels in many compressed files. Save it as one .nrrd.")
    if not unpack or _is_many(name):
        image = open_file(path, "NrrdImageIO")
    else:
        plain = re.sub(r"(?m)^(data ?file|encoding|byte ?skip|line ?skip):.*\n", "", header.rstrip() + "\n")
        image = _usual_nrrd(header) or open_header(f"{plain}encoding: raw\n\n".encode(errors="replace"), "NrrdImageIO")
        if is_skipped or int(fields["sizes"].split()[0]) != image.layers > 1:
            image = _verified(open_file(path, "NrrdImageIO"), data, start, unpack)
        else:
            image = _streamed(image, data, start, unpack, fields.get("endian") == "big")
    units = {_MILLIMETRES.get(unit) for unit in re.findall(r'"(.*?)"', fields.get("spaceunits", '""'))}
    if len(units) != 1 or not (unit := units.pop()):
        raise InputError("The file's unit is not a length. Save it in millimetres.")
    return replace(image, grid=Grid.from_affine(image.grid.shape, image.grid.affine * unit)) if unit != 1 else image


def _usual_nrrd(header: str) -> ImageFile | None:
    """A header as Slicer, ITK and we write it. Importing SimpleITK would add a fifth to `lungtexture compare`."""
    if not (found := _USUAL_NRRD.fullmatch(header.encode(errors="replace").decode())):
        return None
    kind, layers, sizes, steps, origin, rest = found.groups()
    affine = np.array(re.findall(r"[^(), ]+", steps + origin), float).reshape(4, 3).T[:, [2, 1, 0, 3]]
    pairs = (line.partition(":=") for line in rest.split("\n"))
    fields = {key: "\\".join(part.replace("\\n", "\n") for part in text.split("\\\\")) for key, _, text in pairs}
    grid = Grid.from_affine(tuple(map(int, sizes.split()))[::-1], affine)
    return ImageFile(grid, np.dtype(_USUAL_TYPES[kind]), int(layers or 1), fields, list)


def open_metaimage(path: Path) -> ImageFile:
    header, fields = _header(path, rb"ElementDataFile.*\n", "=")
    if not {"elementspacing", "elementsize"} & set(fields):
        raise InputError(_NO_SPACING)
    flags, name = {key for key, value in fields.items() if value[:1] in ("T", "t", "1")}, fields["elementdatafile"]
    if _is_many(name) or "binarydata" in fields.keys() - flags:
        raise InputError("The image keeps its voxels as text or in many files. Save it as .mha or .nrrd.")
    image, skip = open_file(path, "MetaImageIO"), int(fields.get("headersize", 0))
    is_local = name.upper() == "LOCAL"
    data = path if is_local else path.parent / name
    start = skip or is_local * len(header.encode(errors="surrogateescape"))
    start = data.stat().st_size - image.nbytes if skip < 0 else start
    unpack = inflated if "compresseddata" in flags else _UNPACKERS["raw"]
    order = "binarydatabyteordermsb" if "binarydatabyteordermsb" in fields else "elementbyteordermsb"
    return _streamed(image, data, start, unpack, order in flags)


def _header(path: Path, end: bytes, separator: str) -> tuple[str, dict[str, str]]:
    """The header, and its fields under their names in lower case without spaces."""
    with path.open("rb") as file:
        head = file.read(_LONGEST_HEADER)
    head = head[: found.end()] if (found := re.search(end, head)) else head
    if len(head) == _LONGEST_HEADER or head.count(b"\n") > _MOST_HEADER_LINES:
        raise ValueError("the header has no end")
    header = head.decode(errors="surrogateescape")
    pairs = (line.partition(separator) for line in header.split("\n"))
    return header, {key.replace(" ", "").lower(): value.strip() for key, _, value in pairs}


def _is_many(data_file: str) -> bool:
    return bool(re.search(r"^LIST|%\d*d", data_file))


def _streamed(image: ImageFile, data: Path, start: int, unpack: Callable, is_big_endian: bool) -> ImageFile:
    def slabs() -> Iterator[np.ndarray]:
        with _ordinary(data) as file:
            file.seek(start)
            yield from image.slabs_from(unpack(file), is_big_endian)

    return replace(image, slabs=slabs)


def _verified(image: ImageFile, data: Path, start: int, unpack: Callable) -> ImageFile:
    """For rare layouts, which are left to the library once the data have proved whole and not too long."""

    def slabs() -> Iterator[np.ndarray]:
        with _ordinary(data) as file:
            file.seek(start)
            stream, size = unpack(file), 0
            while size < image.nbytes + _LONGEST_HEADER and (chunk := stream.read(2**20)):
                size += len(chunk)
        if not 0 <= size - image.nbytes < _LONGEST_HEADER:
            raise ValueError("the voxels are not those that the header describes")
        yield from image.slabs()

    return replace(image, slabs=slabs)


def _ordinary(data: Path) -> BinaryIO:
    if not data.stat().st_size:  # as devices and pipes have, which would never end
        raise EOFError("the data file is empty")
    return data.open("rb")
