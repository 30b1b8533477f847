"""Chests of plain geometry, so that the networks also serve people who test their methods on digital phantoms."""

import numpy as np

from lungtexture.image import Grid, Volume

NAMES = ("phantom-0", "phantom-1", "phantom-2", "phantom-3")


def phantom(name):
    """The scan, its lungs, the side of each voxel, and its trachea. Lungs are round, boxy, or cut by flat walls."""
    number = NAMES.index(name)
    random, grid = np.random.default_rng(number), Grid((100, 150, 190), (1.8, 1.8, 2.7))
    z, y, x = (
        (axis - size / 2) * step
        for axis, size, step in zip(np.ogrid[grid.box], grid.shape, grid.spacing_kji, strict=True)
    )
    power = (2, 2.6, 8, 2)[number]
    body = np.hypot(x / 158, y / 112) if power < 8 else np.maximum(abs(x) / 158, abs(y) / 112)
    lung = abs((abs(x) - 76) / 57) ** power + abs(y / 80) ** power + abs(z / 108) ** power < 1
    if number == 3:
        lung = (body < 0.82) & (abs(x) > 24) & (abs(z) < 100)
    if number % 2:
        lung = lung & (np.sqrt((x - 15) ** 2 + (y + 35) ** 2 + (z + 45) ** 2) > 48)
        lung &= np.sqrt((x + 70) ** 2 + y**2 + (z + 140) ** 2) > 80
    trachea = np.broadcast_to((np.hypot(x, y - 10) < 9) & (z > 10), grid.shape)
    vessels = lung & (np.hypot((x + 0.3 * z) % 27 - 13, (y + 0.2 * x) % 23 - 11) < random.uniform(1.6, 2.4))
    bones = (abs(body - 0.89) < 0.03) & ((z + 0.2 * y) % 25 < 10) | (np.hypot(x, y - 68) < 15)
    couch = (abs(y - 123) < 8) & (abs(x) < 135)
    parts = [vessels, lung, trachea, bones, body < 0.94, body < 1, couch & (abs(y - 123) < 5) & (abs(x) < 131), couch]
    hu = np.select(np.broadcast_arrays(*parts), [35, -850, -1000, 600, 35, -90, -940, 100], -1000)
    scan = Volume(hu + random.normal(0, 8, grid.shape), grid)
    return scan, lung, np.broadcast_to(np.sign(x + 0.1), grid.shape), trachea
