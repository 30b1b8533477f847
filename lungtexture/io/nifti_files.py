"""NIfTI-1 and NIfTI-2 in one file, plain or gzipped."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.io.files import HEAD_BYTES, is_gzip, reading, require_sane_size, shown
from lungtexture.io.voxels import RAS_TO_LPS, ImageFile, read_slabs, slabs_of, stored_dtype, write_gzip

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_NO_EXTENSIONS = bytes(4)


def open_nifti(path: Path) -> ImageFile:
    with reading(path, HeaderDataError, WrapStructError), _opened(path) as stream:
        head = stream.read(HEAD_BYTES)
        version = Nifti2Header if head[4:7] == b"n+2" else Nifti1Header
        header = version(head[: version.sizeof_hdr], check=False)
        sizes = header.get_data_shape()
        if len(sizes) < 3 or any(size != 1 for size in sizes[3:]):
            raise InputError(f"{shown(path)} has the sizes {list(sizes)}. Give one 3D volume.")
        shape = sizes[2::-1]
        require_sane_size(shape)
        affine, notes = _affine(header, path)
        is_scaled = header.get_slope_inter() not in ((None, None), (1, 0))
        dtype = np.dtype(np.float32) if is_scaled else header.get_data_dtype()
    slabs = partial(_slabs, path, header, (*shape, 1), is_scaled)
    return ImageFile(Grid.from_affine(shape, affine[:, [2, 1, 0, 3]]), dtype, slabs, notes=notes)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        yield igzip.open(file) if is_gzip(file.peek(2)) else file


def _affine(header: Nifti1Header, path: Path) -> tuple[np.ndarray, tuple[str, ...]]:
    """The matrix from `(i, j, k, 1)` to LPS millimetres, and any doubt about it."""
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # many writers leave this sign at zero
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    if sform is None and qform is None:
        raise InputError(f"{shown(path)} does not say where its voxels lie. Save it with an sform or a qform.")
    notes: tuple[str, ...] = ()
    if sform is not None and qform is not None and not np.allclose(sform, qform, atol=0.01):
        notes = ("The NIfTI file gives two positions for its voxels. The sform was used, not the qform.",)
    scale = _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    return scale * RAS_TO_LPS @ (qform if sform is None else sform), notes


def _slabs(path: Path, header: Nifti1Header, shape: tuple[int, ...], is_scaled: bool) -> Iterator[np.ndarray]:
    slope, intercept = header.get_slope_inter()
    with _opened(path) as stream:
        stream.seek(max(header.get_data_offset(), header.single_vox_offset))
        for slab in read_slabs(stream, shape, header.get_data_dtype()):
            yield (slab * slope + intercept).astype(np.float32) if is_scaled else slab


def write_nifti(volume: Volume, path: Path) -> None:
    header = Nifti1Header(endianness="<")
    header.set_data_shape(volume.shape[::-1])
    header.set_data_dtype(stored_dtype(volume))
    header.set_data_offset(header.single_vox_offset)
    header.set_xyzt_units("mm")
    affine = RAS_TO_LPS @ volume.grid.affine[:, [2, 1, 0, 3]]
    header.set_sform(affine, "scanner")
    header.set_qform(affine, "scanner")
    chunks = chain([header.binaryblock + _NO_EXTENSIONS], slabs_of(volume))
    with path.open("wb") as file:
        if path.suffix.lower() == ".gz":
            write_gzip(file, chunks)
        else:
            file.writelines(chunks)  # type: ignore[arg-type]
