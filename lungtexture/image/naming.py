"""What a case is called when the user gives it no name."""

from __future__ import annotations

import zlib

from lungtexture.image.volume import Volume


def case_name(ct: Volume) -> str:
    """DICOM's patient ID, or else a checksum that tells scans apart. A file's name is often a person's."""
    return ct.info.patient_id or f"scan-{zlib.crc32(ct.to_lps().array[::4, ::8, ::8].astype('<f4').tobytes()):08x}"
