"""NRRD, 3D Slicer's own format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import nrrd
import numpy as np
from isal import igzip
from nrrd.errors import NRRDError

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.io.files import header_lines, reading, require_sane_size, shown
from lungtexture.io.voxels import ImageFile, read_slabs, slabs_of, stored_dtype, write_gzip

_MOST_LAYERS = 1024
_C_TYPES = {"char": "int8", "short": "int16", "int": "int32", "longlong": "int64"}
_FLOATS = {"float": "float32", "double": "float64"}
_SIGNS_TO_LPS = {
    "left-posterior-superior": (1, 1, 1),
    "lps": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}
_MILLIMETRES = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}


def open_nrrd(path: Path) -> ImageFile:
    with reading(path, NRRDError, StopIteration), path.open("rb") as file:
        header = nrrd.read_header(header_lines(file))  # given bytes, it would drop the accents of names
        start = file.tell()
    sizes = header["sizes"].tolist()
    steps = header.get("space directions")
    if steps is None:
        raise InputError(f"{shown(path)} does not say where its voxels lie. Save it with its spacing and origin.")
    is_spatial = ~np.isnan(steps).all(axis=1)
    layers = sizes[0] if len(sizes) == 4 and not is_spatial[0] else 1
    shape = tuple(np.array(sizes)[is_spatial][::-1].tolist())
    if steps[is_spatial].shape != (3, 3) or np.prod(np.array(sizes)[~is_spatial]) != layers or layers > _MOST_LAYERS:
        raise InputError(f"{shown(path)} has the sizes {sizes}. Give one 3D volume.")
    require_sane_size(shape)
    dtype = _dtype(header)
    fields = {key: _unescape(value) for key, value in header.items() if isinstance(value, str)}
    slabs = partial(_slabs, path, header, start, (*shape, layers), dtype)
    return ImageFile(_grid(header, shape, steps[is_spatial]), dtype, slabs, layers, fields)


def _dtype(header: Mapping[str, Any]) -> np.dtype:
    """The format has many spellings for each type, such as `ushort`, `unsigned short int` and `uint16_t`."""
    name = re.sub(r"_t$|(?<=short) int|(?<=long) int|^signed| ", "", header["type"].lower()).replace("unsigned", "u")
    sign, base = ("u", name[1:]) if name.startswith("u") else ("", name)
    if not re.fullmatch(r"int\d+|float\d+", base := (_C_TYPES | _FLOATS).get(base, base)):
        raise ValueError("unknown type of voxel")
    return np.dtype(sign + base).newbyteorder(">" if header.get("endian") == "big" else "<")


def _grid(header: Mapping[str, Any], shape: tuple[int, ...], steps: np.ndarray) -> Grid:
    signs = _SIGNS_TO_LPS.get(header.get("space", "lps").lower())
    units = [_MILLIMETRES.get(unit.strip('"')) for unit in header.get("space units", ["mm"])]
    if signs is None or None in units:
        raise InputError("The file's space or unit is not a patient's. Save it in LPS or RAS millimetres.")
    affine = np.column_stack([*steps[::-1], header.get("space origin", np.zeros(3))])
    return Grid.from_affine(shape, affine * (np.array(signs) * units)[:, None])


def _slabs(
    path: Path, header: dict[str, Any], start: int, shape: tuple[int, ...], dtype: np.dtype
) -> Iterator[np.ndarray]:
    is_attached = not {"datafile", "lineskip", "byteskip"} & {key.replace(" ", "") for key in header}
    with reading(path, NRRDError), path.open("rb") as file:
        file.seek(start)
        if is_attached and header["encoding"] in ("gzip", "gz"):
            yield from read_slabs(igzip.open(file), shape, dtype)
        elif is_attached and header["encoding"] == "raw":
            yield from read_slabs(file, shape, dtype)
        else:
            yield nrrd.read_data(header, file, str(path), index_order="C").reshape(shape)


def write_nrrd(volume: Volume, path: Path) -> None:
    with path.open("wb") as file:
        write_layers(slabs_of(volume), volume.grid, stored_dtype(volume), file)


def write_layers(
    slabs: Iterable[np.ndarray],
    grid: Grid,
    dtype: np.dtype,
    file: IO[bytes],
    layers: int = 1,
    fields: Mapping[str, str] | None = None,
) -> None:
    """Write slabs `[k, j, i, layer]`. pynrrd's writer would need the whole array, and takes only ASCII fields."""
    is_list = layers > 1
    float_names = {numpy_name: name for name, numpy_name in _FLOATS.items()}
    lines = [
        "NRRD0004",
        f"type: {float_names.get(dtype.name, dtype.name)}",
        f"dimension: {3 + is_list}",
        "space: left-posterior-superior",
        f"sizes: {f'{layers} ' * is_list}{nrrd.format_number_list(grid.shape[::-1])}",
        f"space directions: {'none ' * is_list}{nrrd.format_matrix((grid.axes * grid.spacing).T)}",
        f"kinds: {'list ' * is_list}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(grid.origin)}",
        *(f"{key}:={_escape(value)}" for key, value in (fields or {}).items()),
    ]
    file.write("\n".join([*lines, "", ""]).encode())
    write_gzip(file, slabs)


def _escape(text: str) -> str:
    return "\\n".join(text.replace("\\", "\\\\").splitlines())


def _unescape(text: str) -> str:
    return re.sub(r"\\([n\\])", lambda match: "\n" if match[1] == "n" else "\\", text)
