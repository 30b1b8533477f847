"""Rebuild the shipped networks: `python -m tools.training.train`. It needs the extra `training`.

A run that is stopped goes on from its last checkpoint in `--work`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from lungtexture import networks
from tools.training.cases import WORK
from tools.training.learn_lesion import learn_lesion
from tools.training.learn_lung import learn_lung
from tools.training.learn_quality import learn_quality
from tools.training.scenes import Stock


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK, help="folder for prepared chests and checkpoints")
    parser.add_argument("--lung-steps", type=int, default=7500)
    parser.add_argument("--lesion-steps", type=int, default=7200)
    parser.add_argument("--quality-scenes", type=int, default=300)
    parser.add_argument("--output", type=Path, default=networks.FOLDER)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The other core paints scenes.
    torch.set_flush_denormal(True)
    networks.FOLDER, stock = arguments.output, Stock(arguments.work, np.random.default_rng(0))
    lung = learn_lung(stock, arguments.lung_steps, arguments.output)
    learn_lesion(stock, lung, arguments.lesion_steps, arguments.output)
    learn_quality(
        Stock(arguments.work, np.random.default_rng(1), held_back=True), arguments.quality_scenes, arguments.output
    )


if __name__ == "__main__":
    main()
