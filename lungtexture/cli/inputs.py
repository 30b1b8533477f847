"""From the command line's words to the engine's objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lungtexture import io
from lungtexture.analysis import Settings, Target, resolve_settings, settings_of
from lungtexture.errors import InputError
from lungtexture.image import Point, Volume
from lungtexture.image.line import as_point

if TYPE_CHECKING:
    from lungtexture.models import Model


def settings_from(
    preset: str | None, file: Path | None, method: str | None = None, model: Model | None = None
) -> Settings:
    chosen = resolve_settings(preset, file) if model is None or preset or file else settings_of(model)
    return chosen.changed({"segmentation": {"method": method}} if method else None)


def model_from(file: Path | None) -> Model | None:
    if file is None:
        return None
    from lungtexture.cohort.training import load_model

    return load_model(file)


def lung_from(file: Path | None, names: Sequence[str] | None, ct: Volume) -> Volume | None:
    if names and file is None:
        raise InputError("--lung-name needs the file that holds the segment. Give it with --lung.")
    return io.read_lung(file, ct, names or ()) if file else None


def case_name(ct: Volume, path: Path) -> str | None:
    """DICOM's patient ID or an image file's own name. Never a folder's or an archive's, which is often a person's."""
    if ct.info.series_uid:
        return ct.info.patient_id
    return Path(path.name.removesuffix(".gz")).stem


def targets_from(
    ct: Volume, lines: Sequence[str] | None = None, mask: Path | None = None, names: Sequence[str] | None = None
) -> list[Target]:
    """A target for each line, or for each named region of the mask file. One line may go with one mask."""
    drawn = [named for source in lines or () for named in io.read_lines(source, ct)]
    if mask is None:
        if names:
            raise InputError("--name picks a segment of a mask file. Give that file with --mask.")
        if not drawn:
            raise InputError("Give the lesion, with --line=x1,y1,z1,x2,y2,z2, --line FILE or --mask FILE.")
        labels = [named.name for named in drawn]
        if "line" in labels or len(set(labels)) < len(labels):
            labels = [f"lesion-{number + 1}" for number in range(len(drawn))]
        return [
            Target(label, named.line, short_axis=named.short_axis) for label, named in zip(labels, drawn, strict=True)
        ]
    masks = [Target(name, mask=io.read_mask(mask, ct, name)) for name in names or ()]
    masks = masks or [Target(mask=io.read_mask(mask, ct))]
    if drawn and (len(drawn), len(masks)) != (1, 1):
        raise InputError("With --mask, only one lesion may have a line as well. Leave out --line.")
    return [replace(masks[0], line=drawn[0].line)] if drawn else masks


def corrected(
    targets: list[Target],
    include: Sequence[str] | None,
    exclude: Sequence[str] | None,
    short_axis: str | None,
    ct: Volume,
) -> list[Target]:
    """The one target with the user's corrections."""
    if not (include or exclude or short_axis):
        return targets
    if len(targets) > 1 or targets[0].mask is not None:
        raise InputError("--include, --exclude and --short-axis correct one line's outline. Give one line and no mask.")
    axis = io.read_line(short_axis, ct) if short_axis else targets[0].short_axis
    return [replace(targets[0], include=_points(include), exclude=_points(exclude), short_axis=axis)]


def _points(words: Sequence[str] | None) -> list[Point]:
    return [as_point(word.split(",")) for word in words or ()]
