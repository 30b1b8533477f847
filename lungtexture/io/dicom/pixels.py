"""A file's stored pixel values, and their conversion to Hounsfield units."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from pydicom import uid
from pydicom.pixels import as_pixel_options, get_decoder, iter_pixels

from lungtexture.errors import InputError
from lungtexture.image.hounsfield import PADDING_HU
from lungtexture.io.dicom import decoders
from lungtexture.io.dicom.frames import Frame
from lungtexture.io.dicom.headers import Header

_HIGHEST_TISSUE_HU = 3071


def stored_frames(header: Header) -> Iterator[np.ndarray]:
    """Each frame of a file in turn."""
    syntax = header.syntax
    if syntax not in (*uid.UncompressedTransferSyntaxes, *decoders.SYNTAXES):
        raise InputError(f"The series' compression ({syntax.name}) can't be read. Export it uncompressed.")
    if syntax.is_deflated:
        yield from iter_pixels(header.load(), raw=True)
        return
    options = as_pixel_options(header.dataset, pixel_keyword="PixelData", pixel_vr="OW")
    size = math.prod(options[key] for key in ("rows", "columns", "number_of_frames", "bits_allocated")) // 8
    with header.member.open() as file:
        file.seek(header.pixels_at or 0)
        length = file.read(8 if syntax.is_implicit_VR else 12)[-4:]
        if not syntax.is_compressed and length != (size + size % 2).to_bytes(
            4, "little" if syntax.is_little_endian else "big"
        ):
            raise ValueError("the pixel data are not those that the header describes")
        plugin = decoders.PLUGIN if syntax.is_compressed else ""
        yield from (
            frame for frame, _ in get_decoder(syntax).iter_array(file, raw=True, decoding_plugin=plugin, **options)
        )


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
