"""MetaImage (.mha, or .mhd with a data file), through SimpleITK."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK

from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.io.files import reading, require_sane_size, shown
from lungtexture.io.voxels import ImageFile


def open_metaimage(path: Path) -> ImageFile:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    with reading(path, RuntimeError):
        reader.ReadImageInformation()
    if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
        raise InputError(f"{shown(path)} is not one 3D volume with one value per voxel. Give such a volume.")
    shape = reader.GetSize()[::-1]
    require_sane_size(shape)

    def slabs() -> Iterator[np.ndarray]:
        with reading(path, RuntimeError):
            image = reader.Execute()
        yield SimpleITK.GetArrayViewFromImage(image)[..., None]

    dtype = SimpleITK.GetArrayViewFromImage(SimpleITK.Image([1, 1, 1], reader.GetPixelID())).dtype
    return ImageFile(Grid(shape, reader.GetSpacing(), reader.GetOrigin(), reader.GetDirection()), dtype, slabs)


def write_metaimage(volume: Volume, path: Path) -> None:
    writer = SimpleITK.ImageFileWriter()
    writer.SetImageIO("MetaImageIO")
    writer.SetFileName(str(path))
    writer.UseCompressionOn()
    try:
        writer.Execute(volume.crop(volume.grid.box).to_sitk())  # the crop keeps the caller's small mask small
    except RuntimeError as error:
        raise OSError(errno.EIO, "the write failed") from error
