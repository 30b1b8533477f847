"""A simulated reader, who knows the reference mask: slipped lines, a short axis, and clicks on errors."""

import numpy as np
from scipy import ndimage

from lungtexture.image import RecistLine
from lungtexture.image.line import SHORTEST_MM


def slipped(line, grid, distance_mm, random):
    """The line with each end moved by `distance_mm` in a random direction of its slice, but kept in the scan."""
    angles = random.uniform(0, 2 * np.pi, 2)
    ends = line.points + distance_mm * np.c_[np.cos(angles), np.sin(angles)] @ grid.axes.T[:2]
    ends = grid.to_patient(np.clip(grid.to_index(ends), 0, np.subtract(grid.shape, 1)))
    too_short = np.linalg.norm(ends[1] - ends[0]) < SHORTEST_MM
    return slipped(line, grid, distance_mm, random) if too_short else RecistLine(*ends)


def short_axis(mask, line):
    """The mask's longest chord at right angles to the line, in its slice."""
    along = line.points[1] - line.points[0]
    sideways = np.cross(mask.grid.axes[:, 2], along)
    points = line.midpoint + np.linspace(-0.4, 0.4, 33)[:, None, None] * along
    points = points + np.linspace(-1, 1, 401)[:, None] * sideways
    index = np.moveaxis(mask.grid.to_index(points).round(), -1, 0)
    inside = ndimage.map_coordinates(mask.array.view(np.uint8), index, order=0) > 0
    widest = inside.sum(axis=1).argmax()
    return RecistLine(*points[widest, inside[widest]][[0, -1]])


def click(mask, reference):
    """The point deepest within the mask's errors, and whether it is to be included."""
    wrong = mask.with_array(mask.array ^ reference.array).tight()
    depth = ndimage.distance_transform_edt(np.pad(wrong.array, 1), wrong.grid.spacing_kji)[1:-1, 1:-1, 1:-1]
    point = wrong.grid.to_patient(np.unravel_index((depth * ndimage.uniform_filter(depth)).argmax(), depth.shape))
    return point, bool(reference.array[tuple(reference.grid.to_index(point).round().astype(int))])
