"""Tiny synthetic cohorts on disk."""

import numpy as np

from lungtexture import io
from lungtexture.image import Grid, Volume
from Testing.phantoms import ball

GRID = Grid((20, 44, 56), (1.0, 1.1, 2.0), (-28.0, -24.0, -20.0))
QUICK = {"shells": {"regions": ["whole", "outer"], "clip_to_lung": False}}


def write_scan(folder, radius_mm=6.0, centres=((0, 0, 0),), seed=0):
    """`ct.nrrd` with a solid ball at each centre, and the balls as `mask.nrrd`, `mask2.nrrd` and so on."""
    values = np.random.default_rng(seed).normal(-820, 40, GRID.shape)
    masks = [ball(GRID, centre, radius_mm) for centre in centres]
    for number, mask in enumerate(masks, 1):
        values[mask.array] += 850
        io.write(mask, folder / f"mask{number if number > 1 else ''}.nrrd")
    io.write(Volume(values.astype(np.int16), GRID), folder / "ct.nrrd")
    return masks


def write_cohort(folder, size=3):
    """Cases c0, c1, ... of growing lesions, each with a mask and a line. Returns the table's path."""
    lines = ["case,ct,mask,x1,y1,z1,x2,y2,z2,age"]
    for number in range(size):
        radius = 5 + number / 2
        write_scan(folder / f"c{number}", radius, seed=number)
        lines.append(f"c{number},c{number}/ct.nrrd,c{number}/mask.nrrd,{-radius},0,0,{radius},0,0,{60 + number}")
    (folder / "cases.csv").write_text("\n".join(lines) + "\n")
    return folder / "cases.csv"
