"""Refusals of what is given from Python in place of a CT or a mask."""

from __future__ import annotations

from lungtexture.errors import InputError
from lungtexture.image.volume import Volume

_CURES = {
    "Image": "Convert it with Volume.from_sitk.",
    "ndarray": "Give a Volume, such as ct.with_array(array) makes.",
    "Lesion": "Give its mask.",
    "Lung": "Give its whole.",
}


def require_volume(value: object, role: str) -> None:
    """`role` is the subject of the message, such as "The mask"."""
    if not isinstance(value, Volume):
        kind = type(value).__name__
        cure = _CURES.get(kind, "Give a Volume, such as read_ct and read_mask return.")
        raise InputError(f"{role} is given as {kind}. {cure}")


def require_ct(ct: Volume) -> None:
    require_volume(ct, "The CT")
    if ct.dtype.kind not in "iuf":
        raise InputError("The CT must be a Volume of numbers, such as read_ct returns. The mask comes second.")


def require_mask(mask: Volume, role: str = "The mask") -> None:
    """Booleans or one label. Several labels, probabilities or a CT would silently count as one region."""
    require_volume(mask, role)
    if mask.dtype != bool and (found := mask.nonzero_block()):
        labels = found.voxels[found.voxels != 0]
        if labels.min() != labels.max():
            raise InputError(f"{role} holds several values. Choose one label with read_mask, or give a boolean mask.")
