import math
from dataclasses import astuple

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.segmentation import compare
from Testing import bodies
from Testing.phantoms import ball, restack

GRID = bodies.centred_grid((60, 56, 50), (0.8, 0.9, 2))
MASK, REFERENCE = ball(GRID, (4, -2, 3), 15), ball(GRID, (0, 0, 0), 12)


def test_the_figures_equal_those_of_simpleitk_and_a_distance_transform():
    overlap = SimpleITK.LabelOverlapMeasuresImageFilter()
    overlap.Execute(MASK.to_sitk(), REFERENCE.to_sitk())
    found = compare(MASK, REFERENCE)
    assert found.dice == pytest.approx(overlap.GetDiceCoefficient())
    assert found.recall == pytest.approx(1 - overlap.GetFalseNegativeError())
    assert found.precision == pytest.approx(1 - overlap.GetFalseDiscoveryRate())
    assert found.f1 == pytest.approx(2 / (1 / found.precision + 1 / found.recall))
    assert found.volume_difference_mm3 == pytest.approx(4 / 3 * np.pi * (15**3 - 12**3), rel=0.02)
    ours, theirs = (SimpleITK.GetArrayFromImage(SimpleITK.BinaryContour(m.to_sitk())) > 0 for m in (MASK, REFERENCE))
    both = [ndimage.distance_transform_edt(~a, GRID.spacing_kji)[b] for a, b in ((ours, theirs), (theirs, ours))]
    assert found.mean_boundary_mm == pytest.approx(np.concatenate(both).mean())
    assert found.hausdorff95_mm == pytest.approx(max(np.percentile(each, 95) for each in both))


def test_a_cropped_and_reordered_reference_cuts_nothing_off():
    tight = restack(REFERENCE.tight(), (2, 0, 1), (True, False, True))
    assert astuple(compare(MASK, tight)) == pytest.approx(astuple(compare(MASK, REFERENCE)))


def test_a_mask_on_finer_voxels_is_resampled():
    assert compare(ball(bodies.centred_grid((30, 30, 30), (0.5, 0.5, 0.5)), (0, 0, 0), 12), REFERENCE).dice > 0.98


def test_equal_distant_and_empty_masks():
    assert astuple(compare(MASK, MASK)) == pytest.approx((1, 1, 1, 1, 0, 0, 0), abs=1e-9)
    assert compare(ball(GRID, (24, 20, 0), 4), REFERENCE).dice == 0
    empty = compare(Volume.empty_mask(GRID), REFERENCE)
    assert empty.dice == empty.recall == 0 and math.isnan(empty.precision) and math.isnan(empty.hausdorff95_mm)
    with pytest.raises(InputError, match="reference mask is empty"):
        compare(MASK, Volume.empty_mask(GRID))
