"""Refusals of an output file, which come before the work."""

from __future__ import annotations

from pathlib import Path

from lungtexture.errors import InputError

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


def check_table(output: Path) -> None:
    """Only a table that `features` wrote, and so has its settings beside it, may be replaced."""
    _require_ending(output, _TABLES)
    if output.exists() and not settings_beside(output).exists():
        raise InputError(f"'{output.name}' is a table of other work, which would be replaced. Choose another name.")


def _require_ending(output: Path, endings: tuple[str, ...]) -> None:
    if not output.name.lower().endswith(endings):
        raise InputError(f"'{output.name}' has no known ending. Use one of: {', '.join(endings)}.")
