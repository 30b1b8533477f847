"""imagecodecs as a decoding plug-in of pydicom, whose own for lossless JPEG is under the GPL and for RLE is slow."""

from __future__ import annotations

import re
import struct

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

PLUGIN = "lungtexture"
_JPEG_DECODERS = (
    dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode")
    | dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode")
    | dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k_decode"
    )
)
SYNTAXES = (*_JPEG_DECODERS, uid.RLELossless)
_END_OF_IMAGE = b"\xff\xd9"


def is_available(syntax: str) -> bool:
    """pydicom asks this of every plug-in's module."""
    return syntax in SYNTAXES


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytearray:
    """The frame's pixels as little-endian bytes. pydicom then restores their sign."""
    dtype = f"<u{max(1, runner.bits_allocated // 8)}"
    if runner.transfer_syntax == uid.RLELossless:
        pixels = bytearray(imagecodecs.dicomrle_decode(encoded, dtype))
    elif _stated_shape(encoded) != (runner.rows, runner.columns):
        raise ValueError("the image's size is not the header's")  # and may unpack to gigabytes
    elif _END_OF_IMAGE in encoded[-10:]:
        decode = getattr(imagecodecs, _JPEG_DECODERS[runner.transfer_syntax])  # each codec is loaded on first use
        pixels = bytearray(decode(encoded).astype(dtype))
    else:
        raise EOFError("the image has no end marker")  # a JPEG decoder would make up the rest
    if len(pixels) != runner.rows * runner.columns * int(dtype[2:]):
        raise ValueError("the image's size is not the header's")
    return pixels


def _stated_shape(encoded: bytes) -> tuple[int, ...]:
    """From the frame header of a grey JPEG or JPEG-LS image, or the size segment of JPEG 2000."""
    found = re.search(rb"(?s)\xff[\xc0-\xc3\xf7]\x00\x0b.(.{4})|\xff\x4f\xff\x51.{4}(.{8})", encoded)
    return () if not found else struct.unpack(">2H", found[1]) if found[1] else struct.unpack(">2I", found[2])[::-1]


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
