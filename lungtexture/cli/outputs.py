"""Refusals of an output file, which come before the work."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from lungtexture.errors import InputError

if TYPE_CHECKING:
    from lungtexture.io.results_folder import ResultsFolder

SEGMENTS = ".seg.nrrd"
_IMAGES = (".nrrd", ".nii", ".nii.gz", ".mha")
_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")


def holds_segments(path: Path) -> bool:
    return path.name.lower().endswith(SEGMENTS)


def check_image(output: Path, *inputs: Path | None) -> None:
    _require_ending(output, _IMAGES)
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise InputError(f"The result would replace its input '{output.name}'. Give another file with --output.")


def settings_beside(table: Path) -> Path:
    return table.with_suffix(".settings.json")


def check_table(output: Path) -> ResultsFolder:
    """Where `features` writes a table and its settings. A table that has none beside it is other work."""
    from lungtexture.io.results_folder import LEDGER, ResultsFolder

    _require_ending(output, _TABLES)
    names = [] if settings_beside(output).exists() else [output.name]
    return ResultsFolder(output.parent, "features", names, ledger=f".{output.name}{LEDGER}")


def _require_ending(output: Path, endings: tuple[str, ...]) -> None:
    if not output.name.lower().endswith(endings):
        raise InputError(f"'{output.name}' has no known ending. Use one of: {', '.join(endings)}.")
