"""Training scenes: LIDC-IDRI nodules in wider surroundings, and wholly synthetic lesions of 6 to 150 mm.

The nodules come in tight crops, whose bounds give away their height. Each crop is therefore continued with mirror
images of its own lung, and scans are then cut short at random places, so that a scan's bounds say nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lungtexture.image import Grid, Volume
from lungtexture.image.grid import make_box
from lungtexture.segmentation.window import radius_mm
from tools.training.canvas import Canvas
from tools.training.surroundings import Surroundings

WALLS = ("chest", "chest", "mediastinum", "mediastinum", "diaphragm")


@dataclass(frozen=True)
class Scene:
    """`readers` are single readers' outlines, if there are any. All masks are arrays on the CT's grid."""

    ct: Volume
    mask: np.ndarray
    readers: list


class Nodule:
    """A real nodule, and its crop with the nodule painted out."""

    def __init__(self, case):
        self.case, self.hu = case, np.clip(case.ct.array, -1024, 1000).astype(np.float32)
        self.spacing = np.array(case.ct.grid.spacing_kji)
        outlined = np.any([mask.array for mask in (case.mask, *case.readers)], axis=0)
        self.outside_mm = ndimage.distance_transform_edt(~outlined, self.spacing).astype(np.float32)
        rest = self.outside_mm > 2.5
        lung = self.hu[rest & (self.hu <= max(-600, np.quantile(self.hu[rest], 0.1)))]
        self.lung_hu, self.open_lung = float(np.median(lung)), np.mean(self.hu[rest] > -300) < 0.06
        reach = case.line.length_mm / 4 / self.spacing
        dense, known = (ndimage.gaussian_filter(1.0 * part, reach) for part in (rest & (self.hu > -300), rest))
        wall = np.clip(8 * (dense / (known + 1e-9) - 0.5) + 0.5, 0, 1)
        grain = np.random.default_rng(0).choice(lung, self.hu.shape) - self.lung_hu
        filling = self.lung_hu * (1 - wall) + 0.6 * ndimage.uniform_filter(grain, (1, 2, 2))
        self.emptied = (filling + np.clip(self.outside_mm - 1.6, 0, 1) * (self.hu - filling)).astype(np.float32)

    def mirrored_lung(self, shape, start):
        """The emptied crop, which begins at index `start`, mirrored outward to fill `shape`."""
        folded = [(np.arange(n) - at) % (2 * size) for n, at, size in zip(shape, start, self.hu.shape, strict=True)]
        indices = [np.minimum(index, 2 * size - 1 - index) for index, size in zip(folded, self.hu.shape, strict=True)]
        return self.emptied[np.ix_(*indices)]


def widened(nodule, random, scale=1.0):
    """A canvas with the nodule in wider lung, and its masks: the consensus first, then each reader's."""
    case, size = nodule.case, np.array(nodule.hu.shape)
    middle, half = case.ct.grid.to_index(case.line.midpoint), 1.1 * radius_mm(case.line) / nodule.spacing
    start, after = (np.maximum(np.ceil(short), 0).astype(int) for short in (half - middle, middle + half - size + 1))
    canvas = Canvas(start + size + after, nodule.spacing * scale, random)
    box = make_box(start, start + size)
    canvas.hu = nodule.mirrored_lung(canvas.shape, start)
    canvas.hu[box] = nodule.hu
    for end, outward in ((0, -1), (size[0] - 1, 1)):  # The nodule fades into the next slices, as in a whole scan.
        fade = canvas.between(0.1, 0.55) ** (nodule.spacing[0] ** 0.6)
        for step in (1, 2, 3):
            if 0 <= (k := start[0] + end + step * outward) < canvas.shape[0]:
                canvas.hu[k, box[1], box[2]] += fade**step * (nodule.hu[end] - nodule.emptied[end])
    return canvas, [np.pad(mask.array, np.c_[start, after]) for mask in (case.mask, *case.readers)]


def real_scene(nodule, random):
    """A nodule, perhaps enlarged, turned, faded to ground glass, given neighbours, or on thicker slices."""
    length_mm = nodule.case.line.length_mm
    scale = np.exp(random.normal(0.05, 0.12))
    if random.random() < (0.4 if length_mm < 10 else 0.2):
        scale = random.uniform(1.3, min(3, 5.5 / nodule.spacing[0]))
    canvas, masks = widened(nodule, random, scale * np.exp(random.normal(0, (0.1, 0.05, 0.05))))
    if nodule.spacing[0] < 1.55 * nodule.spacing[1] and canvas.chance(0.4):
        canvas, masks = _turned(canvas, masks)
    if nodule.open_lung and canvas.chance(0.25):
        _fade(canvas, masks[0], nodule.lung_hu)
    masks = _crowd(canvas, masks, wall_chance=0.3 if nodule.open_lung else 0.08)
    canvas.hu += canvas.between(-20, 20) + (canvas.noise(canvas.between(10, 50)) if canvas.chance(0.25) else 0)
    if scale > 1.3 and length_mm * scale > 35 and canvas.chance(0.5):  # A mass, outlined smoothly and generously.
        masks = [ndimage.gaussian_filter(masks[0].astype(np.float32), (0, 1.5, 1.5)) > canvas.between(0.15, 0.4)]
    merged = int(random.integers(2, 5))
    thick = canvas.chance(0.35) and merged * canvas.spacing[0] <= min(5.2, length_mm * scale / 3)
    return _scene(canvas, masks, merged if thick else 1)


def _turned(canvas, masks):
    """Thin slices laid on their side, which gives a new nodule with real lung above and below it."""
    order = (1, 0, 2) if canvas.chance(0.5) else (2, 1, 0)
    hu = np.ascontiguousarray(canvas.hu.transpose(order))
    turned = Canvas(hu.shape, np.full(3, canvas.spacing[1] ** 0.7 * canvas.spacing[0] ** 0.3), canvas.random)
    turned.hu = hu
    return turned, [mask.transpose(order) for mask in masks]


def _fade(canvas, mask, lung_hu):
    """Turn a solid nodule into ground glass of the same shape."""
    if np.quantile(canvas.hu[mask], 0.8) > -300:
        near = np.clip(3 * ndimage.gaussian_filter(mask.astype(np.float32), 1.5 / canvas.spacing), 0, 1)
        faded = lung_hu + (canvas.hu - lung_hu) * (canvas.between(0.2, 0.6) + 0.07 * canvas.waves(2))
        canvas.paint(near, faded + canvas.noise(30))


def _crowd(canvas, masks, wall_chance):
    """Add anatomy around a real nodule. Returns its masks, less what a new wall took."""
    around = Surroundings(canvas, masks[0], float(np.clip(np.quantile(canvas.hu[masks[0]], 0.8), 0, 60)))
    if canvas.chance(0.25):
        around.vessels(canvas.random.integers(1, 4))
    if canvas.chance(0.1):
        around.neighbour()
    if not canvas.chance(wall_chance):
        return masks
    free = around.wall(canvas.random.choice(WALLS), canvas.between(-0.2, 0.25), 0.0) < 0
    return [mask & free for mask in masks]


def synthetic_scene(lungs, random):
    """A lumpy lesion of any kind, in lung borrowed from the nodules' crops."""
    size_mm = float(np.exp(random.uniform(*np.log((24, 140) if random.random() < 0.78 else (6, 24)))))
    tall = 1.2 + min(random.exponential(0.6), 2.3) if random.random() < 0.07 else np.exp(random.normal(-0.17, 0.2))
    pixel_mm = max(random.uniform(0.6, 1), size_mm / random.uniform(36, 50))
    slice_mm = max(min(random.choice((0.7, 1.25, 2, 2.5, 3, 3, 5)), size_mm / 2.5), size_mm * max(1, tall / 1.5) / 32)
    spacing = np.array((slice_mm, pixel_mm, pixel_mm))
    shape = np.ceil((1.75 * size_mm + 9) * np.array((max(1, 0.9 * tall + 0.1), 1, 1)) / spacing).astype(int)
    canvas = Canvas(shape, spacing, random)
    donor = lungs[random.integers(len(lungs))]
    canvas.hu = donor.mirrored_lung(shape, random.integers(0, 99, 3)) - donor.lung_hu
    lung_hu = canvas.between(-920, -720)
    grain = 0 if canvas.chance(0.05) else 1  # A few scenes are as clean as a digital phantom.
    canvas.hu = lung_hu + grain * (
        canvas.hu * canvas.between(0.4, 1) + canvas.between(0, 35) * canvas.waves(size_mm / 4)
    )

    outside = _lump(canvas, size_mm, tall)
    if np.count_nonzero(outside < 0) < 30:
        return synthetic_scene(lungs, random)
    tissue_hu = canvas.between(5, 70)
    solid = canvas.chance(0.88 if size_mm > 40 else 0.45)
    (_solid if solid else _ground_glass)(canvas, outside, size_mm, tissue_hu, lung_hu)
    outside = _surround(canvas, outside, size_mm, tissue_hu)
    canvas.blur(grain * canvas.between(0.3, 0.8))
    canvas.hu += grain * canvas.noise(canvas.between(3, 18) if canvas.chance(0.7) else canvas.between(18, 60))
    return _scene(canvas, [outside < grain * _outline_margin(canvas, size_mm, solid)])


def _lump(canvas, size_mm, tall):
    """Roughly the millimetres outside a lobed lesion."""
    radii = size_mm / 2 * np.array((tall, canvas.random.triangular(0.35, 0.8, 1), 1))
    if canvas.chance(0.08):
        return canvas.ellipsoid((0, 0, 0), radii, 0.2)
    lobes = canvas.random.integers(0, 4)
    outside = canvas.ellipsoid((0, 0, 0), radii * (0.95 - 0.04 * lobes), 0.35)
    for _ in range(lobes):
        lobe = canvas.between(0.35, 0.65)
        outside = np.minimum(outside, canvas.ellipsoid(canvas.heading() * radii * (1.05 - lobe), radii * lobe, 0.5))
    outside += size_mm * canvas.between(0.01, 0.065) * canvas.waves(size_mm / 6)
    return outside + size_mm * canvas.between(0, 0.03) * canvas.waves(size_mm / 16)


def _solid(canvas, outside, size_mm, tissue_hu, lung_hu):
    if canvas.chance(0.25):  # A halo of ground glass that is no part of the lesion.
        halo = canvas.share(outside - canvas.between(2, 15) * (1 + 0.4 * canvas.waves(size_mm / 4)), 5)
        canvas.hu += halo * (canvas.between(60, 330) + canvas.between(10, 90) * canvas.waves(1.5))
    ragged = outside + canvas.random.exponential(0.3 + size_mm / 130) * canvas.waves(1 + size_mm / 50) * (outside > -8)
    hu = tissue_hu + canvas.between(0, 18) * canvas.waves(size_mm / 8)
    canvas.paint(canvas.share(ragged, canvas.random.exponential(0.8)), hu)
    if size_mm > 12 and canvas.chance(0.16):  # A cavity, which counts as lesion.
        rind = max(1.5, -float(outside.min()) * canvas.between(0.15, 0.7))
        cavity = outside + rind * np.maximum(1 + 0.5 * canvas.waves(size_mm / 5), 0.4)
        canvas.paint(canvas.share(cavity), canvas.between(-1000, -850))
    if size_mm > 20 and canvas.chance(0.3):  # Air bronchograms and spared lobules.
        pockets = np.clip(3 * (canvas.waves(1 + size_mm / 40) - canvas.between(1.1, 2.2)), 0, 1)
        canvas.paint(pockets * (outside < 0), lung_hu)


def _ground_glass(canvas, outside, size_mm, tissue_hu, lung_hu):
    contrast = canvas.between(110, 450) * (1 + canvas.between(0.05, 0.3) * canvas.waves(canvas.between(1, 4)))
    canvas.hu += canvas.share(outside, canvas.between(0, 2 + size_mm / 12)) * contrast
    if canvas.chance(0.5):
        core = outside - float(outside.min()) * (canvas.between(0.25, 0.8) + 0.25 * canvas.waves(size_mm / 7))
        canvas.paint(canvas.share(np.maximum(core, outside), 2), tissue_hu - canvas.between(0, 150))
    for _ in range(canvas.random.integers(0, 4)):
        through, run = canvas.heading() * size_mm / 4, canvas.heading() * size_mm
        canvas.tube(through - run, through + run, canvas.between(0.4, 1.1), tissue_hu)
    np.minimum(canvas.hu, tissue_hu + 30, out=canvas.hu)


def _surround(canvas, outside, size_mm, tissue_hu):
    """Add anatomy. Returns the distance outside the lesion, whose side is flattened where it lies on a wall."""
    around = Surroundings(canvas, outside < 0, tissue_hu)
    around.vessels(canvas.random.integers(0, 5 + size_mm // 6))
    if canvas.chance(0.18):
        around.neighbour()
    if size_mm > 25 and canvas.chance(0.2):
        around.collapse()
    for _ in range(canvas.random.binomial(3, min(0.25 + size_mm / 280, 0.6))):
        invasion_mm = canvas.between(0, size_mm / 8) if canvas.chance(0.25) else 0.0
        outside = np.maximum(
            outside, around.wall(canvas.random.choice(WALLS), canvas.between(-0.15, 0.32), invasion_mm)
        )
    return outside


def _outline_margin(canvas, size_mm, solid):
    """How far outside the half-way density the outline runs. Half of the masses are outlined generously."""
    if not solid:
        return canvas.between(-0.6, 0.3)
    if size_mm > 28 and canvas.chance(0.5):
        return canvas.between(0.5, 2.5) * (1 + 0.4 * canvas.waves(size_mm / 5))
    return canvas.between(-0.1, 0.6)


def _scene(canvas, masks, merged=1):
    """The finished scene, with every `merged` slices averaged into one."""
    first = canvas.random.integers(merged)
    last = first + (canvas.shape[0] - first) // merged * merged

    def thicken(array):
        return array[first:last].reshape(-1, merged, *canvas.shape[1:]).mean(axis=1, dtype=np.float32)

    hu, (mask, *readers) = thicken(canvas.hu), (thicken(mask) >= 0.5 for mask in masks)
    grid = Grid(hu.shape, (canvas.spacing * (merged, 1, 1))[::-1])
    return Scene(Volume(hu, grid), mask, readers)
