"""The triangles that scikit-image's marching cubes (Lewiner) puts in each of the 256 binary cubes.

`python -m tools.cube_table` writes them into the package, which thus need not import scikit-image.
"""

import numpy as np
from skimage.measure import marching_cubes

from lungtexture.features.shape.mesh import CUBE_TABLE


def cube_table():
    """A row per triangle: the cube's code, then its three corners as (k, j, i)."""
    rows = []
    for code in range(1, 255):
        cube = (code >> np.arange(8) & 1).reshape(2, 2, 2)
        vertices, faces, _, _ = marching_cubes(cube.astype(np.float32), 0.5)
        rows += [[code, *corners.ravel()] for corners in vertices[faces]]
    return np.array(rows, np.float32)


if __name__ == "__main__":
    np.save(CUBE_TABLE, cube_table())
