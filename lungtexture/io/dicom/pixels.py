"""A file's stored pixel values, and their conversion to Hounsfield units."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import generate_frames
from pydicom.pixels import iter_pixels

from lungtexture.errors import InputError
from lungtexture.io.dicom.frames import Frame
from lungtexture.io.dicom.headers import Header
from lungtexture.io.hounsfield import PADDING_HU

_ELEMENT_HEADER_BYTES = {uid.ImplicitVRLittleEndian: 8, uid.ExplicitVRLittleEndian: 12}
_PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
_DECODED_BY_GDCM = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit, uid.RLELossless)
"""pydicom's only decoder for these JPEGs is under the GPL, and its own for RLE is slow."""
_PIXEL_KEYWORDS = (
    "Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "BitsAllocated", "BitsStored", "HighBit",
    "PixelRepresentation", "PixelData",
)  # fmt: skip
_HIGHEST_TISSUE_HU = 3071


def stored_frames(header: Header) -> Iterator[np.ndarray]:
    """Each frame of a file in turn."""
    if header.syntax in _ELEMENT_HEADER_BYTES and header["BitsAllocated"] == 16:
        return _plain_frames(header)
    if header.syntax in _DECODED_BY_GDCM:
        return _gdcm_frames(header.load())
    if header.syntax not in (
        *uid.UncompressedTransferSyntaxes,
        *uid.JPEGLSTransferSyntaxes,
        *uid.JPEG2000TransferSyntaxes,
    ):
        raise InputError(f"The series' compression ({header.syntax.name}) can't be read. Export it uncompressed.")
    return iter_pixels(header.load(), raw=True)


def _plain_frames(header: Header) -> Iterator[np.ndarray]:
    """Most scans are stored so. Reading them here spares a second parse of each header."""
    shape, count = (header["Rows"], header["Columns"]), header["NumberOfFrames"] or 1
    spare_bits = 16 - (header["BitsStored"] or 16)
    with header.member.open() as file:
        file.seek(header.pixels_at or 0)
        element = file.read(_ELEMENT_HEADER_BYTES[header.syntax])
        if element[:4] != _PIXEL_DATA_TAG or int.from_bytes(element[-4:], "little") != 2 * count * shape[0] * shape[1]:
            raise ValueError("the pixel data are not those that the header describes")
        for _ in range(count):
            frame = np.empty(shape, "<i2" if header["PixelRepresentation"] else "<u2")
            if file.readinto(frame.data.cast("B")) != frame.nbytes:  # type: ignore[attr-defined]
                raise EOFError("the pixel data end early")
            if spare_bits:  # they may hold overlays, or lack the sign
                frame <<= spare_bits
                frame >>= spare_bits
            yield frame


def _gdcm_frames(dataset: Dataset) -> Iterator[np.ndarray]:
    """SimpleITK's GDCM reads only files, so it gets a temporary one with the pixels and nothing of the patient."""
    import SimpleITK

    syntax = dataset.file_meta.TransferSyntaxUID
    frames = generate_frames(dataset.PixelData, number_of_frames=int(dataset.get("NumberOfFrames") or 1))
    if syntax != uid.RLELossless and not all(b"\xff\xd9" in frame[-10:] for frame in frames):
        raise EOFError("a JPEG image has no end marker")  # the decoder would make up the rest
    bare = Dataset({dataset[key].tag: dataset[key] for key in _PIXEL_KEYWORDS if key in dataset})
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, uid.generate_uid()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = syntax
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        image = SimpleITK.ReadImage(str(path), imageIO="GDCMImageIO")
    for frame in SimpleITK.GetArrayViewFromImage(image):
        yield frame.copy()


def to_hounsfield(stored: np.ndarray, frame: Frame) -> np.ndarray:
    """16-bit integers where they hold the values exactly, and otherwise 32-bit floats. `stored` may be reused."""
    slope = 1.0 if frame["RescaleSlope"] is None else float(frame["RescaleSlope"])
    intercept = float(frame["RescaleIntercept"] or 0)
    low, high = sorted(slope * int(extreme) + intercept for extreme in (stored.min(), stored.max()))
    is_small_integer = slope.is_integer() and intercept.is_integer() and max(-low - 1, high, abs(intercept)) < 2**15
    is_padding = _high_padding(stored, frame, slope, intercept) if high > _HIGHEST_TISSUE_HU else None
    if is_small_integer and slope == 1:
        values = stored.astype(np.int16) if stored.dtype != np.uint16 else stored.view(np.int16)
        values += np.int16(intercept)  # a value that wrapped round in the line above wraps back here
    else:
        values = (stored * slope + intercept).astype(np.int16 if is_small_integer else np.float32)
    if is_padding is not None:
        values[is_padding] = PADDING_HU
    return values


def _high_padding(stored: np.ndarray, frame: Frame, slope: float, intercept: float) -> np.ndarray | None:
    """Where an unsigned image is padded with a large number, which would pass for metal."""
    declared = frame["PixelPaddingValue"]
    if declared is None or frame["PixelRepresentation"]:
        return None
    padding = int.from_bytes(declared, "little") if isinstance(declared, bytes) else declared % 2**16
    return stored == padding if padding * slope + intercept > _HIGHEST_TISSUE_HU else None
