"""Shell settings to and from the window's controls."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from lungtexture.errors import InputError

REGIONS = ("whole", "inner", "outer", "whole_plus_outer", "core", "periconsolidative", "solid", "ground_glass")
NUMBERS = ("inner_mm", "outer_mm", "periconsolidative_mm", "solid_hu")
SWITCHES = ("clip_to_lung", "slicewise")
"""Each of these is also the name of its widget."""
CONSOLIDATIONS = (None, "solid", "mask")
"""In the order of the Designer file's list. The first leaves it to the method."""

_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_BAND = re.compile(rf"{_NUMBER}\s*(?:to|-|–|\.\.)\s*{_NUMBER}\s*(?:mm)?", re.IGNORECASE)


def read(ui: Any) -> dict[str, Any]:
    consolidation = CONSOLIDATIONS[ui.consolidation.currentIndex]
    return {
        "regions": [name for name in REGIONS if getattr(ui, name).checked],
        "bands_mm": parse_bands(ui.bands.text),
        **{name: getattr(ui, name).value for name in NUMBERS},
        **{name: getattr(ui, name).checked for name in SWITCHES},
        **({"consolidation": consolidation} if consolidation else {}),
        "sphere": "line" if ui.sphere.checked else "mask",
    }


def write(ui: Any, settings: dict[str, Any]) -> None:
    for name in REGIONS:
        getattr(ui, name).checked = name in settings["regions"]
    ui.bands.text = "; ".join(f"{low:g} to {high:g}" for low, high in settings["bands_mm"])
    for name in NUMBERS:
        getattr(ui, name).value = settings[name]
    for name in SWITCHES:
        getattr(ui, name).checked = settings[name]
    ui.consolidation.currentIndex = CONSOLIDATIONS.index(settings.get("consolidation"))
    ui.sphere.checked = settings.get("sphere", "line") == "line"  # Scenes of version 1 do not name it.


def on_change(ui: Any, changed: Callable[[], None]) -> None:
    for name in (*REGIONS, *SWITCHES, "sphere"):
        getattr(ui, name).connect("toggled(bool)", changed)
    for name in NUMBERS:
        getattr(ui, name).connect("valueChanged(double)", changed)
    ui.bands.connect("textChanged(QString)", changed)
    ui.consolidation.connect("currentIndexChanged(int)", changed)


def agree(shown: dict[str, Any], built_with: dict[str, Any]) -> bool:
    """Whether the shells were built as the controls say."""
    return all(_unordered(value) == _unordered(built_with.get(name, value)) for name, value in shown.items())


def _unordered(value: Any) -> Any:
    return frozenset(map(_unordered, value)) if isinstance(value, list) else value


def parse_bands(text: str) -> list[list[float]]:
    """Read bands such as "0 to 3; 3 to 6; -3 to 0"."""
    bands = []
    for words in filter(None, map(str.strip, re.split(r"[;,]", text.replace("−", "-")))):
        match = _BAND.fullmatch(words)
        if not match:
            problem = _("'{words}' is not a band. Write bands in millimetres, such as: 0 to 2.5; 2.5 to 5; -3 to 0")
            raise InputError(problem.format(words=words))
        bands.append([float(match[1]), float(match[2])])
    return bands
