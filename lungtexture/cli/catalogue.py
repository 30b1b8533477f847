"""The commands that list what there is."""

from __future__ import annotations

import json
from typing import Annotated

import typer

from lungtexture.cli import arguments as the


def presets(name: Annotated[str | None, typer.Argument(help="Print this preset as a settings file.")] = None) -> None:
    """List the presets, or print one to start a settings file from."""
    from lungtexture.analysis import PRESETS, resolve_settings

    if name:
        typer.echo(json.dumps(resolve_settings(name).model_dump(mode="json"), indent=2))
        return
    for preset, (description, _) in PRESETS.items():
        typer.echo(f"{preset:19}{description}")


def list_features(preset: the.Preset = None, settings: the.SettingsFile = None) -> None:
    """List the features that settings give, with IBSI code and unit, as CSV."""
    import pandas as pd

    from lungtexture.analysis import resolve_settings
    from lungtexture.features import describe
    from lungtexture.io.tables import table_text

    typer.echo(table_text(pd.DataFrame(describe(resolve_settings(preset, settings).features))), nl=False)
