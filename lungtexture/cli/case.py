"""`analyze`: one scan from end to end."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from lungtexture.cli import arguments as the
from lungtexture.cli.terminal import progress_bar, warn


def analyze(
    ct: the.Ct,
    output: the.Folder,
    line: the.Lines = None,
    mask: Annotated[Path | None, typer.Option(metavar="FILE", help="The lesion's mask, in place of a line.")] = None,
    name: the.Names = None,
    months: Annotated[float | None, typer.Option(help="Months since SABR; it picks the published groups.")] = None,
    case: Annotated[str | None, typer.Option(help="The case's ID. Default: the patient ID or the file's name.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply a saved model, with its settings.")] = None,
    prevalence: Annotated[
        float | None, typer.Option(help="The share of events among such patients, 0 to 1. It gives a probability.")
    ] = None,
    preset: the.Preset = None,
    settings: the.SettingsFile = None,
    method: the.Method = None,
    include: the.Include = None,
    exclude: the.Exclude = None,
    short_axis: the.ShortAxis = None,
    lung: the.Lung = None,
    lung_name: the.LungNames = None,
    series: the.Series = None,
) -> None:
    """From a CT and a RECIST line to a segmentation, features and a report."""
    from lungtexture import analysis, io
    from lungtexture.cli import inputs
    from lungtexture.report import results

    results.check_folder(output)
    trained = inputs.model_from(model)
    chosen = inputs.settings_from(preset, settings, method, trained)
    with progress_bar() as progress:
        progress(0, "Reading the scan")
        scan = io.read_ct(ct, series=series)
        result = analysis.analyze(
            scan,
            inputs.corrected(inputs.targets_from(scan, line, mask, name), include, exclude, short_axis, scan),
            chosen,
            case=case or inputs.case_name(scan, ct),
            months=months,
            lung=inputs.lung_from(lung, lung_name, scan),
            model=trained,
            prevalence=prevalence,
            progress=lambda done, step: progress(0.2 + 0.6 * done, step),
        )
        progress(0.8, "Writing the report")
        notes = results.write_results(result, output)
    warn([*result.all_warnings(), *notes])
    warn(f"{lesion.name}: {flag}" for lesion in result.lesions if lesion.score for flag in lesion.score.flags)
    for lesion in result.lesions:
        if lesion.score and lesion.score.score is not None:
            typer.echo(f"{lesion.name}: score {lesion.score.score:.2f}, threshold {lesion.score.threshold:.2f}")
    typer.echo(output / results.REPORT)
