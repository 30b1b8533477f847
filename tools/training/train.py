"""Train the default segmenter's network on LIDC-IDRI nodules and synthetic scenes, and write its weights."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit

from lungtexture.segmentation.network import CELLS, FIELD_CHANNELS, ODDS_SCALE, WEIGHTS
from tools.training.cases import DATA, read_cases
from tools.training.examples import examples
from tools.training.gradients import Learner, Optimiser

BATCH = 4
RATE = 0.016
DRAWN_VOXELS, KEPT_VOXELS = 30_000, 3_000
ROUGH_WEIGHT = 0.4
DICE_WEIGHT = 1.5


def train(cases, steps, seed=0, report=lambda step, dice: None):
    """The weights after `steps` batches. `report` hears of the soft Dice of each example."""
    random = np.random.default_rng(seed)
    learner, stream = Learner(random), examples(cases, random)
    optimiser = Optimiser(learner)
    for step in range(steps):
        dice = [learn_from(learner, next(stream), random) for _ in range(BATCH)]
        optimiser.step(RATE * min((step + 1) / 30, 1, 1.25 * (1 - step / steps)))
        report(step, dice)
    return learner.weights


def learn_from(learner, example, random):
    """Add one example's gradients to the learner's, and return its soft Dice."""
    window = example.window
    field = learner.field(window.cell_inputs())
    voxels, counts = _telling_voxels(example, field, random)
    truth = example.truth[tuple(voxels.T)]
    inputs = window.voxel_inputs(field, voxels)
    spread = _interpolation_matrix(window.position(voxels)).T

    def to_field(gradient):
        at_voxels = gradient[:, :FIELD_CHANNELS].copy()
        at_voxels[:, 0] += ODDS_SCALE * (fine_gradient + ROUGH_WEIGHT * rough_gradient)
        return [(spread @ at_voxels).reshape(field.shape)]

    added = learner.refine(learner.record(inputs, [field], to_field))
    rough = ODDS_SCALE * inputs[:, 0]
    _, rough_gradient = _loss_gradient(rough, truth, counts)
    dice, fine_gradient = _loss_gradient(rough + added, truth, counts)
    learner.backward(added, fine_gradient)
    return dice


def _telling_voxels(example, field, random):
    """A sample of the window's voxels that favours the doubtful and the wrong, and how many each stands for."""
    truth, window = example.truth, example.window
    drawn = (
        np.arange(truth.size) if truth.size <= DRAWN_VOXELS else np.sort(random.integers(0, truth.size, DRAWN_VOXELS))
    )
    voxels = np.column_stack(np.unravel_index(drawn, truth.shape))
    voxels = voxels[np.linalg.norm(window.position(voxels), axis=0) < 1]
    rough = ODDS_SCALE * window.at_voxels(field[..., :1], voxels)[:, 0]
    interest = 0.01 + np.sqrt(np.abs(expit(rough) - truth[tuple(voxels.T)]))
    chances = np.minimum(KEPT_VOXELS * interest / interest.sum(), 1)
    kept = random.random(len(voxels)) < chances
    return voxels[kept], 1 / chances[kept]


def _loss_gradient(odds, truth, counts):
    """Soft Dice, and the gradient of the loss: cross-entropy for each voxel of lesion, less the weighted soft Dice."""
    chance, lesion = expit(odds), counts @ truth + 1
    total = lesion + counts @ chance
    dice = 2 * counts @ (chance * truth) / total
    dice_gradient = (2 * truth - dice) / total * chance * (1 - chance)
    return dice, (counts * ((chance - truth) / lesion - DICE_WEIGHT * dice_gradient)).astype(np.float32)


def _interpolation_matrix(positions):
    """Linear interpolation from the cells to positions `(3, n)` in the window, as a sparse matrix."""
    index = np.clip((positions.T + 1) * CELLS / 2 - 0.5, 0, CELLS - 1.001)[:, None]
    corners = index.astype(int) + np.indices((2, 2, 2)).reshape(3, 8).T
    weights = (1 - np.abs(index - corners)).prod(axis=2, dtype=np.float32)
    cells = corners @ (CELLS**2, CELLS, 1)
    return sparse.csr_array((weights.ravel(), cells.ravel(), 8 * np.arange(len(index) + 1)), (len(index), CELLS**3))


def save(weights, path):
    np.savez_compressed(path, **{name: array.astype(np.float16) for name, array in weights.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodules", type=Path, default=DATA / "nodules", help="folder with the nodules' cases.csv")
    parser.add_argument("--steps", type=int, default=7000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    recent = []

    def report(step, dice):
        recent.extend(dice)
        if (step + 1) % 250 == 0:
            print(f"step {step + 1}: soft Dice {np.mean(recent):.3f}, {time.process_time():.0f} s", flush=True)
            recent.clear()

    cases = [case for case in read_cases(arguments.nodules) if not case.held_out]
    save(train(cases, arguments.steps, report=report), arguments.output)


if __name__ == "__main__":
    main()
