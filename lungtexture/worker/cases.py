"""Tasks on the case on screen: its shells, its analysis and its maps."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from lungtexture import analysis, features, shells
from lungtexture.analysis import CaseResult, LesionResult, Settings, Target, published
from lungtexture.image import Grid, Volume
from lungtexture.io.placement import place
from lungtexture.progress import Progress
from lungtexture.worker.models import load
from lungtexture.worker.scans import corners, on_scan, scanned

Fields = dict[str, Any]


def presets(progress: Progress) -> dict[str, str]:
    """Each preset's description."""
    return {name: description for name, (description, _) in analysis.PRESETS.items()}


def resolve(progress: Progress, preset: str | None, settings: Fields | str | None, changes: Fields | None) -> Fields:
    """The content of `settings.json`."""
    return analysis.resolve_settings(preset, settings).changed(changes).model_dump(mode="json")


def working_box(progress: Progress, grid: Grid, targets: list[Fields], settings: Fields) -> tuple[list[int], list[int]]:
    placed = [Target(**{**each, "mask": place(each["mask"], grid, each["name"])}) for each in targets]
    return corners(analysis.working_box(grid, placed, Settings.parse(settings)))


def build_shells(
    progress: Progress, crop: Volume, targets: list[Fields], others: list[Volume], lung: Volume | None, settings: Fields
) -> Fields:
    ct, chosen = scanned(crop), Settings.parse(settings)
    outlines = [analysis.outline(ct, _target(each, crop), chosen, lung)[0] for each in targets]
    regions, rows, warnings = [], [], [*ct.info.notes, *(lung.info.notes if lung is not None else ())]
    for number, lesion in enumerate(outlines):
        progress(number / len(outlines), f"Building the shells of {lesion.name}")
        neighbours = [*others, *(other.mask for other in outlines if other is not lesion)]
        built = analysis.shells_of(ct, lesion, chosen, lung, neighbours)
        regions.append(built.regions)
        rows += [_volume_row(lesion.name, region, built) for region in chosen.shells.names]
        warnings += [f"{lesion.name}: {text}" for text in (*lesion.warnings, *built.warnings)]
    return {"regions": regions, "rows": rows, "warnings": warnings}


def analyze(
    progress: Progress,
    crop: Volume,
    targets: list[Fields],
    settings: Fields,
    model: str | None,
    folder: str | None,
    **options: Any,
) -> Fields:
    """`options` are those of `analysis.analyze`. The report is returned, and with `folder` all results are written."""
    from lungtexture.report import results
    from lungtexture.report.case import case_report

    chosen = Settings.parse(settings)
    result = analysis.analyze(
        scanned(crop),
        [_noting_other_method(_target(each, crop), chosen) for each in targets],
        chosen,
        model=load(model) if model else None,
        progress=lambda done, step: progress(0.6 * done, step),
        **options,
    )
    progress(0.6, "Writing the report")
    notes = results.write_results(result, folder) if folder else []
    return {
        "report": Path(folder, results.REPORT).read_text(encoding="utf-8") if folder else case_report(result),
        "rows": result.rows(),
        "warnings": [*result.all_warnings(), *notes],
        "regions": {lesion.name: _built_in(lesion, chosen) for lesion in result.lesions},
        "lesions": [_summary(result, lesion) for lesion in result.lesions],
    }


def feature_map(progress: Progress, crop: Volume, masks: dict[str, Volume], feature: str, options: Fields) -> Volume:
    """One map of all the masks together, NaN outside them."""
    inside = np.logical_or.reduce([on_scan(mask, crop, name).array for name, mask in masks.items()])
    values = features.feature_map(scanned(crop), crop.with_array(inside), feature, progress=progress, **options)
    return Volume(np.where(inside, values.array, np.nan), crop.grid)


def _target(fields: Fields, crop: Volume) -> Target:
    regions = {name: on_scan(mask, crop, name) for name, mask in fields.get("regions", {}).items()}
    warnings = tuple(text for text in fields.get("warnings", ()) if text not in crop.info.notes)
    mask = on_scan(fields["mask"], crop, fields["name"])
    return Target(**{**fields, "mask": mask, "regions": regions, "warnings": warnings})


def _noting_other_method(target: Target, settings: Settings) -> Target:
    wanted = settings.segmentation.method
    if target.method in (None, wanted):
        return target
    note = f"It was outlined by {target.method}, but the settings name {wanted}. Choose that method in SemiAutoSeg."
    return replace(target, warnings=(*target.warnings, note))


def _volume_row(lesion: str, region: str, built: shells.Shells) -> Fields:
    volume = built.regions[region].volume_mm3() if region in built.regions else None
    return {"lesion": lesion, "region": region, "volume_mm3": volume, "share_lost": built.share_lost.get(region)}


def _built_in(lesion: LesionResult, settings: Settings) -> dict[str, Volume]:
    return {name: mask for name, mask in lesion.regions.items() if name in settings.shells.names}


def _summary(result: CaseResult, lesion: LesionResult) -> Fields:
    """What the panel shows of a lesion."""
    from lungtexture.report.published import plot
    from lungtexture.worker.pictures import panel_picture

    values = dict(lesion.features[published.REGION]) if published.REGION in lesion.regions else {}
    has_values = published.LABELS.keys() <= values.keys()
    figure = plot(values, result.months, stacked=True) if has_values and published.periods(result.months) else None
    differences = [item for item in published.protocol(result.ct) if item.differs]
    return {
        "name": lesion.name,
        "long_axis_mm": lesion.measures.long_axis_mm,
        "short_axis_mm": lesion.measures.short_axis_mm,
        "volume_mm3": lesion.measures.volume_mm3,
        "score": lesion.score and asdict(lesion.score),
        "has_published_features": has_values,
        "plot": figure and panel_picture(figure),
        "differences": [f"{item.name.lower()} {item.scan} (paper: {item.paper})" for item in differences],
    }
