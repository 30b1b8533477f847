"""Signed distance to a mask's surface, whatever the thickness of its slices.

A mask shows where its surface cuts each slice, and nothing between them. Distances to voxel centres or faces are
therefore biased by a part of the slice thickness. Here each slice gives a *section*: the signed distance to its
contour. Sections are interpolated between slices and continued past both ends. The distance from a voxel to the body
is the least, over all heights, of hypot(difference in height, section at the voxel's pixel).
"""

from __future__ import annotations

import numpy as np

from lungtexture.image import distance_kernels as kernels
from lungtexture.image.grid import Grid, make_box
from lungtexture.image.masks import widen
from lungtexture.image.pieces import pieces
from lungtexture.image.volume import Volume

TIE_MM = 1e-3
"""Add this to a limit, so that rounding can't decide the side of a voxel that lies exactly on it."""

_THICK = 1.49
"""Slices are thick when they lie this many pixels apart."""
_CAP_STEPS = np.array([1, 2, 3]) / 3


def signed_distance(mask: Volume, outward_mm: float, inward_mm: float = 0.0, *, slicewise: bool = False) -> np.ndarray:
    """Millimetres from each voxel centre to the surface: negative in the mask, positive outside, and never zero.

    `mask` is a crop in LPS order. Values hold from `-inward_mm` to `outward_mm`; any other only shows that the voxel
    lies beyond. `slicewise` measures within each axial slice.
    """
    limit_mm = max(outward_mm, inward_mm) + min(mask.spacing)
    distances = np.full(mask.shape, limit_mm, np.float32)
    for piece in pieces(mask):
        around = _surroundings(piece.grid, outward_mm)
        own = _piece_distances(piece.on_grid(around), limit_mm, slicewise)
        start = mask.grid.to_index(around.origin).round()
        low, high = np.maximum(start, 0), np.minimum(start + around.shape, mask.shape)
        part = distances[make_box(low, high)]
        np.minimum(part, own[make_box(low - start, high - start)], out=part)
    return distances


def _surroundings(grid: Grid, reach_mm: float) -> Grid:
    least = kernels.SMOOTHING_PIXELS + 1
    sides = zip(widen(grid.box, grid, reach_mm), grid.shape, strict=True)
    margin = np.array([max(side.stop - length, least) for side, length in sides])
    return grid.crop(make_box(-margin, grid.shape + margin))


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
    levels = (np.arange(len(mask)) - filled[0]) * slice_mm
    distances = kernels.profile_distances(*_profile(sections, slice_mm, min(spacing)), levels, limit_mm)
    return np.moveaxis(np.negative(distances, out=distances, where=mask), 0, axis)


def _profile(sections: np.ndarray, slice_mm: float, pixel_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Sections from the bottom of the body to its top, and their heights above the first slice."""
    (bottom, depths), (top, rises) = _cap(sections, slice_mm), _cap(sections[::-1], slice_mm)
    length_mm = (len(sections) - 1) * slice_mm
    if len(sections) > 2 and slice_mm >= _THICK * pixel_mm:
        sections = kernels.halfway_sections(sections.reshape(len(sections), -1)).reshape(-1, *sections.shape[1:])
    heights = np.linspace(0, length_mm, len(sections))
    return np.concatenate([bottom[::-1], sections, top]), np.concatenate([-depths[::-1], heights, length_mm + rises])


def _cap(sections: np.ndarray, slice_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Sections beyond the end slice, which is given first, and how far beyond it they lie.

    The area shrinks steadily to nothing, as it does near the tip of any smooth body. An end too blunt to vanish before
    the next slice is cut flat: half a slice out, if it does not taper at all.
    """
    loss_per_slice = _taper(np.count_nonzero(sections[:3] < 0, axis=(1, 2)))
    length = 1 / loss_per_slice if loss_per_slice > 1 else (1 + loss_per_slice) / 2
    last_width = np.sqrt(max(1 - length * loss_per_slice, 0))
    widths = 1 - _CAP_STEPS * (1 - last_width)
    rises = length * slice_mm * _CAP_STEPS * (1 + widths) / (1 + last_width)
    insets = np.append((widths - 1) * sections[0].min(), kernels.FAR_MM).astype(np.float32)
    return sections[0] + insets[:, None, None], np.append(rises, rises[-1])


def _taper(areas: np.ndarray) -> float:
    """One over the number of slices after which a parabola through the last areas, end slice first, reaches zero."""
    gains = np.diff(areas) / areas[0]
    if not gains.size or gains[0] <= 0:
        return 0.0
    bend = np.clip(gains[0] - gains[-1], 0, gains[0])
    slope = gains[0] + bend / 2
    return float(slope + np.sqrt(slope**2 + 2 * bend)) / 2
