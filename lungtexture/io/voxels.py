"""The voxels of an image file, streamed in slabs, so that a scan is held once and a mask's zeros not at all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO

import numpy as np
from isal import igzip

from lungtexture.errors import InputError
from lungtexture.image import Box, Grid, ScanInfo, Volume
from lungtexture.image.grid import make_box, nonzero_box

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Also its own inverse."""
_SLAB_VOXELS = 2**19


@dataclass(frozen=True)
class ImageFile:
    """A file whose header has been read. `slabs` yields all its slices in order, as arrays `[k, j, i, layer]`."""

    grid: Grid
    dtype: np.dtype
    slabs: Callable[[], Iterable[np.ndarray]]
    layers: int = 1
    fields: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def read(self) -> Volume:
        if self.layers != 1 or self.dtype.kind not in "iuf":
            raise InputError("The image has several values per voxel. Give a 3D image with one value per voxel.")
        array = np.empty(self.grid.shape, self.dtype.newbyteorder("="))
        for first, slab in self._numbered_slabs():
            array[first : first + len(slab)] = slab[..., 0]
        return Volume(array, self.grid, ScanInfo(notes=self.notes))

    def read_layers(self) -> list[Volume]:
        """Each layer, storing only the block around its non-zero voxels."""
        pieces: list[list[tuple[np.ndarray, Box]]] = [[] for _ in range(self.layers)]
        for first, slab in self._numbered_slabs():
            for layer in range(self.layers if slab.any() else 0):
                if box := nonzero_box(slab[..., layer]):
                    slices = slice(first + box[0].start, first + box[0].stop)
                    pieces[layer].append((slab[..., layer][box].copy(), (slices, box[1], box[2])))
        return [assemble(blocks, self.grid) for blocks in pieces]

    def _numbered_slabs(self) -> Iterator[tuple[int, np.ndarray]]:
        first = 0
        for slab in self.slabs():
            yield first, slab
            first += len(slab)


def assemble(pieces: list[tuple[np.ndarray, Box]], grid: Grid) -> Volume:
    """One volume from blocks and their boxes. Where masks overlap, they are united."""
    if not pieces:
        return Volume.empty_mask(grid)
    whole = enclosing([box for _, box in pieces])
    block = np.zeros(grid.crop(whole).shape, pieces[0][0].dtype.newbyteorder("="))
    for piece, box in pieces:
        block[within(box, whole)] += piece
    return Volume.from_block(block, whole, grid)


def enclosing(boxes: list[Box]) -> Box:
    starts, stops = [[s.start for s in box] for box in boxes], [[s.stop for s in box] for box in boxes]
    return make_box(np.min(starts, axis=0), np.max(stops, axis=0))


def within(box: Box, outer: Box) -> Box:
    """`box`, counted from the corner of `outer`."""
    corner = np.array([side.start for side in outer])
    return make_box([side.start for side in box] - corner, [side.stop for side in box] - corner)


def read_slabs(stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> Iterator[np.ndarray]:
    """Slabs of an array of `shape`. No more is unpacked than the header announced."""
    per_slice = math.prod(shape[1:])
    for slices in _slab_ranges(shape[0], per_slice):
        size = (slices.stop - slices.start) * per_slice * dtype.itemsize
        content = stream.read(size)
        if len(content) < size:
            raise EOFError("fewer voxels than the header describes")
        yield np.frombuffer(content, dtype).reshape(-1, *shape[1:])
    if stream.read(1):  # reaching the end also checks a gzip stream's checksum
        raise ValueError("more voxels than the header describes")


def stored_dtype(volume: Volume) -> np.dtype:
    """Files hold masks as bytes, and no half-precision numbers."""
    substitutes = {"bool": "u1", "float16": "f4"}
    return np.dtype(substitutes.get(volume.dtype.name, volume.dtype)).newbyteorder("<")


def slabs_of(volume: Volume) -> Iterator[np.ndarray]:
    """A volume's slabs as files hold them, without expanding a small mask to the whole scan."""
    _, rows, columns = volume.grid.box
    for slices in _slab_ranges(volume.shape[0], rows.stop * columns.stop):
        yield np.ascontiguousarray(volume.crop((slices, rows, columns)).array, stored_dtype(volume))


def _slab_ranges(count: int, voxels_per_slice: int) -> Iterator[slice]:
    step = max(1, _SLAB_VOXELS // voxels_per_slice)
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def write_gzip(file: IO[bytes], chunks: Iterable[bytes | np.ndarray]) -> None:
    """The same content always gives the same bytes."""
    with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:
        for chunk in chunks:
            packed.write(memoryview(chunk).cast("B"))  # type: ignore[arg-type]
