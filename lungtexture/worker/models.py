"""Tasks of RecurrenceTexture's classifier section. scikit-learn is imported only when one of them runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from lungtexture import columns
from lungtexture.analysis import settings_of
from lungtexture.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lungtexture.models import Model, Training


def outcome_columns(progress: Progress, path: str) -> list[str]:
    """The columns of a table that might hold an outcome."""
    from lungtexture.io.tables import read_table

    names = map(str, read_table(path).columns)
    return [name for name in names if name not in columns.RESERVED and not columns.is_feature_name(name)]


def train(progress: Progress, features: str, folder: str, **options: Any) -> dict[str, Any]:
    from lungtexture.cohort import training as files
    from lungtexture.worker.pictures import panel_picture

    training = files.train_files(features, folder, progress=progress, **options)
    return {
        "model": Path(folder, files.MODEL),
        "report": Path(folder, files.REPORT),
        "metrics": training.metrics,
        "performance": str(training.model.validated),
        "warnings": training.warnings,
        "plot": panel_picture(_figure(training)),
    }


def describe(progress: Progress, path: str) -> dict[str, Any]:
    from lungtexture.cohort.training import load_model

    model = load_model(path)
    return {"description": model.description, "performance": str(model.validated), "warnings": model.warnings}


def copy(progress: Progress, path: str, destination: str) -> None:
    from lungtexture.cohort.training import load_model, save_model

    save_model(load_model(path), destination)


def extraction(progress: Progress, path: str) -> dict[str, Any]:
    """The settings with which a lesion must be measured for this model."""
    return settings_of(load(path)).model_dump(mode="json")


def load(path: str) -> Model:
    from lungtexture.cohort.training import load_model

    return load_model(path)


def _figure(training: Training) -> Figure:
    """ROC curves for a label, and Kaplan-Meier curves for survival."""
    from lungtexture.models import risk_groups
    from lungtexture.report.training_figures import kaplan_meier_figure, roc_figure

    dataset, validation = training.dataset, training.validation
    if validation.measure == "auc":
        return roc_figure({"Model": validation} | ({"Volume": training.baseline} if training.baseline else {}))
    assert dataset.follow_up is not None
    high, low = risk_groups(dataset.follow_up, validation.scores, dataset.patients)
    figure = kaplan_meier_figure({"High risk": high, "Low risk": low}, str(dataset.target.time))
    figure.set_size_inches(4.4, 3.8)
    return figure
