"""A file's stored pixel values, and their conversion to Hounsfield units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU
from lungtexture.image.hounsfield import PADDING_HU
from lungtexture.io.dicom import decoders
from lungtexture.io.dicom.frames import Frame
from lungtexture.io.dicom.headers import Header

_OPTIONS = {
    "rows": "Rows",
    "columns": "Columns",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
}


def stored_frames(header: Header, indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
    """All frames of a file in turn, or those at `indices`. Their unused bits are as stored."""
    syntax, count = header.syntax, int(header["NumberOfFrames"] or 1)
    if syntax not in (*uid.UncompressedTransferSyntaxes, *decoders.SYNTAXES):
        raise InputError(f"The file's compression ({syntax.name}) can't be read. Export it uncompressed.")
    options: dict[str, Any] = {option: header[keyword] or 0 for option, keyword in _OPTIONS.items()}
    options["bits_stored"] = options["bits_stored"] or options["bits_allocated"]
    size = options["rows"] * options["columns"] * options["bits_allocated"]
    if options["bits_allocated"] == 1 and not syntax.is_compressed:
        yield from _bit_frames(header, count, range(count) if indices is None else indices)
        return
    with header.open_pixels(size * count // 8) as (file, _):
        for frame, _ in get_decoder(syntax).iter_array(
            file,
            indices=indices,
            raw=True,
            view_only=True,
            decoding_plugin=decoders.PLUGIN if syntax.is_compressed else "",
            correct_unused_bits=False,
            number_of_frames=count,
            samples_per_pixel=1,
            photometric_interpretation="MONOCHROME2",
            pixel_keyword="PixelData",
            pixel_vr="OW",
            **options,
        ):
            yield frame


def _bit_frames(header: Header, count: int, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Frames may start within a byte, which pydicom misreads. The length shows if a writer began each on a new one."""
    rows, columns = header["Rows"], header["Columns"]
    size = rows * columns
    packed, padded = -(-size * count // 8), -(-size // 8) * count
    with header.open_pixels(packed, padded) as (file, length):
        start, step = file.tell(), size if length <= packed + packed % 2 else padded // count * 8
        for index in indices:
            first_byte, skipped = divmod(index * step, 8)
            file.seek(start + first_byte)
            bits = np.unpackbits(np.frombuffer(file.read(-(-(skipped + size) // 8)), np.uint8), bitorder="little")
            yield bits[skipped : skipped + size].reshape(rows, columns)


def to_hounsfield(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    """16-bit integers where they hold the values exactly, and otherwise 32-bit floats."""
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    above, spare = _unused_bits(pixels, frame)
    stored = pixels << above >> spare if spare else pixels  # they may hold overlays, or lack the sign
    slope, intercept = frame.rescale
    low, high = sorted(slope * int(extreme) + intercept for extreme in (stored.min(), stored.max()))
    is_small_integer = slope.is_integer() and intercept.is_integer() and max(-low - 1, high, abs(intercept)) < 2**15
    if is_small_integer and slope == 1:
        values = stored.astype(np.int16)
        values += np.int16(intercept)  # a value that wrapped round in the line above wraps back here
    else:
        values = (stored * slope + intercept).astype(np.int16 if is_small_integer else np.float32)
    if limits := [
        limit for key in ("PixelPaddingValue", "PixelPaddingRangeLimit") if (limit := frame[key]) is not None
    ]:
        numbers = [int.from_bytes(limit, "little") if isinstance(limit, bytes) else limit for limit in limits]
        ends = np.array(numbers).astype(stored.dtype) << spare >> spare  # writers mistake their sign
        if max(ends.tolist()) * slope + intercept >= PADDING_BELOW_HU:
            values[_padding(stored, int(ends.min()), int(ends.max()))] = PADDING_HU
    return values


def _unused_bits(pixels: np.ndarray, frame: Frame) -> tuple[int, int]:
    """How many lie above the value, and how many there are in all."""
    allocated = 8 * pixels.itemsize
    used = frame["BitsStored"] or allocated
    below = (frame["HighBit"] or 0) + 1 - used
    if 0 < below <= allocated - used:
        # Where the bits that High Bit calls unused vary, and the highest do not, it is the header that is wrong.
        is_low = np.array_equal(pixels << allocated - used >> allocated - used, pixels) and np.any(pixels % 2**below)
        return allocated - used - (0 if is_low else below), allocated - used
    return allocated - used, allocated - used


def _padding(stored: np.ndarray, low: int, high: int) -> np.ndarray:
    """The declared values. Where tissue or air has them too, only those that reach in from the image's sides."""
    declared = (stored >= low) & (stored <= high)
    if not (np.any(stored == low - 1) or np.any(stored == high + 1)):
        return declared
    if not declared[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return np.zeros_like(declared)
    columns = np.arange(stored.shape[1], dtype=np.int16)
    left, right = (side.argmin(axis=1).astype(np.int16)[:, None] for side in (declared, declared[:, ::-1]))
    return (columns < left) | (columns[::-1] < right) | declared.all(axis=1, keepdims=True)
