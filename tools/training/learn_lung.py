"""Teach a network the lung: the lung before planting is the truth after it."""

import time

import numpy as np
import torch
from torch.nn import functional

from lungtexture.image import Volume
from lungtexture.image.grid import make_box
from lungtexture.lung.odds import MULTIPLE, SAMPLE_MM, cell_inputs
from lungtexture.networks.lattice import HU_RANGE, centred_lattice, fold, resampled
from tools.training.canvas import Canvas
from tools.training.scenes import chest_scene
from tools.training.unet import Trainer, UNet, as_batch, export

INPUTS, RATE = 19, 0.002
POOL, STEPS_PER_SCENE = 30, 4
LESION_WEIGHT, SIDE_WEIGHT = 2.5, 0.1
CROPS = (((96, 104, 120), 1), ((64, 64, 64), 3), ((48, 48, 48), 6), ((32, 40, 40), 6), ((24, 24, 24), 12))
"""Sizes in samples, and how many of each make a batch. A step takes two of these batches.

None is under 24: on a level two cells deep, oneDNN gives wrong gradients in 16 bits.
"""


def lung_network():
    return UNet(INPUTS, 9, ((16, 1, 1), (32, 1, 2), (64, 3, 3)))


def _sampled_scene(stock):
    """Layers of HU, lung, side and the weight of each sample; and the lesions' centres and sizes, in samples."""
    ct, (lung, side, hard, invaded), places = chest_scene(stock)
    lattice, canvas = centred_lattice(ct.grid, (SAMPLE_MM,) * 3), Canvas(ct.shape, ct.grid.spacing_kji, stock.random)
    mistakable = (1 - lung) * ((ct.array < -600) + np.minimum(10 * canvas.blurred(lung, 10), 2.2))
    weight = (1 + np.maximum(LESION_WEIGHT * np.minimum(5 * canvas.blurred(hard, 5), 1), mistakable)) * (1 - invaded)
    layers = [resampled(ct.with_array(each), lattice) for each in (np.clip(ct.array, *HU_RANGE), lung, side, weight)]
    return np.array(layers), [(index * ct.grid.spacing_kji / SAMPLE_MM, size / SAMPLE_MM) for index, size in places]


def _sampled_nodule(stock):
    """A real crop, of which only the nodule, the air and tissue well away from both are known."""
    nodule = stock.pick(stock.nodules)
    canvas = Canvas(nodule.hu.shape, nodule.spacing, stock.random)
    lung = (nodule.hu < -500) | nodule.case.mask.array
    known = lung | (canvas.blurred(lung, 3) < 0.1)
    lattice = centred_lattice(nodule.case.ct.grid, (SAMPLE_MM,) * 3)
    layers = (np.clip(nodule.hu, *HU_RANGE), lung | ~known, 0 * known, known)
    return np.array([resampled(Volume(each, nodule.case.ct.grid), lattice) for each in layers]), []


def _crop(layers, places, shape, random):
    """Mostly around a lesion. It may end early, and its last samples are then repeated, as at a scan's bounds."""
    size, shape = np.array(layers.shape[1:]), np.array(shape)
    centre = size * random.random(3)
    if fitting := [index for index, across in places if across < 1.1 * shape.max()] or [each for each, _ in places]:
        centre = (
            centre
            if random.random() < shape[0] / 250 - 0.1
            else fitting[random.integers(len(fitting))] + random.normal(0, 3, 3)
        )
    kept = np.minimum(shape - random.integers(0, MULTIPLE, 3), size)
    kept[0] = random.integers(1, kept[0] + 1) if random.random() < 0.08 else kept[0]
    start = np.clip(centre - kept / 2, 0, size - kept).astype(int)
    before = (shape - kept) // 2
    margins = np.c_[before, shape - kept - before]
    *rest, weight = layers[:, *make_box(start, start + kept)]
    crop = np.array([*(np.pad(each, margins, "edge") for each in rest), np.pad(weight, margins)])
    flips = tuple(np.flatnonzero(random.random(3) < 0.5) + 1)
    crop[2] *= -1 if 3 in flips else 1
    return np.flip(crop, flips)


def _loss(model, crops):
    cells = model(as_batch([cell_inputs(crop[0]) for crop in crops])).float().contiguous()
    lung, weight = (torch.from_numpy(np.array([fold(crop[layer]) for crop in crops])) for layer in (1, 3))
    side = torch.from_numpy(np.array([crop[2, ::2, ::2, ::2] for crop in crops]))
    wrong = functional.binary_cross_entropy_with_logits(cells[:, :8], lung, weight)
    return wrong + SIDE_WEIGHT * (
        functional.softplus(-side * cells[:, 8]) * lung[:, 0] * side.abs()
    ).mean(), wrong.item()


def learn_lung(stock, steps, folder):
    """Train, or go on from the checkpoint, and write `lung.onnx` in `folder` as it goes."""
    random, model = stock.random, lung_network()
    trainer, pool, recent = Trainer(model, steps, RATE, stock.work / "lung.pt"), [], []
    while trainer.done < steps:
        if len(pool) < 4 or trainer.done % STEPS_PER_SCENE == 0:
            pool = [*pool[-POOL:], _sampled_scene(stock)]
        for number in random.choice(len(CROPS), 2, replace=False, p=(0.1, 0.22, 0.27, 0.13, 0.28)):
            shape, count = CROPS[number]
            real = shape[0] < 30
            sources = [_sampled_nodule(stock) if real and n % 4 else stock.pick(pool) for n in range(count)]
            loss, wrong = _loss(model, [_crop(*source, shape, random) for source in sources])
            (loss * (4 if real else 5)).backward()
            recent.append(wrong)
        trainer.step()
        if trainer.done % 250 == 0 or trainer.done == steps:
            print(f"lung {trainer.done}: loss {np.mean(recent):.4f}, {time.process_time():.0f} s", flush=True)
            recent.clear()
            trainer.save()
            export(trainer.average.module, torch.zeros(1, INPUTS, 8, 8, 8), (2, 3, 4), folder / "lung.onnx")
    return trainer.average.module
