"""An output file is refused before the work, and never replaces what its user made."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from lungtexture.cli.terminal import warn
from lungtexture.errors import InputError

if TYPE_CHECKING:
    from lungtexture.io.results_folder import Content, ResultsFolder

SEGMENTS = ".seg.nrrd"
_IMAGES = (".nrrd", ".nii", ".nii.gz", ".mha")
_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")


def holds_segments(path: Path) -> bool:
    return path.name.lower().endswith(SEGMENTS)


def check_image(output: Path, *inputs: Path | None, endings: tuple[str, ...] = _IMAGES) -> Callable[[Content], None]:
    """Returns the function that saves the result, as a results folder does."""
    from lungtexture.io.results_folder import single_file

    _require_ending(output, endings)
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise InputError(f"The result would replace its input '{output.name}'. Give another file with --output.")
    place = single_file(output)
    return lambda content: warn(place.write({output.name: content}))


def settings_beside(table: Path) -> Path:
    return table.with_suffix(".settings.json")


def check_table(output: Path) -> ResultsFolder:
    """Where `features` writes a table and its settings. A table that has none beside it is other work."""
    from lungtexture.io.results_folder import single_file

    _require_ending(output, _TABLES)
    return single_file(output, "features", [] if settings_beside(output).exists() else [output.name])


def _require_ending(output: Path, endings: tuple[str, ...]) -> None:
    if not output.name.lower().endswith(endings):
        raise InputError(f"'{output.name}' has no known ending. Use one of: {', '.join(endings)}.")
