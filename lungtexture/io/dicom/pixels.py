"""A file's stored pixel values, and their conversion to Hounsfield units."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from pydicom import uid
from pydicom.pixels import iter_pixels

from lungtexture.errors import InputError
from lungtexture.image.hounsfield import PADDING_HU
from lungtexture.io.dicom import decoders
from lungtexture.io.dicom.frames import Frame
from lungtexture.io.dicom.headers import PIXEL_DATA_TAG, Header

_ELEMENT_HEADER_BYTES = {uid.ImplicitVRLittleEndian: 8, uid.ExplicitVRLittleEndian: 12}
_HIGHEST_TISSUE_HU = 3071


def stored_frames(header: Header) -> Iterator[np.ndarray]:
    """Each frame of a file in turn."""
    if header.syntax in _ELEMENT_HEADER_BYTES and header["BitsAllocated"] == 16:
        return _plain_frames(header)
    if header.syntax in uid.UncompressedTransferSyntaxes:
        return iter_pixels(header.load(), raw=True)
    if header.syntax in decoders.SYNTAXES:
        return iter_pixels(header.load(), raw=True, decoding_plugin=decoders.PLUGIN)
    raise InputError(f"The series' compression ({header.syntax.name}) can't be read. Export it uncompressed.")


def _plain_frames(header: Header) -> Iterator[np.ndarray]:
    """Most scans are stored so. Reading them here spares a second parse of each header."""
    shape, count = (header["Rows"], header["Columns"]), header["NumberOfFrames"] or 1
    spare_bits = 16 - (header["BitsStored"] or 16)
    if spare_bits < 0:
        raise ValueError("more bits are stored than allocated")
    with header.member.open() as file:
        file.seek(header.pixels_at or 0)
        element = file.read(_ELEMENT_HEADER_BYTES[header.syntax])
        if element[:4] != PIXEL_DATA_TAG or int.from_bytes(element[-4:], "little") != 2 * count * shape[0] * shape[1]:
            raise ValueError("the pixel data are not those that the header describes")
        for _ in range(count):
            frame = np.empty(shape, "<i2" if header["PixelRepresentation"] else "<u2")
            if file.readinto(frame.data.cast("B")) != frame.nbytes:  # type: ignore[attr-defined]
                raise EOFError("the pixel data end early")
            if spare_bits:  # they may hold overlays, or lack the sign
                frame <<= spare_bits
                frame >>= spare_bits
            yield frame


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
