"""Single-file volumes of any content: NRRD, NIfTI and MetaImage."""

from __future__ import annotations

from pathlib import Path

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.image.checks import require_volume
from lungtexture.io.atomic import PathLike, replacing
from lungtexture.io.files import Kind, kind_of, reading, shown
from lungtexture.io.metaimage_files import open_metaimage, write_metaimage
from lungtexture.io.nrrd_files import open_nrrd, write_nrrd
from lungtexture.io.slicer_segments import write_segmentation
from lungtexture.io.voxels import ImageFile


def open_image(path: Path) -> ImageFile:
    """Read the header alone."""
    match kind_of(path):
        case Kind.NRRD:
            return open_nrrd(path)
        case Kind.NIFTI:
            from lungtexture.io.nifti_files import open_nifti

            return open_nifti(path)
        case Kind.METAIMAGE:
            return open_metaimage(path)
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
    require_volume(volume, "The image")
    name = Path(path).name
    ending = name.lower()
    if ending.endswith(".seg.nrrd"):
        write_segmentation({name[: -len(".seg.nrrd")] or "lesion": volume}, path)
        return
    if ending.endswith(".nrrd"):
        write_format = write_nrrd
    elif ending.endswith((".nii", ".nii.gz")):
        from lungtexture.io.nifti_files import write_nifti as write_format
    elif ending.endswith(".mha"):
        write_format = write_metaimage
    else:
        raise InputError(f"'{name}' has no known ending. Use .nrrd, .seg.nrrd, .nii, .nii.gz or .mha.")
    with replacing(path) as partial:
        write_format(volume, partial)
