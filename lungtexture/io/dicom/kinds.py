"""What a CT image says of itself: ordinary, a projection or a spectral result; with contrast or without."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from lungtexture.notes import Note, Severity

_NOT_ORDINARY = {
    "a maximum intensity projection (MIP)": r"\w*(MIPS?|MAX ?IP)|MAXIMUM(?! DOSE)|MAX INTENSITY",
    "a minimum intensity projection (MinIP)": r"\w*MIN ?IPS?|MINIMUM(?! DOSE)|MIN INTENSITY",
    "a rendering": r"VOLREN|VRT|PJN|(VOLUME|SURFACE) RENDER\w*",
    "a subtraction": r"SUBTRACT(ION|ED)",
    "a virtual non-contrast image": r"VNC\w?|VUE|VIRTUAL (NON ?CONTRAST|UNENHANCED|NATIVE?)|MAT (REMOVED|MODIFIED)",
    "a spectral map, as of iodine": (
        r"MAT (SPECIFIC|FRACTIONAL|VALUE BASED)|EFF ATOMIC NUM|Z ?EFF\w*|EFFECTIVE Z|ELECTRON DENSITY|PBV"
        r"|(?<!WITH )(?<!POST )IOD(INE)?(?! CONTRAST)|IODINEMAP|JODKARTE|GSI MD|CA(LCIUM)? ?SUPP\w*"
    ),
}
_OWN_VALUES = r"\d* ?KEV|VMI|MONO ?E|MONOENERGETIC|AIP|AVE ?IP"
_NO_AGENT = re.compile(
    r"(NO|NONE|NIL|NON|NOT|W O|WO|WITHOUT|OHNE|KEINE?|SANS|SIN|SENZA|GEEN|ZONDER)"
    r"( (?!ION|ORAL)\D*| ?(IV|I V|CON|KON|KM|ENH).*)?"
    r"|N|FALSE|NATIV\w*|UNENHANCED|PLAIN|NC|C|0+( 0)?( ?(ML|CC))?|(ORAL|WATER|BARIUM|SALINE)( ONLY| CONTRAST)?"
)
_UNKNOWN_AGENT = re.compile(r"|N ?A|NOT (APPLICABLE|AVAILABLE|KNOWN|RECORDED|SPECIFIED)|UNKNOWN|ANON\w*|REMOVED")

Texts = Callable[[str], str | None]
"""Gives an image's elements by their keywords."""


def stray_kind(said: Texts) -> str | None:
    """Why an image is no ordinary CT, as it would follow "3 images"."""
    unit = _words(said("RescaleType") or "US")
    if not re.fullmatch(r"US|UNSPECIFIED|HU|HOUN.*", unit):
        return f"whose values are '{said('RescaleType')}', not Hounsfield units"
    marks = " ".join(filter(None, map(said, ("ImageType", "FrameType", "VolumeBasedCalculationTechnique"))))
    described = "" if "ORIGINAL" in marks else said("SeriesDescription")
    kind = _kind(f"{marks} {described}")
    return kind and f"of {kind}, which is no ordinary CT"


def kind_notes(said: Texts) -> list[Note]:
    """Doubts about a series that is read. An original's description may merely say what it is meant for."""
    described = said("SeriesDescription") or ""
    if kind := _kind(described):
        text = f"The series is described as {kind}, though its images are marked as original. Give an ordinary CT."
        return [Note("described-as-derived", text, Severity.SERIOUS)]
    if re.search(rf"\b({_OWN_VALUES})\b", _words(f"{said('ImageType')} {said('FrameType')} {described}")):
        text = "The series is monoenergetic, or a mean of phases. Compare its values only with scans of its kind."
        return [Note("special-reconstruction", text)]
    return []


def has_contrast(agents: list[str]) -> bool | None:
    """Whether contrast was injected. The field is free text, in which sites also write that there was none."""
    known = [agent for agent in map(_words, agents) if not _UNKNOWN_AGENT.fullmatch(agent)]
    return not all(map(_NO_AGENT.fullmatch, known)) if known else None


@lru_cache(maxsize=64)
def _kind(text: str) -> str | None:
    words = _words(text)
    return next((kind for kind, marks in _NOT_ORDINARY.items() if re.search(rf"\b({marks})(?![A-Z])", words)), None)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.upper().replace("C+", "WITH C").replace("+C", "WITH C")))
