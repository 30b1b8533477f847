"""Figures for Slicer's panel, which has no matplotlib."""

from __future__ import annotations

import base64
import io

from matplotlib.figure import Figure

WIDTH_PIXELS = 760
"""Twice the room in the panel, for sharpness on dense screens."""


def panel_picture(figure: Figure) -> str:
    """A PNG in base64, which can be stored in a scene."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=WIDTH_PIXELS / figure.get_figwidth())
    return base64.b64encode(png.getvalue()).decode()
