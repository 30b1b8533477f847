import math

import itk
import numpy as np
import pytest
from scipy import ndimage

from lungtexture.features import extract
from lungtexture.image import Grid, Volume
from Testing.phantoms import ball, restack

OFFSETS = ((-1, 0, 0), (-1, -1, 0), (0, -1, 0), (1, -1, 0))


def ground_glass():
    """Smooth noise that reaches beyond both ends of the range, and a hollow region in it."""
    noise = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=(9, 70, 80)), (0, 1, 1.6))
    ct = Volume((noise / noise.std() * 330 - 450).clip(-1100).astype(np.int16), Grid(noise.shape, (0.7, 0.8, 3.0)))
    centre = ct.grid.to_patient((4, 35, 40))
    return ct, ct.with_array(ball(ct.grid, centre, 26).array & ~ball(ct.grid, centre, 8).array)


def itk_features(ct, region):
    image, mask = (itk.image_from_array(volume.array.astype(np.int16)) for volume in (ct, region))
    rows = []
    for offset in OFFSETS:
        matrix = itk.ScalarImageToCooccurrenceMatrixFilter[type(image)].New(Input=image, MaskImage=mask)
        matrix.SetOffset(itk.Offset[3](offset))
        matrix.SetNumberOfBinsPerAxis(60)
        matrix.SetPixelValueMinMax(-1000, 200)
        matrix.Update()
        texture = itk.HistogramToTextureFeaturesFilter[type(matrix.GetOutput())].New()
        texture.SetInput(matrix.GetOutput())
        texture.Update()
        rows.append((texture.GetEnergy(), texture.GetEntropy(), texture.GetInertia(), texture.GetCorrelation()))
    return np.mean(rows, axis=0)


@pytest.mark.filterwarnings("ignore:builtin type .* has no __module__")
def test_the_features_equal_itks():
    ct, region = ground_glass()
    values = ct.array[region.array]
    assert values.min() < -1000 and values.max() > 200 and {-1000, 200, 201} <= set(values.tolist())
    expected = [values.std(ddof=1), *itk_features(ct, region)]
    assert list(extract(ct, region, "sabr-recurrence").values()) == pytest.approx(expected, rel=1e-9)


def test_they_are_measured_on_the_scans_own_axial_voxels():
    ct, region = ground_glass()
    expected = extract(ct, region, "sabr-recurrence")
    turned = [restack(volume, (2, 0, 1), (True, False, True)) for volume in (ct, region)]
    in_default = extract(*turned, settings={"range_hu": (-500, 0)})
    assert {name: in_default[name] for name in expected} == expected


def test_a_region_beyond_their_range_has_only_a_standard_deviation():
    ct, region = ground_glass()
    features = extract(ct.with_array(ct.array + 2000 * region.array), region, "sabr-recurrence")
    assert features["sabr_sd"] > 0 and math.isnan(features["sabr_energy"])
    assert len(features.missing) == 4 and "-1000 to 200 HU" in features.missing["sabr_entropy"]
