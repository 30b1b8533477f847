"""Image files through SimpleITK, which places their voxels as 3D Slicer does."""

from __future__ import annotations

import locale
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import Grid, ScanInfo, Volume
from lungtexture.io.files import MOST_BYTES, require_sane_size
from lungtexture.notes import Note

_MOST_LAYERS = 1024
_SLAB_BYTES = 2**20


@dataclass(frozen=True)
class ImageFile:
    """A file whose header has been read. `slabs` yields all its slices in order, as arrays `[k, j, i, layer]`."""

    grid: Grid
    dtype: np.dtype
    layers: int
    fields: Mapping[str, str]
    slabs: Callable[[], Iterable[np.ndarray]]
    notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        require_sane_size(self.grid.shape)
        if not 0 < self.layers <= _MOST_LAYERS or self.nbytes > MOST_BYTES:
            raise InputError(
                f"The header describes {self.layers} layer(s) and {self.nbytes / 2**30:.0f} GiB; up to {_MOST_LAYERS} "
                f"and {MOST_BYTES >> 30} GiB are accepted. Crop the image, or export it again."
            )

    @property
    def nbytes(self) -> int:
        return math.prod(self.grid.shape) * self.layers * self.dtype.itemsize

    def read(self) -> Volume:
        if self.layers != 1 or self.dtype.kind not in "iuf":
            raise InputError("The image has several values per voxel. Give a 3D image with one value per voxel.")
        array, first = np.empty(self.grid.shape, self.dtype), 0
        for slab in self.slabs():
            array[first : (first := first + len(slab))] = slab[..., 0]
        return Volume(array, self.grid, ScanInfo(notes=self.notes))

    def slabs_from(self, stream: IO[bytes], is_big_endian: bool) -> Iterator[np.ndarray]:
        """No more is unpacked than the header announced, and reaching the end has a stream verify its checksum."""
        slices, rows, columns = self.grid.shape
        dtype = self.dtype.newbyteorder(">" if is_big_endian else "<")
        step = max(1, _SLAB_BYTES * slices // self.nbytes)
        for first in range(0, slices, step):
            count = min(step, slices - first)
            content = stream.read(self.nbytes // slices * count)
            yield np.frombuffer(content, dtype).reshape(count, rows, columns, self.layers)
        face = self.nbytes // max(self.grid.shape)  # a line end may follow, but a wrong size leaves this much over
        if len(stream.read(face)) == face:
            raise ValueError("more voxels than the header describes")


@contextmanager
def simpleitk() -> Iterator[Any]:
    """The library, without its warnings, which print paths. It reports every failure as a `RuntimeError`."""
    import SimpleITK

    if sys.platform == "win32":  # its manual's way to paths that are not ASCII
        locale.setlocale(locale.LC_CTYPE, ".UTF8")
    warned = SimpleITK.ProcessObject.GetGlobalWarningDisplay()
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield SimpleITK
    except RuntimeError as error:
        raise OSError("the image library failed") from error
    finally:
        SimpleITK.ProcessObject.SetGlobalWarningDisplay(warned)


def open_file(path: Path, image_io: str) -> ImageFile:
    with simpleitk() as itk:
        reader = itk.ImageFileReader()
        reader.SetImageIO(image_io)
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        sample = itk.Image([1, 1], reader.GetPixelID())
        dtype = itk.GetArrayViewFromImage(sample).dtype
    size, layers = reader.GetSize(), reader.GetNumberOfComponents()
    fields = {key: reader.GetMetaData(key).encode(errors="replace").decode() for key in reader.GetMetaDataKeys()}
    if len(size) < 3 or max(size[3:], default=1) > 1:
        raise InputError(f"The image has the sizes {list(size)}. Give one 3D volume.")
    axes = np.reshape(reader.GetDirection(), (len(size), -1))[:3, :3]
    grid = Grid(size[2::-1], reader.GetSpacing()[:3], reader.GetOrigin()[:3], axes)  # type: ignore[arg-type]

    def slabs() -> Iterator[np.ndarray]:
        with simpleitk() as itk:
            image = reader.Execute()
        yield itk.GetArrayFromImage(image).reshape(*grid.shape, layers)

    return ImageFile(grid, dtype, layers, fields, slabs)


def open_header(header: bytes, image_io: str) -> ImageFile:
    """What a header describes, for a file whose voxels the library can't be left to read."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "header.nii")  # only the NIfTI reader minds the ending
        path.write_bytes(header)
        return open_file(path, image_io)
