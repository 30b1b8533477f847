"""`lungtexture compare`."""

from __future__ import annotations

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lungtexture.cli import arguments as the
from lungtexture.cli.terminal import warn
from lungtexture.errors import InputError

if TYPE_CHECKING:
    from lungtexture.image import Volume


def compare(
    mask: the.Mask,
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help="The mask that counts as the truth.")],
    name: Annotated[str | None, typer.Option(help="The segment, structure or label of MASK.")] = None,
    reference_name: Annotated[str | None, typer.Option(help="The same for REFERENCE.")] = None,
    ct: Annotated[Path | None, typer.Option(help="Compare on this scan's voxels. DICOM masks need it.")] = None,
    series: the.Series = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A .json file. Default: print it.")
    ] = None,
) -> None:
    """Compare two masks: Dice, F1, precision, recall, boundary distances and volume difference."""
    from lungtexture import io
    from lungtexture.io.atomic import write_json
    from lungtexture.segmentation import comparison

    if output is not None and output.suffix.lower() != ".json":
        raise InputError(f"The comparison is written as JSON. End '{output.name}' with .json.")
    scan = io.read_ct(ct, series=series) if ct else None
    found = io.read_mask(mask, scan or _own_grid(mask), name)
    truth = io.read_mask(reference, scan or _own_grid(reference), reference_name)
    result = asdict(comparison.compare(found, truth))
    warn(dict.fromkeys([*found.on_grid(truth.grid).info.notes, *truth.info.notes]))
    if not result["dice"]:
        warn(["The masks do not overlap. Check that both were drawn on the same scan."])
    figures = {key: round(value, 6) if math.isfinite(value) else None for key, value in result.items()}
    if output is None:
        typer.echo(json.dumps(figures, indent=2))
    else:
        write_json(output, figures)


def _own_grid(path: Path) -> Volume:
    """A stand-in for the scan: the voxels of the mask's own file."""
    from lungtexture.image import Volume
    from lungtexture.io.files import DICOM_KINDS, kind_of, reading
    from lungtexture.io.images import open_image

    with reading(path):
        if kind_of(path) in DICOM_KINDS:
            raise InputError("An RTSTRUCT or DICOM SEG needs the scan that it was drawn on. Give it with --ct.")
        return Volume.empty_mask(open_image(path).grid)
