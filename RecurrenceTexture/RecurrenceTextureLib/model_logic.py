"""Train and keep models, and run the published studies. `analyze(model=...)` applies a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lungtexture.bridge.engine import background, interactive
from lungtexture.bridge.logic import FilePath, Logic
from lungtexture.bridge.steps import Steps, blocking


class ModelLogic(Logic):
    @blocking
    def outcome_columns(self, table: FilePath) -> Steps[list[str]]:
        """The columns of a table file that are neither features nor LungTexture's own."""
        return (yield from interactive.call("models.outcome_columns", "Reading the table", path=table))

    @blocking
    def train(
        self,
        features: FilePath,
        folder: FilePath,
        *,
        label: str | None = None,
        time: str | None = None,
        event: str | None = None,
        outcomes: FilePath | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Steps[dict[str, Any]]:
        """As `lungtexture train`. Returns the paths `model` and `report`, the `metrics`, `warnings` and a `plot`."""
        options = {"label": label, "time": time, "event": event, "outcomes": outcomes, "settings": settings}
        return (yield from background.call("models.train", "Training", features=features, folder=folder, **options))

    @blocking
    def describe_model(self, model: FilePath) -> Steps[dict[str, Any]]:
        """A saved model's `description`, validated `performance` and `warnings`."""
        return (yield from interactive.call("models.describe", "Reading the model", path=model))

    @blocking
    def save_model(self, model: FilePath, destination: FilePath) -> Steps[None]:
        """Copy a model to a file of its own, which holds all that is needed to apply it."""
        yield from interactive.call("models.copy", "Saving the model", path=model, destination=destination)

    @blocking
    def studies(self) -> Steps[dict[str, str]]:
        """Each published study's description."""
        return (yield from interactive.call("studies.names", "Listing the studies"))

    @blocking
    def run_study(self, name: str, cases: FilePath, folder: FilePath, **options: Any) -> Steps[dict[str, Any]]:
        """As `lungtexture study`. Returns the path of the `report`, a `summary`, `metrics` and `warnings`."""
        return (yield from background.call("studies.run", "Starting", name=name, cases=cases, folder=folder, **options))
