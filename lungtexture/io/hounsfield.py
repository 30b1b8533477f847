"""Whether a volume's values can be Hounsfield units."""

from __future__ import annotations

import numpy as np

from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Volume

PADDING_HU = -2048
"""The value given to voxels that were not scanned."""
_SAMPLES_PER_AXIS = 48
_PHANTOM_SIDE = 64
_CURE = "Give the original DICOM series, or export it with its rescale slope and intercept applied and nothing else."


def check_hounsfield(ct: Volume) -> Volume:
    """Refuse values that can't be HU, and note doubtful ones. Values that are no numbers become padding."""
    notes = []
    if ct.dtype.kind == "f" and not all(np.isfinite(plane).all() for plane in ct.array):
        ct = ct.with_array(np.nan_to_num(ct.array, nan=PADDING_HU, posinf=PADDING_HU, neginf=PADDING_HU))
        notes.append("Some voxels of the scan hold no number. They are treated as not scanned.")
    steps = [slice(None, None, max(1, size // _SAMPLES_PER_AXIS)) for size in ct.shape]
    sample = ct.array[tuple(steps)].astype(np.float32).ravel()
    padding, values = sample[sample < PADDING_BELOW_HU], sample[sample >= PADDING_BELOW_HU]
    # A scanner pads with one value. A spread of such values is anatomy that was shifted or scaled.
    if not values.size or (padding.size and np.sum(np.abs(padding - np.median(padding)) > 2) > 0.1 * sample.size):
        raise InputError(f"Much of the scan lies far below air, so its values are not Hounsfield units. {_CURE}")
    if padding.size > 0.001 * sample.size:
        notes.append("The scan is padded with values far below air outside its field of view. No region includes them.")
    notes += _judge(values, is_small=max(ct.shape) <= _PHANTOM_SIDE)
    for note in notes:
        ct = ct if note in ct.info.notes else ct.with_note(note)
    return ct


def _share(values: np.ndarray, low: float, high: float) -> float:
    return float(np.mean((values > low) & (values < high)))


def _judge(values: np.ndarray, is_small: bool) -> list[str]:
    low, high = float(values.min()), float(values.max())
    span = f"The scan's values run from about {low:.4g} to {high:.4g}"
    if is_small and low >= 0 and high <= 255 and not np.any(values % 1):  # as the IBSI's digital phantoms are
        return [f"{span}, so they are not Hounsfield units. The results hold only for a digital phantom."]
    # Without the intercept, soft tissue lies near 1000 and padding may pass for air, but nothing looks like lung.
    is_offset = _share(values, 850, 1150) > 0.1 and _share(values, -950, -300) < 0.02
    if low > -50 or is_offset or np.mean(values > 5000) > 0.05:
        raise InputError(f"{span}, so they are not Hounsfield units, in which air is -1000. {_CURE}")
    if low > -400:
        return [f"{span} and include no aerated lung. Check that they are Hounsfield units, not cut to a window."]
    if high < 1000 and np.mean(values == high) > 0.005 and len(np.unique(values)) > 200:
        return [
            f"The scan's values seem to have been cut off at {high:.0f} HU, which changes features of dense tissue."
        ]
    return []
