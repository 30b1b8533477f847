"""The one settings object, its presets and its file."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from lungtexture import features
from lungtexture.errors import InputError
from lungtexture.features import FeatureSettings
from lungtexture.io.atomic import PathLike
from lungtexture.options import Options
from lungtexture.segmentation import Method
from lungtexture.shells import ShellSettings

if TYPE_CHECKING:
    from lungtexture.models import Model

FORMAT_VERSION = 1
DEFAULT_PRESET = "lung"
LARGEST_FILE_BYTES = 1_000_000


def _plain(choice: object) -> str:
    return str(choice).strip().lower()


class SegmentationSettings(Options):
    method: Annotated[Method, BeforeValidator(_plain)] = "graphcut"
    pieces: Annotated[Literal["merge", "split"], BeforeValidator(_plain)] = "merge"
    """Whether a given mask in several pieces is one lesion or one for each piece."""


class Settings(Options):
    """Everything that decides the numbers. `model_dump(mode="json")` is the content of `settings.json`."""

    version: int = FORMAT_VERSION
    segmentation: SegmentationSettings = Field(default_factory=SegmentationSettings)
    shells: ShellSettings = Field(default_factory=lambda: ShellSettings.parse())
    features: FeatureSettings = Field(default_factory=lambda: features.PRESETS[DEFAULT_PRESET])

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"this LungTexture reads version {FORMAT_VERSION}; update it to read later ones")
        return version

    @property
    def id(self) -> str:
        """A fingerprint, the `settings_id` of tables: equal settings have equal ones."""
        text = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return "s" + hashlib.sha256(text.encode()).hexdigest()[:12]


_WHOLE_LESION = {"shells": {"regions": ["whole"]}}
PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    DEFAULT_PRESET: ("IBSI features of the lesion, a 6 mm outer rind and the periconsolidative region", {}),
    "sabr-recurrence": (
        "OneCut, and five features of the periconsolidative region",
        {"segmentation": {"method": "onecut"}, "shells": {"regions": ["periconsolidative"]}},
    ),
    "rind-survival": (
        "Five regions from slice-wise 6 mm rinds that are not clipped to the lung",
        {
            "shells": {
                "regions": ["whole", "inner", "outer", "whole_plus_outer", "core"],
                "slicewise": True,
                "clip_to_lung": False,
            }
        },
    ),
    "reproducibility": (
        "Slice-wise texture of the image, its wavelet bands and LoG, in five combinations",
        _WHOLE_LESION,
    ),
    "nodule-components": (
        "HU histograms and Riesz energies of the solid and ground-glass parts",
        {"shells": {"regions": ["whole", "solid", "ground_glass"]}},
    ),
    "nodule-signature": ("750 features of a nodule, with Laws, wavelet and LoG filters", _WHOLE_LESION),
    "ibsi-digital": ("The IBSI's configuration for its digital phantom", _WHOLE_LESION),
    **{f"ibsi-{letter}": (f"The IBSI's configuration {letter.upper()}", _WHOLE_LESION) for letter in "abcde"},
}
"""Each preset's description, and what it sets besides the feature preset of the same name."""


def resolve_settings(
    preset: str | None = None, settings: Settings | Mapping[str, Any] | PathLike | None = None
) -> Settings:
    """Lay `settings` (a dictionary or a JSON file) over a preset, which they may also name under "preset"."""
    if isinstance(settings, Settings) and preset is None:
        return settings
    if isinstance(settings, Settings):
        settings = settings.model_dump()
    if not isinstance(settings, Mapping | str | os.PathLike | None):
        raise InputError(f"The settings are given as {type(settings).__name__}. Give a dictionary, a file or Settings.")
    changes = dict(settings or {}) if settings is None or isinstance(settings, Mapping) else _read(Path(settings))
    if "version" in changes:  # First, since a later version's presets and keys would look like mistakes.
        Settings.parse({"version": changes["version"]})
    named = changes.pop("preset", None)
    name = _plain(preset or named or DEFAULT_PRESET)
    if named and _plain(named) != name:
        raise InputError(f"The settings name the preset '{named}', but '{preset}' is asked for. Leave one out.")
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    return Settings.parse({**PRESETS[name][1], "features": features.PRESETS[name]}).changed(changes)


def settings_of(model: Model) -> Settings:
    """The settings with which a lesion must be measured for this model."""
    if model.extraction is None:
        raise InputError(
            "This model does not carry its extraction settings, so it can score tables but not a scan. "
            "Train it on a features.csv that has its settings.json beside it."
        )
    return resolve_settings(None, model.extraction)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError("it is larger than 1 MB")
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        if not isinstance(content, dict):
            raise InputError("it holds no group of settings")
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"The settings file '{path.name}' can't be read: {cause}. "
            "It must be JSON in UTF-8, as `lungtexture presets NAME` prints it."
        ) from None
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    group: dict[str, Any] = {}
    for key, value in pairs:
        if key in group:
            raise InputError(f"'{key}' is given twice")
        group[key] = value
    return group
