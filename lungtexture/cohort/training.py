"""`train` and `predict` from files to files, and the model file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from lungtexture import models
from lungtexture.errors import InputError
from lungtexture.io.atomic import PathLike, json_text, write_json, write_text, write_together
from lungtexture.io.tables import find_column, read_table, table_text, write_table
from lungtexture.models import Model, Prediction, Training, TrainSettings
from lungtexture.models.data.parsing import as_numbers, as_text
from lungtexture.models.data.roles import named_column, settings_id
from lungtexture.progress import Progress, silent

MODEL, METRICS, REPORT, SCORES, EXTRACTION = (
    "model.json",
    "metrics.json",
    "report.html",
    "scores.csv",
    "extraction.json",
)
LARGEST_MODEL_BYTES = 1_000_000_000
STABLE_ICC = 0.8


def save_model(model: Model, path: PathLike) -> None:
    write_text(path, model.model_dump_json() + "\n")


def load_model(path: PathLike) -> Model:
    """Read a model file, or the one in a folder that `train` wrote. Nothing in it is run."""
    path = Path(path)
    path = path / MODEL if path.is_dir() else path
    try:
        if path.stat().st_size > LARGEST_MODEL_BYTES:
            raise InputError(f"It is larger than {LARGEST_MODEL_BYTES:,} bytes. Train on fewer features.")
        return Model.from_dict(json.loads(path.read_bytes()))
    except InputError as error:
        raise InputError(f"'{path.name}': {error}") from None
    except OSError as error:
        raise InputError(f"'{path.name}' could not be read: {error.strerror or error}. Check the path.") from None
    except (ValueError, RecursionError):
        raise InputError(f"'{path.name}' is not JSON, or is cut short. Give the {MODEL} that `train` wrote.") from None


def train_files(
    features: PathLike,
    folder: PathLike,
    *,
    label: str | None = None,
    time: str | None = None,
    event: str | None = None,
    outcomes: PathLike | None = None,
    settings: TrainSettings | Mapping[str, Any] | None = None,
    stable: PathLike | None = None,
    jobs: int = 1,
    progress: Progress = silent,
) -> Training:
    """Train, and write the report, the model, its metrics and the out-of-fold scores to `folder`.

    The model carries the `settings.json` beside `features`, if the table was made with it. `stable` is a table with
    the columns `feature` and `icc`: only features that reach `STABLE_ICC` there are used.
    """
    folder, settings = Path(folder), TrainSettings.parse(settings)
    _check_folder(folder)
    _keep_inputs([folder / SCORES], [features, outcomes, stable])
    ids = settings.text_columns
    table = read_table(features, text=ids)
    if stable is not None:
        settings = settings.changed({"stable": _stable_features(read_table(stable))})
    extraction = _extraction(Path(features).with_name("settings.json"), table)
    training = models.train(
        table,
        label=label,
        time=time,
        event=event,
        outcomes=None if outcomes is None else read_table(outcomes, text=ids),
        settings=settings,
        extraction=extraction,
        jobs=jobs,
        progress=progress,
    )
    if extraction is None and "settings_id" in table:
        note = "The table's settings.json is not beside it, so the model can score tables but not a new scan."
        training = replace(training, dataset=replace(training.dataset, warnings=(*training.dataset.warnings, note)))
    write_training(training, folder)
    return training


def write_training(training: Training, folder: PathLike) -> None:
    from lungtexture.report.training import training_report

    folder, extraction = Path(folder), training.model.extraction
    texts = {
        MODEL: training.model.model_dump_json() + "\n",
        METRICS: json_text(training.metrics),
        SCORES: table_text(training.scores),
        REPORT: training_report(training),
    } | ({} if extraction is None else {EXTRACTION: json_text(extraction)})
    write_together({folder / name: text for name, text in texts.items()})
    if extraction is None:
        (folder / EXTRACTION).unlink(missing_ok=True)


def predict_files(
    model: PathLike,
    features: PathLike,
    output: PathLike,
    *,
    outcomes: PathLike | None = None,
    target: Mapping[str, str | None] | None = None,
    prevalence: float | None = None,
) -> Prediction:
    """Write the scores to `output`; and, where outcomes are known, the figures to `metrics_path(output)`."""
    loaded = load_model(model)
    _keep_inputs([output, metrics_path(output)], [model, Path(model) / MODEL, features, outcomes])
    if Path(output).name == SCORES and Path(output).with_name(MODEL).exists():
        raise InputError(f"'{SCORES}' beside a model holds its cross-validated scores. Choose another name or folder.")
    if Path(output).suffix.lower() not in (".csv", ".tsv", ".gz", ".xlsx"):
        raise InputError(f"'{Path(output).name}' is no name for a table. Give one that ends in .csv, .tsv or .xlsx.")
    ids = loaded.training_settings.text_columns
    known = None if outcomes is None else read_table(outcomes, text=ids)
    prediction = models.predict(
        loaded, read_table(features, text=ids), outcomes=known, target=target, prevalence=prevalence
    )
    write_table(prediction.table, output)
    if prediction.metrics is None:
        metrics_path(output).unlink(missing_ok=True)
    else:
        write_json(metrics_path(output), prediction.metrics)
    return prediction


def metrics_path(output: PathLike) -> Path:
    return Path(output).with_suffix(f".{METRICS}")


def _check_folder(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"'{folder.name}' is a file. Give a folder for the results.")
    nearest = next(path for path in (folder, *folder.resolve().parents) if os.access(path, os.F_OK))
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The results can't be written to '{folder.name}'. Choose a folder that you can write to.")
    if not (folder / MODEL).exists() and (
        taken := [name for name in (REPORT, METRICS, SCORES, EXTRACTION) if (folder / name).exists()]
    ):
        raise InputError(
            f"The folder holds a {taken[0]} of other work, which would be replaced. Choose another folder."
        )


def _keep_inputs(outputs: list[PathLike], inputs: list[PathLike | None]) -> None:
    read = {Path(path).resolve() for path in inputs if path is not None}
    for output in map(Path, outputs):
        if output.resolve() in read:
            raise InputError(f"'{output.name}' is an input, and the results would replace it. Write them elsewhere.")


def _extraction(path: Path, table: pd.DataFrame) -> dict[str, Any] | None:
    """The settings in `path`, if they are the ones that the table was made with."""
    if not (path.is_file() and find_column(table, "settings_id")):
        return None
    from lungtexture.analysis.settings import resolve_settings

    settings = resolve_settings(settings=path)
    return settings.model_dump(mode="json") if settings.id == settings_id(table) else None


def _stable_features(agreement: pd.DataFrame) -> list[str]:
    """`region/feature` where the table has regions. A feature that is listed several times must always be stable."""
    names = as_text(agreement[named_column(agreement, "feature", "names of the stable features")])
    if region := find_column(agreement, "region"):
        names = as_text(agreement[region]) + "/" + names
    icc = as_numbers(agreement[[named_column(agreement, "icc", "stability")]]).iloc[:, 0]
    stable = (icc >= STABLE_ICC).groupby(names).all()
    if not stable.any():
        raise InputError(f"No feature reaches an ICC of {STABLE_ICC}. Train without the table of stable features.")
    return list(stable.index[stable])
