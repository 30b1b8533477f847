"""Two simple segmenters from the same line, to set the default one against. Both return a mask on the CT's grid."""

import numpy as np
from scipy import ndimage

from lungtexture.image import Grid, Volume
from lungtexture.segmentation.geometry import voxels_along


def ellipsoid(ct, line):
    """The voxels of an ellipsoid on the line that are nearer in HU to the line than to lung."""
    near = ct.crop(ct.grid.box_around(line.midpoint, line.length_mm / 2 + 1))
    offsets = near.grid.to_patient(np.moveaxis(np.indices(near.shape), 0, -1)) - line.midpoint
    along = offsets @ (line.points[1] - line.points[0]) / line.length_mm
    inside = along**2 + ((offsets**2).sum(axis=-1) - along**2) / 0.85**2 <= (line.length_mm / 2 + 0.5) ** 2
    threshold = (np.median(near.array[voxels_along(near.grid, line.points)]) - 850) / 2
    return near.with_array(inside & (near.array > threshold)).on_grid(ct.grid)


def seeds_for(ct, line):
    """A crop, with 1 on the middle of the line and 2 outside a sphere a little wider than the line."""
    radius_mm = 0.6 * line.length_mm + 1
    near = ct.crop(ct.grid.box_around(line.midpoint, radius_mm + 2))
    seeds = np.where(near.grid.distance_mm(line.midpoint) > radius_mm, 2, 0).astype(np.int16)
    middle = np.zeros(near.shape, bool)
    middle[voxels_along(near.grid, line.midpoint + 0.8 * (line.points - line.midpoint))] = True
    seeds[ndimage.binary_dilation(middle, np.ones((1, 3, 3))) if line.length_mm > 15 else middle] = 1
    return near, seeds


def grow_cut(near, seeds):
    """The filter behind Slicer's Grow from seeds. Returns its labels."""
    import slicer
    from vtkmodules.util import numpy_support
    from vtkmodules.vtkCommonDataModel import vtkImageData

    def image(array):
        data = vtkImageData(dimensions=array.shape[::-1], spacing=near.spacing)
        data.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.astype(np.int16).ravel(), deep=True))
        return data

    grower = slicer.vtkImageGrowCutSegment()
    grower.SetIntensityVolume(image(near.array))
    grower.SetSeedLabelVolume(image(seeds))
    grower.Update()
    return numpy_support.vtk_to_numpy(grower.GetOutput().GetPointData().GetScalars()).reshape(near.shape).copy()


def grow_from_seeds(ct, line):
    near, seeds = seeds_for(ct, line)
    # The filter needs three slices and does not grow from the outermost ones, so a tight crop gets two more.
    hu, seeds = (np.pad(array, ((1, 1), (0, 0), (0, 0)), "edge") for array in (near.array, seeds))
    labels = grow_cut(Volume(hu, Grid(hu.shape, near.spacing)), seeds)
    return near.with_array(labels[1:-1] == 1).on_grid(ct.grid)
