import numpy as np
from scipy import ndimage

from lungtexture import synthetic


def test_the_truth_fits_the_scan(chest):
    assert 25 < chest.ct.array[chest.lesion.array].mean() + 40 < 90
    assert np.median(chest.ct.array[chest.lung.array]) < -800
    assert abs(chest.line.length_mm - 30) < 4
    assert not (chest.lesion.array & ~chest.lung.array).any()


def test_each_kind_of_patchiness_changes_its_own_region_alone():
    plain, variegated, mottled = (synthetic.chest(3, **kind) for kind in ({}, {"variegated": 1}, {"mottled": 1}))
    core = ndimage.binary_erosion(plain.lesion.array)
    halo = ndimage.binary_dilation(plain.lesion.array, iterations=3) & ~ndimage.binary_dilation(plain.lesion.array)
    assert variegated.ct.array[halo].std() > 1.2 * plain.ct.array[halo].std()
    assert mottled.ct.array[core].std() > 1.5 * plain.ct.array[core].std()
    assert abs(variegated.ct.array[core].std() - plain.ct.array[core].std()) < 1


def test_a_cohort_is_seeded_and_balanced():
    first, again = (list(synthetic.cohort(2, seed=5)) for _ in range(2))
    assert [member.recurrence for member in first] == [1, 0]
    assert np.array_equal(first[1].chest.ct.array, again[1].chest.ct.array)
    assert first[0].chest.line != first[1].chest.line
