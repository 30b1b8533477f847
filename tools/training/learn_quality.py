"""Fit how much Dice each sign of error costs, on scenes of chests, shapes and nodules that were not trained on."""

import json

import numpy as np
from scipy.optimize import nnls

from lungtexture.image import Volume
from lungtexture.segmentation import compare
from lungtexture.segmentation.corrections import Corrections
from lungtexture.segmentation.evidence import weigh_evidence
from lungtexture.segmentation.graphcut import graph_cut
from lungtexture.segmentation.quality import signs_of_error
from tools.training.examples import drawn_line
from tools.training.scenes import nodule_scene, planted_scene


def trials(stock, count):
    """Each outline's signs of error, and its Dice."""
    for number in range(count):
        scene = planted_scene(stock) if number % 4 else nodule_scene(stock)
        if scene.mask.any() and (line := drawn_line(scene, stock.random)) and scene.ct.grid.contains(line.points):
            none = Corrections.checked(scene.ct, line, (), (), None)
            evidence = weigh_evidence(scene.ct, line, none.include, none.exclude)
            mask, _ = graph_cut(scene.ct, evidence, none)
            yield signs_of_error(evidence, mask), compare(mask, Volume(scene.mask, scene.ct.grid)).dice


def learn_quality(stock, count, folder):
    signs, dices = zip(*trials(stock, count), strict=True)
    weights, _ = nnls(np.array([[1, *each.values()] for each in signs]), 1 - np.array(dices))
    fitted = dict(zip(("none", *signs[0]), weights.round(3).tolist(), strict=True))
    (folder / "quality.json").write_text(json.dumps(fitted, indent=1) + "\n")
    print(f"quality: {fitted}")
