"""What kind of file a path holds, and plain messages for files that can't be read."""

from __future__ import annotations

import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from lungtexture.errors import InputError
from lungtexture.io.privacy import discreet

MOST_VOXELS = 2**31
"""As in 2048 slices of 1024 x 1024."""
MOST_BYTES = 2**33
HEAD_BYTES = 1024
_MOST_LISTED = 60
_TABLES_AND_SETTINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".json", ".html")
DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, ValueError, LookupError, ArithmeticError, RecursionError, struct.error, zlib.error,
    isal_zlib.error, zipfile.BadZipFile,
)  # fmt: skip


class Kind(Enum):
    FOLDER = auto()
    ZIP = auto()
    DICOM = auto()
    NRRD = auto()
    NIFTI = auto()
    METAIMAGE = auto()
    OTHER = auto()


IMAGE_KINDS = (Kind.NRRD, Kind.NIFTI, Kind.METAIMAGE)
DICOM_KINDS = (Kind.DICOM, Kind.FOLDER, Kind.ZIP)


def kind_of(path: Path) -> Kind:
    """Tell by the content, since a file's ending may be wrong or absent."""
    if path.is_dir():
        return Kind.FOLDER
    with unzipped(path) as stream:
        head = stream.read(HEAD_BYTES)
    if head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0":
        return Kind.NIFTI
    if isinstance(stream, igzip.IGzipFile):
        return Kind.OTHER
    if head.startswith(b"NRRD"):
        return Kind.NRRD
    if head.startswith(b"PK\x03\x04"):
        return Kind.ZIP
    if is_dicom(head):
        return Kind.DICOM
    return Kind.METAIMAGE if re.search(rb"(?m)^NDims *=", head) else Kind.OTHER


@contextmanager
def unzipped(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        yield igzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file


def inflated(file: BinaryIO, window_bits: int = 32 + zlib.MAX_WBITS) -> BinaryIO:
    """A zlib stream as a file, which Python has only for gzip."""
    inflater = isal_zlib.decompressobj(window_bits)

    class Inflated(RawIOBase):
        def readable(self) -> bool:
            return True

        def readinto(self, buffer: Any) -> int:
            while not inflater.eof:
                packed = inflater.unconsumed_tail or file.read(2**18)
                if content := inflater.decompress(packed, len(buffer)):
                    buffer[: len(content)] = content
                    return len(content)
                if not packed and not inflater.eof:
                    raise EOFError("the compressed data end early")
            return 0

    return BufferedReader(Inflated())


def is_dicom(head: bytes) -> bool:
    """Planning systems often leave out the preamble, and start with an element of group 2 or 8."""
    return head[128:132] == b"DICM" or (head[:2] in (b"\x02\x00", b"\x08\x00") and head[3:4] == b"\x00")


def shown(path: Path, role: str = "") -> str:
    """The subject of a message about a path. Folders and a patient's own files are often named after them.

    Where words of a name are left out, the file's `role`, such as "The mask", and its size tell it from others.
    """
    if os.path.isdir(path):  # noqa: PTH112, as `is_dir` raises in a closed folder
        return "The folder"
    name = path.name.lower()
    if discreet(path.name) == path.name or (name.endswith(_TABLES_AND_SETTINGS) and not name.endswith(".mrk.json")):
        return f"'{path.name}'"
    size = f" ({path.stat().st_size:,} bytes)" if os.path.isfile(path) else ""  # noqa: PTH113
    return f"{role} '{discreet(path.name)}'{size}".lstrip()


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def require_sane_size(shape: Sequence[int]) -> None:
    """Refuse before any memory is taken."""
    if min(shape) < 1 or math.prod(map(int, shape)) > MOST_VOXELS:
        raise InputError(
            f"The header describes {' x '.join(map(str, shape[::-1]))} voxels; from 1 to {MOST_VOXELS:,} are accepted. "
            "The file is probably damaged: export it again."
        )


@contextmanager
def reading(path: Path, *damage: type[Exception], role: str = "") -> Iterator[None]:
    """Turn failures to read `path` into refusals. `damage` adds the errors by which a parser reports a bad file."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        missing = Path(error.filename or path)
        name = f"'{path.name}'" if missing == path else shown(missing)  # a slip of the pen must be seen to be mended
        raise InputError(f"{name} was not found. Check the path and its spelling.") from None
    except (MemoryError, *DAMAGE, *damage) as error:
        subject = shown(path, role)
        if isinstance(error, PermissionError):
            raise InputError(f"{subject} may not be read. Check its permissions.") from None
        if isinstance(error, MemoryError):
            raise InputError(f"{subject} does not fit in memory. Close other programs, or crop it.") from None
        raise InputError(f"{subject} is damaged or incomplete. Copy or export it again.") from error
