"""An endless stream of windows to learn from, on lines as readers draw them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.image.grid import make_box
from lungtexture.segmentation.window import WIDE, Window, radius_mm
from tools.training.cases import centre_line
from tools.training.scenes import Nodule, real_scene, synthetic_scene

SYNTHETIC_SHARE = 0.38
POOL = 200
USES = 3
"""Scenes are slow to paint, so each stays in a pool, and is used about this often with different lines."""


@dataclass(frozen=True)
class Example:
    """`truth` is the lesion on the window's grid."""

    window: Window
    truth: np.ndarray


def examples(cases, random):
    """Large nodules and ground glass, which are few, are drawn more often."""
    nodules = [Nodule(case) for case in cases]
    lungs = [nodule for nodule in nodules if nodule.open_lung]
    odds = np.array([min(case.line.length_mm, 16) ** 1.5 * (1 if case.kind == "solid" else 1.7) for case in cases])

    def new_scene():
        if random.random() < SYNTHETIC_SHARE:
            return synthetic_scene(lungs, random)
        return real_scene(nodules[random.choice(len(nodules), p=odds / odds.sum())], random)

    pool = [new_scene() for _ in range(POOL)]
    while True:
        number = random.integers(POOL)
        scene = pool[number]
        if random.random() < 1 / USES:
            pool[number] = new_scene()
        if np.count_nonzero(scene.mask) >= 12 and (line := _drawn_line(scene, random)):
            yield _example(scene, line, random)


def _drawn_line(scene, random):
    """The longest diameter of the lesion, of one reader's outline, of a nearby or coronal slice; or a mere chord."""
    grid, mask, choice = scene.ct.grid, scene.mask, random.random()
    if choice < 0.03:
        mask = mask.transpose(1, 0, 2)
        grid = Grid.from_affine(mask.shape, grid.affine[:, [1, 0, 2, 3]])
    elif choice < 0.38 and scene.readers:
        mask = scene.readers[random.integers(len(scene.readers))]
    elif choice < (0.45 if scene.readers else 0.25):
        areas = np.count_nonzero(mask, axis=(1, 2))
        mask = (
            mask & (np.arange(len(mask)) == random.choice(np.flatnonzero(areas >= 0.75 * areas.max())))[:, None, None]
        )
    if not mask.any():
        return None
    ends = _off_centre_chord(mask, grid, random) if choice > 0.93 else centre_line(Volume(mask, grid))
    length_mm = np.linalg.norm(ends[1] - ends[0])
    if length_mm < 3:
        return None
    if random.random() < 0.2:  # From edge to edge.
        ends += (ends - ends.mean(axis=0)) * grid.spacing[0] / length_mm
    if random.random() < 0.3:
        slip_mm = min(random.uniform(0.3, 1.4) + 0.015 * length_mm, 0.11 * length_mm)
        ends += np.clip(random.normal(0, 1, (2, 3)), -2, 2) * slip_mm * (1 - np.abs(grid.axes[:, 2]))
    return RecistLine(*ends)


def _off_centre_chord(mask, grid, random):
    """A careless line: from edge to edge on a fair slice, but only the longest of a few chords taken at random."""
    areas = np.count_nonzero(mask, axis=(1, 2))
    k = random.choice(np.flatnonzero(areas >= 0.5 * areas.max()))
    rim = np.argwhere(mask[k] & ~ndimage.binary_erosion(mask[k]))
    chords = grid.to_patient(np.insert(random.choice(rim, (4, 2)), 0, k, axis=2))
    return max(chords, key=lambda ends: np.linalg.norm(ends[1] - ends[0]))


def _example(scene, line, random):
    lesion = Volume(scene.mask, scene.ct.grid)
    farthest_mm = scene.ct.grid.distance_mm(line.midpoint)[scene.mask].max()
    wide = random.random() < (0.5 if farthest_mm > 0.92 * radius_mm(line) else 0.04)
    window = Window.around(_cut_short(scene.ct, line, random), line, WIDE if wide else 1.0)
    return Example(window.mirrored(random.choice((-1, 1), 3)), lesion.on_grid(window.grid).array)


def _cut_short(ct, line, random):
    """The scan, perhaps ending near the line, with no regard to where the lesion ends."""
    ends = ct.grid.to_index(line.points)
    margins = random.uniform(0.1, 1, (2, 3)) * radius_mm(line) / ct.grid.spacing_kji
    margins[random.random((2, 3)) > (0.3, 0.1, 0.1)] = np.inf
    limits = np.floor(ends.min(axis=0) - margins[0] + 0.5), np.floor(ends.max(axis=0) + margins[1] + 1.5)
    return ct.crop(make_box(*np.clip(limits, 0, ct.shape)))
