"""The names of the features that some settings give, with their IBSI codes and units."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lungtexture.features.catalogue import FAMILIES, Entry
from lungtexture.features.presets import SettingsLike, resolve
from lungtexture.features.settings import FeatureSettings
from lungtexture.filters import response_names

PER_VOLUME = "_per_mm3"


class Description(NamedTuple):
    name: str
    code: str
    """The IBSI's identifier; empty for a feature outside the standard."""
    unit: str
    """"1" for a pure number, "level" for a grey level, and "response" for the unit of a filtered image."""
    description: str


def feature_names(settings: SettingsLike = None, images: Iterable[str] = ()) -> list[str]:
    """The names in the order of `extract`. `images` are the names of the user's own filtered images."""
    return [row.name for row in describe(settings, images)]


def describe(settings: SettingsLike = None, images: Iterable[str] = ()) -> list[Description]:
    """A row for each feature, in the order of `extract`."""
    settings = resolve(None, settings)
    plain, divided = [], []
    for image, tag, entry in _features(settings, images):
        unit = entry.unit
        if entry.family == "ivh" and (image or (settings.ivh_bins and settings.ivh_bins.count)):
            unit = unit.replace("HU", "level")
        details = [FAMILIES[entry.family], tag.removeprefix(entry.tag)[1:], image and f"on {image}"]
        text = f"{entry.description} ({', '.join(filter(None, details))})"
        row = Description(
            f"{image}_{tag}" if image else tag, entry.code, unit.replace("HU", "response" if image else "HU"), text
        )
        plain.append(row)
        if settings.per_volume and entry.family != "morph":
            divided.append(Description(row.name + PER_VOLUME, "", f"{row.unit}/mm3", f"{text}, divided by volume"))
    return plain + divided


def _features(settings: FeatureSettings, images: Iterable[str]) -> Iterator[tuple[str, str, Entry]]:
    for tag, entry in settings.selection.tags.items():
        yield "", tag, entry
    for image in (*response_names(settings.filters), *images):
        for tag, entry in settings.filtered_selection.tags.items():
            yield image, tag, entry
