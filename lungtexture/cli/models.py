"""`lungtexture train` and `lungtexture predict`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lungtexture.cli.arguments import Folder
from lungtexture.cli.terminal import progress_bar, warn

Features = Annotated[Path, Argument(metavar="FEATURES", help="A feature table: ours, PyRadiomics' or any other.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The yes-or-no outcome.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The follow-up time, for survival.")]
Event = Annotated[str | None, Option(metavar="COLUMN", help="Whether follow-up ended in the event (1) or not (0).")]
Outcomes = Annotated[Path | None, Option(metavar="FILE", help="A second table with the outcomes, joined by ID.")]
Positive = Annotated[str | None, Option(metavar="VALUE", help="The value that means the event, such as 2 in 1/2.")]
_MODELS = (
    "bayes, logistic (default), lasso, linear_svm or rbf_svm; for survival cox (default), cox_lasso or survival_svm."
)


def train(
    features: Features,
    folder: Folder,
    label: Label = None,
    time: Time = None,
    event: Event = None,
    outcomes: Outcomes = None,
    positive: Positive = None,
    horizon: Annotated[float | None, Option(metavar="TIME", help="Model the label 'event by this time'.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help=_MODELS)] = None,
    case: Annotated[str | None, Option("--id", metavar="COLUMN", help="The case's ID, if not named as usual.")] = None,
    patient: Annotated[str | None, Option(metavar="COLUMN", help="The patient's ID, if not named as usual.")] = None,
    site: Annotated[str | None, Option(metavar="COLUMN", help="The site, if not named as usual.")] = None,
    volume: Annotated[
        str | None, Option(metavar="COLUMN", help="The baseline's volume, if not named as usual.")
    ] = None,
    region: Annotated[list[str] | None, Option(metavar="NAME", help="Use only this region. Repeatable.")] = None,
    only: Annotated[
        list[str] | None, Option("--features", metavar="PATTERN", help="Use only these, such as 'cm_*'. Repeatable.")
    ] = None,
    include: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also use this, such as age. Repeatable.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="PATTERN", help="Leave these out. Repeatable.")] = None,
    stable: Annotated[
        Path | None, Option(metavar="FILE", help="Use only features with 'icc' of 0.8 or more in this table.")
    ] = None,
    combat: Annotated[bool, Option("--combat", help="Harmonise the sites with ComBat.")] = False,
    quantiles: Annotated[str | None, Option(metavar="WHAT", help="Quantile-normalise: features or cases.")] = None,
    rank_sum: Annotated[float | None, Option(metavar="P", help="Keep features with a rank-sum p below this.")] = None,
    stability: Annotated[
        float | None, Option(metavar="SHARE", help="Keep features that lead in this share of half-samples.")
    ] = None,
    redundancy: Annotated[float | None, Option(metavar="RHO", help="Drop features correlated above this.")] = None,
    forward: Annotated[int | None, Option(metavar="N", help="Choose N features by forward selection.")] = None,
    strongest: Annotated[
        str | None, Option(metavar="N", help="Keep the N strongest features; or tuned, or all.")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Folds of the cross-validation (default 5).")] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Its repeats (default 5; 2 above 1000 patients).")] = None,
    permutations: Annotated[int | None, Option(metavar="N", help="For a log-rank test of the risk groups.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For the folds (default 0).")] = None,
    jobs: Annotated[int, Option(metavar="N", min=1, help="Folds to fit at once.")] = 1,
) -> None:
    """Cross-validate a model by patient, then fit it to all patients and save it."""
    from lungtexture.cohort.training import REPORT, train_files

    columns = {"positive": positive, "horizon": horizon, "id": case, "patient": patient, "site": site, "volume": volume}
    choice = {"regions": region, "features": only, "include": include, "exclude": exclude}
    steps = {"combat": combat, "quantiles": quantiles, "model": model and model.lower().replace("-", "_")}
    filters = {"rank_sum": rank_sum, "stability": stability, "redundancy": redundancy, "forward": forward}
    validation = {"folds": folds, "repeats": repeats, "permutations": permutations, "seed": seed}
    given = {**columns, **choice, **steps, **filters, "strongest": strongest, **validation}
    with progress_bar() as progress:
        training = train_files(
            features,
            folder,
            label=label,
            time=time,
            event=event,
            outcomes=outcomes,
            settings={name: value for name, value in given.items() if value is not None},
            stable=stable,
            jobs=jobs,
            progress=progress,
        )
    warn(training.warnings)
    metrics = training.metrics
    typer.echo(f"{metrics['events']} of {metrics['samples']} samples have the event: {metrics['coding']}.")
    typer.echo(f"Chosen most often: {', '.join(training.chosen.index[:5])}.")
    typer.echo(f"{training.model.validated}.\nReport: {folder / REPORT}")


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.json that `train` wrote, or its folder.")],
    features: Features,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The table of scores.")],
    outcomes: Outcomes = None,
    label: Label = None,
    time: Time = None,
    event: Event = None,
    positive: Positive = None,
    prevalence: Annotated[
        float | None, Option(metavar="SHARE", help="The share of events among such patients. It adds a probability.")
    ] = None,
) -> None:
    """Score a feature table with a saved model, and measure the model on it where the outcomes are known."""
    from lungtexture.cohort.training import metrics_path, predict_files
    from lungtexture.models.model import MEASURES

    target = {"label": label, "time": time, "event": event, "positive": positive}
    prediction = predict_files(model, features, output, outcomes=outcomes, target=target, prevalence=prevalence)
    warn(prediction.warnings)
    typer.echo(f"Scored {len(prediction.table) - prediction.unscored} of {len(prediction.table)} cases: {output}")
    if (performance := prediction.performance) and prediction.metrics:
        caveat = ", with cases that the model was trained on" if prediction.metrics["external"] is False else ""
        typer.echo(f"{MEASURES[performance.measure]} {performance.concordance}{caveat}: {metrics_path(output)}")
    if prediction.unscored:
        raise typer.Exit(1)
