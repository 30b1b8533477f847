import numpy as np
import pytest
from scipy import ndimage

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image.lung_check import require_lung
from Testing.phantoms import restack


@pytest.fixture(scope="module", params=["real", "synthetic"])
def scan(request):
    """A CT in LPS order, its lungs, and a point in a lung by the wall."""
    if request.param == "synthetic":
        ct, lung = request.getfixturevalue("chest").ct, request.getfixturevalue("chest").lung.array
    else:
        folder = request.getfixturevalue("data") / "central"
        ct = io.read_ct(folder / "ct.nrrd").to_lps()
        lung = io.read_lung(folder / "lungs.nrrd", ct).array
    inside = np.argwhere(lung)
    return ct, lung, ct.grid.to_patient(inside[inside[:, 2].argmin()])


def lobes_of(lung):
    k, j, i = np.ogrid[tuple(map(slice, lung.shape))]
    return (lung * (1 + (k / len(lung) + j / lung.shape[1] > 1) + 2 * (i > lung.shape[2] / 2))).astype(np.uint8)


def test_lungs_and_lobes_pass_however_they_are_stored(scan):
    ct, lung, _ = scan
    lobes, generous = lobes_of(lung), ndimage.binary_dilation(lung, np.ones((1, 3, 3)))
    for voxels in (lung, lobes, lobes == 1, lobes == 4, lobes > 2, generous):
        require_lung(ct, ct.with_array(voxels))
    require_lung(ct, restack(ct.with_array(lobes), (2, 0, 1), (True, False, True)))


def test_a_lung_with_a_large_mass_on_its_wall_passes_also_in_a_crop(scan):
    ct, lung, wall = scan
    mass = lung & (ct.grid.distance_mm(wall) < 50)
    ill, labels = ct.with_array(np.where(mass, 35, ct.array)), ct.with_array(lung.astype(np.uint8) + mass)
    require_lung(ill, labels)
    require_lung(ill.crop(ct.grid.box_around(wall, 80)), ct.with_array(lung))


def test_a_body_and_other_organs_are_refused(scan):
    ct, lung, _ = scan
    middle = ct.grid.to_patient(np.argwhere(lung).mean(axis=0))
    heart = ~lung & (ct.array > 0) & (ct.grid.distance_mm(middle) < 80)
    with pytest.raises(InputError, match="5 labels, and 1 of them"):
        require_lung(ct, ct.with_array(lobes_of(lung) + 5 * heart))
    for voxels in (lung | (ct.array > -300), ~lung, np.ones_like(lung)):
        with pytest.raises(InputError, match="does not fit the CT"):
            require_lung(ct, ct.with_array(voxels))


@pytest.mark.parametrize(("axis", "mm"), [(0, 30), (0, -15), (1, 10), (1, -40), (2, 10), (2, -20)])
def test_a_misplaced_lung_is_refused(scan, axis, mm):
    ct, lung, _ = scan
    with pytest.raises(InputError, match=r"shifted|fat and bone"):
        require_lung(ct, ct.with_array(np.roll(lung, round(mm / ct.grid.spacing_kji[axis]), axis)))
