"""CT + lines or masks -> lesions -> shells -> features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lungtexture import features, segmentation, shells
from lungtexture.analysis.outlines import Outline, outline
from lungtexture.analysis.result import CaseResult, LesionResult, segment_name
from lungtexture.analysis.settings import Settings, resolve_settings, settings_of
from lungtexture.analysis.target import Target
from lungtexture.errors import InputError
from lungtexture.features import Features
from lungtexture.image import Box, Grid, RecistLine, Volume
from lungtexture.image.checks import require_ct, require_volume
from lungtexture.io import check_hounsfield
from lungtexture.io.atomic import PathLike
from lungtexture.progress import Progress, silent

if TYPE_CHECKING:
    from lungtexture.models import Model

LONGEST_FOLLOW_UP_MONTHS = 600

TargetLike = Target | RecistLine | Volume | segmentation.Lesion
Targets = TargetLike | Sequence[TargetLike]


def analyze(
    ct: Volume,
    targets: Targets,
    settings: Settings | Mapping[str, Any] | PathLike | None = None,
    *,
    preset: str | None = None,
    case: str | None = None,
    months: float | None = None,
    lung: Volume | None = None,
    images: Mapping[str, Volume] | None = None,
    others: Sequence[Volume] = (),
    model: Model | None = None,
    prevalence: float | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> CaseResult:
    """Analyse the lesions of one scan. Each is a line, a mask or a `Target`, and stays out of the others' shells.

    `months` is the time since SABR, which picks the published groups. `lung` replaces the lung that would be found,
    `images` are the user's own filtered images by name, and `others` are further lesions that shells leave out.
    A `model` brings its own settings and scores each lesion; `prevalence` turns its score into a probability.
    """
    _check(ct, months, lung, others)
    _check_model(model, prevalence)
    if ct.info.source is None and ct.parent is None:  # Neither read by `read_ct`, nor cut from a checked scan.
        ct = check_hounsfield(ct)
    if model is not None and preset is None and settings is None:
        settings = settings_of(model)
    settings = resolve_settings(preset, settings)
    progress(0.0, "Outlining")
    outlines = outline_all(ct, targets, settings, lung)
    lesions = []
    for number, lesion in enumerate(outlines):
        progress((number + 0.3) / len(outlines), f"Measuring {lesion.name}")
        neighbours = [*others, *(other.mask for other in outlines if other is not lesion)]
        with _naming(lesion.name, len(outlines)):
            lesions.append(_measure(ct, lesion, settings, lung, neighbours, images or {}, threads))
    progress(1.0, "Measured")
    warnings = tuple(dict.fromkeys((*ct.info.notes, *(lung.info.notes if lung is not None else ()))))
    result = CaseResult(str(case or ct.info.patient_id or "case"), ct, settings, months, tuple(lesions), warnings)
    return result if model is None else _scored(result, model, prevalence)


def outline_all(ct: Volume, targets: Targets, settings: Settings, lung: Volume | None = None) -> list[Outline]:
    """Every target's lesions. One that can't be outlined stops all, since the others' shells must leave it out."""
    given, outlines = _as_targets(targets), []
    for target in given:
        with _naming(target.name, len(given)):
            outlines += outline(ct, target, settings, lung)
    _require_distinct(outlines, settings)
    return outlines


def working_box(grid: Grid, targets: Targets, settings: Settings) -> Box:
    """All of the scan that `analyze` reads. A crop to it that remembers its parent gives the scan's numbers."""
    corners = []
    for target in _as_targets(targets):
        for mask in (target.mask, *target.regions.values()):
            if mask is not None and mask.count():
                corners.append(mask.tight().grid.corners())
        if target.mask is None and target.line is not None:
            corners.append(
                grid.crop(grid.box_around(target.line.midpoint, segmentation.reach_mm(target.line))).corners()
            )
    if not corners:
        raise InputError("The lesion's mask is empty. Check that the right segment is chosen.")
    margin_mm = shells.reach_mm(settings.shells) + features.reach_mm(settings.features, grid.spacing)
    return grid.box_around(np.concatenate(corners), margin_mm)


def shells_of(
    ct: Volume, lesion: Outline, settings: Settings, lung: Volume | None = None, neighbours: Sequence[Volume] = ()
) -> shells.Shells:
    line = lesion.line if settings.shells.sphere == "line" else None
    return shells.build_shells(ct, lesion.mask, settings.shells, line=line, lung=lung, others=neighbours)


def _check(ct: Volume, months: float | None, lung: Volume | None, others: Sequence[Volume]) -> None:
    require_ct(ct)
    if months is not None and not (isinstance(months, Real) and abs(months) <= LONGEST_FOLLOW_UP_MONTHS):
        raise InputError(
            f"The time since SABR is {months!r} months. Give a number up to {LONGEST_FOLLOW_UP_MONTHS}, or none."
        )
    if lung is not None:
        require_volume(lung, "The lung")
    if not isinstance(others, Sequence):
        raise InputError(f"'others' is given as {type(others).__name__}. Give a list of masks.")
    for other in others:
        require_volume(other, "One of the other lesions")


def _check_model(model: Model | None, prevalence: float | None) -> None:
    if model is None:
        if prevalence is not None:
            raise InputError("A prevalence belongs to a model's probability. Give the model too.")
        return
    from lungtexture.models import Model

    if not isinstance(model, Model):
        raise InputError(f"The model is given as {type(model).__name__}. Give what load_model returns.")


@contextmanager
def _naming(lesion: str, lesions: int) -> Iterator[None]:
    """Say which of several lesions is refused."""
    try:
        yield
    except InputError as error:
        if lesions == 1:
            raise
        raise InputError(f"{lesion}: {error}") from error


def _as_targets(targets: Targets) -> list[Target]:
    given = list(targets) if isinstance(targets, Sequence) else [targets]
    if not given:
        raise InputError("There is no lesion to analyse. Give a line or a mask.")
    return [_as_target(target, f"lesion-{number}") for number, target in enumerate(given, start=1)]


def _as_target(target: object, name: str) -> Target:
    match target:
        case Target():
            return target
        case RecistLine():
            return Target(name, line=target)
        case Volume():
            return Target(name, mask=target)
        case segmentation.Lesion():
            return Target(name, line=target.line, mask=target.mask, method=target.method, warnings=target.warnings)
    raise InputError(f"A lesion is given as {type(target).__name__}. Give a RecistLine, a mask or a Target.")


def _require_distinct(outlines: list[Outline], settings: Settings) -> None:
    names = [lesion.name for lesion in outlines]
    for lesion in outlines:
        if names.count(lesion.name) > 1:
            raise InputError(f"Several lesions are named '{lesion.name}'. Give each its own name.")
        for region in (*settings.shells.names, *lesion.regions):
            if region != "whole" and (name := segment_name(lesion.name, region)) in names:
                raise InputError(f"'{name}' is the name of a region of '{lesion.name}'. Leave it out, or rename it.")


def _measure(
    ct: Volume,
    lesion: Outline,
    settings: Settings,
    lung: Volume | None,
    neighbours: Sequence[Volume],
    images: Mapping[str, Volume],
    threads: int | None,
) -> LesionResult:
    measures = segmentation.measure(ct, lesion.mask, solid_hu=settings.shells.solid_hu)
    built = shells_of(ct, lesion, settings, lung, neighbours)
    if clash := set(lesion.regions) & {"whole", *settings.shells.names}:
        raise InputError(f"Your region '{clash.pop()}' has the name of a built-in one. Rename it.")
    regions = {**built, **lesion.regions}
    values = features.extract_regions(ct, regions, settings.features, images=images, threads=threads)
    for name, reason in built.absent.items():
        names = features.feature_names(settings.features, images)
        values[name] = Features(dict.fromkeys(names, np.nan), dict.fromkeys(names, reason))
    warnings = [*lesion.warnings, *built.warnings]
    warnings += [f"Region '{name}': {text}" for name, found in values.items() for text in found.warnings]
    return LesionResult(
        name=lesion.name,
        line=lesion.line,
        mask=lesion.mask,
        outline=lesion.source,
        measures=measures,
        regions=regions,
        share_lost=built.share_lost,
        features={name: values[name] for name in (*settings.shells.names, *lesion.regions)},
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _scored(result: CaseResult, model: Model, prevalence: float | None) -> CaseResult:
    from lungtexture.models import score_lesions

    scores = score_lesions(model, result.table(), prevalence=prevalence)
    by_name = {score.lesion: score for score in scores}
    return replace(result, lesions=tuple(replace(each, score=by_name[each.name.strip()]) for each in result.lesions))
