import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lungtexture import synthetic
from lungtexture.errors import InputError
from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.segmentation import compare, reach_mm, segment
from Testing.phantoms import OBLIQUE, restack
from Testing.segmentation.lumps import TISSUE_HU, across, dice, ellipsoid, holds, scan, voxels
from tools.training.cases import read_cases

LUMP = ellipsoid(15, 12, 13)


@pytest.fixture(scope="module")
def chest():
    return synthetic.chest(3, centre=(103, 10, 5))


@pytest.fixture(scope="module")
def chest_mask(chest):
    return segment(chest.ct, chest.line).mask


@pytest.mark.parametrize(
    ("diameter", "spacing"),
    [(5, (0.5, 0.6, 0.6)), (12, (0.7, 0.8, 2.5)), (40, (0.9, 0.8, 5)), (40, (0.8, 0.9, 1)), (150, (1.4, 1.5, 3))],
)
def test_solid_lesions_of_every_size_on_every_slice_thickness(diameter, spacing):
    shape = ellipsoid(diameter / 2, diameter * 0.4, diameter * 0.45)
    lesion = segment(scan((shape, TISSUE_HU), half_mm=0.7 * diameter + 8, spacing=spacing), across(diameter))
    assert dice(lesion.mask, shape) > 0.95
    assert lesion.warnings == ()


@pytest.mark.parametrize(
    "layers",
    [
        pytest.param([(LUMP, -650)], id="ground glass"),
        pytest.param([(LUMP, -600), (ellipsoid(7, 6, 6), TISSUE_HU)], id="part-solid"),
        pytest.param([(LUMP, TISSUE_HU), (ellipsoid(11, 8, 9), -980)], id="cavity"),
        pytest.param([(ellipsoid(25, 22, 23), -620), (LUMP, TISSUE_HU)], id="halo beyond the line"),
        pytest.param([(LUMP, TISSUE_HU), (lambda x, y, z: y > 10, TISSUE_HU)], id="on a wall"),
        pytest.param([(LUMP, TISSUE_HU), (lambda x, y, z: z < -11, TISSUE_HU)], id="on the diaphragm"),
        pytest.param([(LUMP, TISSUE_HU), (lambda x, y, z: x**2 + z**2 < 9, TISSUE_HU)], id="on a vessel"),
        pytest.param([(LUMP, TISSUE_HU), (ellipsoid(10, 10, 10, (0, 21, 0)), TISSUE_HU)], id="touching another"),
    ],
)
def test_kinds_and_neighbours(layers):
    assert dice(segment(scan(*layers), across(30)).mask, LUMP) > 0.92


@pytest.mark.parametrize("blood_hu", [40, 250])
def test_a_tumour_on_the_mediastinum_does_not_leak_into_it(blood_hu):
    fat, aorta, heart = (
        (lambda x, y, z: y > 9),
        (lambda x, y, z: (x - 8) ** 2 + (y - 22) ** 2 < 144),
        ellipsoid(25, 20, 30, (-28, 26, 0)),
    )
    ct = scan((fat, -80), (aorta, blood_hu), (heart, blood_hu), (LUMP, TISSUE_HU))
    mask = segment(ct, across(30)).mask
    assert dice(mask, LUMP) > 0.92
    assert not mask.array[voxels(ct.grid, lambda x, y, z: y > 15)].any()


def test_a_lesion_taller_than_the_usual_window_is_whole():
    tall = ellipsoid(15, 12, 34)
    assert dice(segment(scan((tall, TISSUE_HU), half_mm=55), across(30)).mask, tall) > 0.95


def test_an_off_centre_line_finds_the_whole_lesion():
    assert dice(segment(scan((LUMP, TISSUE_HU)), across(22, y=8)).mask, LUMP) > 0.9


def test_padding_never_enters_the_mask():
    ct = scan((LUMP, TISSUE_HU), (lambda x, y, z: y > 6, -2000))
    mask = segment(ct, across(30)).mask
    assert ct.array[mask.array].min() > -1200
    assert dice(mask, lambda x, y, z: LUMP(x, y, z) & (y <= 6)) > 0.95


def test_a_single_slice():
    ct = scan((LUMP, TISSUE_HU))
    mask = segment(ct.crop((slice(20, 21), *ct.grid.box[1:])), across(30)).mask
    assert dice(mask, LUMP) > 0.95


def test_swapping_the_ends_changes_nothing(chest, chest_mask):
    assert compare(chest_mask, chest.lesion).dice > 0.9
    assert compare(segment(chest.ct, RecistLine(chest.line.end, chest.line.start)).mask, chest_mask).dice == 1


@settings(max_examples=6)
@given(order=st.permutations(range(3)), flips=st.tuples(*[st.booleans()] * 3))
def test_the_order_of_a_files_axes_changes_nothing(chest, chest_mask, order, flips):
    ct = restack(chest.ct, order, flips)
    mask = segment(ct, chest.line).mask
    assert mask.grid == ct.grid
    assert compare(mask, chest_mask).dice > 0.9995


@pytest.mark.parametrize("axis", range(3))
def test_a_mirrored_patient_gives_the_mirrored_mask(chest, chest_mask, axis):
    index = chest.ct.grid.to_index(chest.line.points)
    index[:, axis] = chest.ct.shape[axis] - 1 - index[:, axis]
    mirrored = chest.ct.with_array(np.flip(chest.ct.array, axis))
    mask = segment(mirrored, RecistLine(*chest.ct.grid.to_patient(index))).mask
    assert compare(mask.with_array(np.flip(mask.array, axis)), chest_mask).dice > 0.9995


def test_an_oblique_scan_gives_the_same_voxels(chest, chest_mask):
    grid = Grid(chest.ct.shape, chest.ct.spacing, (4, -70, 300), OBLIQUE)
    line = RecistLine(*grid.to_patient(chest.ct.grid.to_index(chest.line.points)))
    mask = segment(Volume(chest.ct.array, grid), line).mask
    assert compare(chest_mask.with_array(mask.array), chest_mask).dice > 0.9995


@pytest.mark.parametrize("towards", [0, 9])
def test_the_last_digit_of_the_spacing_changes_nothing(chest, chest_mask, towards):
    grid = Grid(chest.ct.shape, np.nextafter(chest.ct.spacing, towards), chest.ct.grid.origin)
    assert np.array_equal(segment(Volume(chest.ct.array, grid), chest.line).mask.array, chest_mask.array)


@pytest.mark.parametrize("share", [1, 0.35])
def test_cropping_beyond_the_window_changes_nothing(chest, chest_mask, share):
    crop = chest.ct.crop(chest.ct.grid.box_around(chest.line.midpoint, share * reach_mm(chest.line)))
    assert crop.shape != chest.ct.shape
    assert compare(segment(crop, chest.line).mask, chest_mask).dice > 0.9995


def test_a_scan_that_ends_within_the_lesion_does_not_round_it_off():
    ct = scan((LUMP, TISSUE_HU))
    mask = segment(ct.crop((slice(0, 24), *ct.grid.box[1:])), across(30)).mask
    assert holds(mask, (10, 0, 6))
    assert mask.array[-1].sum() == pytest.approx(voxels(mask.grid, LUMP)[-1].sum(), rel=0.05)


def test_real_lesions(data):
    scores = [compare(segment(case.ct, case.line).mask, case.mask).dice for case in read_cases(data / "lesions")]
    assert np.mean(scores) >= 0.85
    assert min(scores) >= 0.65


def test_nodules_of_patients_held_out_of_training(data):
    cases = [case for case in read_cases(data / "nodules") if case.held_out and case.line.length_mm >= 10]
    scores = [compare(segment(case.ct, case.line).mask, case.mask).dice for case in cases]
    assert np.mean(scores) >= 0.88
    assert min(scores) >= 0.65  # One is a crescent, whose diameter runs outside it.


def test_refusals():
    ct = scan((LUMP, TISSUE_HU))
    with pytest.raises(InputError, match="'snake' is unknown"):
        segment(ct, across(30), "snake")
    with pytest.raises(InputError, match="outside the scan"):
        segment(ct, across(120))
    with pytest.raises(InputError, match="field of view"):
        segment(scan(background=-3000), across(30))
    with pytest.raises(InputError, match="not numbers"):
        segment(ct.with_array(np.where(ct.array > 0, np.nan, ct.array)), across(30))
