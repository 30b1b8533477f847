"""What a run keeps of each row: JSON values and arrays in one NumPy archive, which runs no code when opened."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]
_JSON = "json"


def pack(record: Mapping[str, Any]) -> bytes:
    """Arrays keep their type at the top level; deeper ones become lists."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in record.items() if name not in arrays}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(_JSON, json.dumps(plain, default=_plain))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(path: Path, prefix: str | tuple[str, ...] = "") -> Record | None:
    """The values, and the arrays whose names start with `prefix`; `None` if the file is absent or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read(_JSON))
            for name in archive.namelist():
                if name != _JSON and name.startswith(prefix):
                    record[name.removesuffix(".npy")] = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    return record


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} can't be stored. Return numbers, text, lists, dictionaries or arrays.")
