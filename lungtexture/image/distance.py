"""Signed distance to a mask's surface, whatever the thickness of its slices.

A mask shows where its surface cuts each slice, and nothing between them. Distances to voxel centres or faces are
therefore biased by a part of the slice thickness. Here each slice gives a *section*: the signed distance to its
contour. Sections are interpolated between slices and continued past both ends. The distance from a voxel to the body
is the least, over all heights, of hypot(difference in height, section at the voxel's pixel).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lungtexture.image import distance_kernels as kernels
from lungtexture.image.grid import Grid, enclosing, make_box, overlap, shifted, widen, within
from lungtexture.image.volume import Volume

TIE_MM = 1e-3
"""Add this to a limit, so that rounding can't decide the side of a voxel that lies exactly on it."""

_THICK = 1.49
"""Slices are thick when they lie this many pixels apart."""
_LONGEST_CAP = 0.98
"""In slices. The next slice is empty, so a cap must stop short of it."""
_CAP_STEPS = np.array([1, 2, 3]) / 3


def signed_distance(
    pieces: Sequence[Volume], grid: Grid, outward_mm: float, inward_mm: float = 0.0, *, slicewise: bool = False
) -> np.ndarray:
    """Millimetres from each voxel centre to a mask's surface: negative inside, positive outside, and never zero.

    `pieces` are the mask's, and `grid` is a block of their voxels. Values hold from `-inward_mm` to `outward_mm`; any
    other only shows that the voxel lies beyond. `slicewise` measures within each axial slice.
    """
    limit_mm = max(outward_mm, inward_mm) + min(grid.spacing)
    distances = np.full(grid.shape, limit_mm, np.float32)
    for piece in pieces:
        least = kernels.SMOOTHING_PIXELS + 1
        room = make_box((-least,) * 3, np.add(piece.shape, least))
        around = piece.grid.crop(enclosing([room, widen(piece.grid.box, piece.grid, outward_mm)]))
        own = _piece_distances(piece.on_grid(around), limit_mm, slicewise)
        place = shifted(around.box, grid.to_index(around.origin).round().astype(int))
        box = overlap(place, grid.box)
        np.minimum(distances[box], own[within(box, place)], out=distances[box])
    return distances


def _piece_distances(piece: Volume, limit_mm: float, slicewise: bool) -> np.ndarray:
    spacing = list(piece.grid.spacing_kji)
    axis = 0 if slicewise or max(spacing) < _THICK * spacing[0] else int(np.argmax(spacing))
    slice_mm = spacing.pop(axis)
    mask = np.ascontiguousarray(np.moveaxis(piece.array, axis, 0))
    filled = np.flatnonzero(mask.any(axis=(1, 2)))
    body = slice(filled[0], filled[-1] + 1)
    sections = kernels.contour_distances(mask[body], *spacing)
    if slicewise:
        distances = np.full(mask.shape, limit_mm, np.float32)
        distances[body] = sections
        return distances
    (below, depths), (above, rises) = _cap(sections, slice_mm), _cap(sections[::-1], slice_mm)
    gaps = len(sections) - 1
    halved = gaps > 1 and slice_mm >= _THICK * min(spacing)
    heights = np.linspace(0, gaps * slice_mm, gaps * (2 if halved else 1) + 1)
    heights = np.concatenate([-depths[::-1], heights, heights[-1] + rises])
    levels = (np.arange(len(mask)) - filled[0]) * slice_mm
    flat = sections.reshape(len(sections), -1)
    profiles = np.vstack(
        [flat[0] + below[::-1, None], _with_halfway(flat) if halved else flat, flat[-1] + above[:, None]]
    )
    distances = np.sqrt(kernels.body_distances(profiles, heights, levels, limit_mm)).reshape(mask.shape)
    return np.moveaxis(np.negative(distances, out=distances, where=mask), 0, axis)


def _with_halfway(sections: np.ndarray) -> np.ndarray:
    """With one more between each two. Those follow the curvature, but never overshoot at a step."""
    bends = np.pad((sections[:-2] - sections[1:-1]) + (sections[2:] - sections[1:-1]), ((1, 1), (0, 0)), "edge")
    first, second, here, there = bends[:-1], bends[1:], sections[:-1], sections[1:]
    bound = 2 * np.abs(np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0)))
    middle = (here + there) / 2 - np.clip((first + second) / 2, -bound, bound) / 8
    both = sections.repeat(2, axis=0)[:-1]
    both[1::2] = np.clip(middle, np.minimum(here, there), np.maximum(here, there))
    return both


def _cap(sections: np.ndarray, slice_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """What to add to the end section, which is given first, for those beyond it; and how far beyond they lie.

    The area shrinks steadily to nothing, as it does near the tip of any smooth body. An end too blunt to vanish before
    the next slice is cut flat: half a slice out, if it does not taper at all.
    """
    loss_per_slice = _taper(np.count_nonzero(sections[:3] < 0, axis=(1, 2)))
    length = min(1 / loss_per_slice if loss_per_slice > 1 else (1 + loss_per_slice) / 2, _LONGEST_CAP)
    last_width = np.sqrt(max(1 - length * loss_per_slice, 0))
    widths = 1 - _CAP_STEPS * (1 - last_width)
    rises = length * slice_mm * _CAP_STEPS * (1 + widths) / (1 + last_width)
    insets = np.append((widths - 1) * sections[0].min(), kernels.FAR_MM).astype(np.float32)
    return insets, np.append(rises, rises[-1])


def _taper(areas: np.ndarray) -> float:
    """One over the number of slices after which a parabola through the last areas, end slice first, reaches zero."""
    gains = np.diff(areas) / areas[0]
    if not gains.size or gains[0] <= 0:
        return 0.0
    bend = np.clip(gains[0] - gains[-1], 0, gains[0])
    slope = gains[0] + bend / 2
    return float(slope + np.sqrt(slope**2 + 2 * bend)) / 2
