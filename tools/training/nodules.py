"""LIDC-IDRI's nodules, with their radiologists' outlines.

They come in tight crops, whose bounds give away their height. Each crop is therefore continued with mirror images of
its own lung, and scans are later cut short at random places, so that a scan's bounds say nothing.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage

from lungtexture.image.grid import make_box
from tools.training.canvas import Canvas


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

    @cached_property
    def graft(self):
        """Layers of the share of tissue, which fades away from the nodule, and of its mask; and their middle."""
        tissue = np.clip((self.hu - self.lung_hu) / (30 - self.lung_hu), 0, 1) * np.clip(
            1.4 - self.outside_mm / 5, 0, 1
        )
        layers = np.pad(np.stack([tissue, self.case.mask.array], axis=-1), ((1, 1), (1, 1), (1, 1), (0, 0)))
        return layers.astype(np.float32), np.argwhere(self.case.mask.array).mean(axis=0) + 1


def widened(nodule, random, scale=1.0):
    """A canvas with the nodule in wider lung, and its masks: the consensus first, then each reader's."""
    case, size = nodule.case, np.array(nodule.hu.shape)
    middle, half = case.ct.grid.to_index(case.line.midpoint), (0.9 * case.line.length_mm + 6) / nodule.spacing
    start, after = (np.maximum(np.ceil(short), 0).astype(int) for short in (half - middle, middle + half - size + 1))
    canvas = Canvas(start + size + after, nodule.spacing * scale, random)
    box, hu = make_box(start, start + size), nodule.mirrored_lung(canvas.shape, start)
    hu[box] = nodule.hu
    for end, outward in ((0, -1), (size[0] - 1, 1)):  # The nodule fades into the next slices, as in a whole scan.
        fade = canvas.between(0.1, 0.55) ** (nodule.spacing[0] ** 0.6)
        for step in (1, 2, 3):
            if 0 <= (k := start[0] + end + step * outward) < canvas.shape[0]:
                hu[k, box[1], box[2]] += fade**step * (nodule.hu[end] - nodule.emptied[end])
    canvas.layers["hu"] = hu
    return canvas, [np.pad(mask.array, np.c_[start, after]) for mask in (case.mask, *case.readers)]


def varied(nodule, random):
    """`widened`, and perhaps enlarged, stretched, laid on its side, faded to ground glass, or rescanned."""
    scale = np.exp(random.normal(0.03, 0.12))
    if random.random() < (0.45 if nodule.case.line.length_mm < 10 else 0.1):
        scale = random.uniform(1.2, max(1.3, min(2.2, 5.5 / nodule.spacing[0])))
    canvas, masks = widened(nodule, random, scale * np.exp(random.normal(0, (0.12, 0.08, 0.08))))
    if nodule.spacing[0] < 1.55 * nodule.spacing[1] and canvas.chance(0.35):
        order = (1, 0, 2) if canvas.chance(0.5) else (2, 1, 0)
        hu, masks = np.ascontiguousarray(canvas.hu.transpose(order)), [mask.transpose(order) for mask in masks]
        canvas = Canvas(hu.shape, np.full(3, canvas.spacing[1] ** 0.7 * canvas.spacing[0] ** 0.3), random)
        canvas.layers["hu"] = hu
    hu, lung_hu = canvas.hu, nodule.lung_hu
    if nodule.open_lung and canvas.chance(0.25) and np.quantile(hu[masks[0]], 0.8) > -300:
        near = np.clip(3 * canvas.blurred(masks[0], 1.5), 0, 1)
        faded = lung_hu + (hu - lung_hu) * (canvas.between(0.2, 0.6) + 0.08 * canvas.waves(canvas.between(1, 3)))
        hu += near * (faded + canvas.between(10, 35) * canvas.waves(0.6) - hu)
    if canvas.chance(0.3):
        hu += canvas.between(-0.8, 0.8) * (hu - canvas.blurred(hu, (0, *canvas.spacing[1:])))
    hu += canvas.between(-20, 20) + canvas.between(-40, 70) * np.clip(hu * (-1 / 850), 0, 1)
    if canvas.chance(0.3):
        hu += canvas.between(10, 45) * canvas.waves(canvas.between(0.3, 0.8))
    return canvas, masks
