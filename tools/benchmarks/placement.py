"""How often real and misplaced masks get a warning: `python -m tools.benchmarks.placement`."""

from collections import defaultdict

import numpy as np
import pandas as pd

import lungtexture as lt
from lungtexture.image.masks import lesion_on
from lungtexture.shells.placement import misplacement
from Testing.conftest import SHARED


def read(name, every=1):
    folder = SHARED / "data" / name
    for row in pd.read_csv(folder / "cases.csv")[::every].itertuples():
        ct = lt.read_ct(folder / row.ct)
        yield ct, lt.read_mask(folder / row.mask, ct), (folder / row.mask).parent


def moved(mask, offset):
    lesion = mask.tight().to_lps()
    grid = lesion.grid
    return lt.Volume(lesion.array, lt.Grid(grid.shape, grid.spacing, tuple(grid.origin + offset), grid.direction))


def trials(random):
    chest = lt.read_ct(SHARED / "data" / "central" / "ct.nrrd")
    for ct, mask, folder in (*read("lesions"), *read("central")):
        for outline in (mask, *(lt.read_mask(path, ct) for path in sorted(folder.glob("reader*")))):
            yield "real outlines", ct, outline
        for share in np.repeat((0.3, 0.6, 1.2), 3):
            step = random.normal(size=3)
            step *= max(share * mask.volume_mm3() ** (1 / 3), 5) / np.linalg.norm(step)
            yield "moved", ct, moved(mask, step)
        for place in chest.grid.corners().mean(axis=0) + random.uniform(-1, 1, (12, 3)) * (130, 90, 80):
            yield "at random", chest, moved(mask, place - mask.tight().grid.corners().mean(axis=0))
    for ct, mask, _ in read("nodules", every=3):
        yield "nodules", ct, mask


if __name__ == "__main__":
    warned = defaultdict(list)
    for kind, ct, mask in trials(np.random.default_rng(1)):
        if ct.grid.contains(mask.tight().grid.corners()):
            warned[kind].append(any(misplacement(ct, lesion_on(ct.grid, mask), needs_lung=True)))
    for kind, found in warned.items():
        print(f"{kind}: {sum(found)} of {len(found)}")
