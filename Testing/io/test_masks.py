import json

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from Testing.io.volumes import assert_same, block, speckle
from Testing.phantoms import OBLIQUE, ball, noise, restack

CT = noise((12, 20, 26), direction=OBLIQUE)
LESION = block(CT.grid, np.s_[2:5, 3:9, 4:15])
OTHER = block(CT.grid, np.s_[7:9, 11:19, 2:5])


def saved(volume, path):
    SimpleITK.WriteImage(volume.to_sitk(), path)
    return path


def named(tmp_path, *names):
    masks = {name: block(CT.grid, np.s_[place, 1:4, 2 : 4 + place]) for place, name in enumerate(names)}
    io.write_segmentation(masks, tmp_path / "a.seg.nrrd")
    return tmp_path / "a.seg.nrrd", masks


@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.sampled_from(["nrrd", "nii.gz", "mha"]))
def test_a_cropped_flipped_and_reordered_mask_is_aligned_exactly(tmp_path_factory, order, flips, ending):
    mask = CT.with_array(LESION.array & speckle(CT.grid).array)
    path = saved(restack(mask.tight(1.0), order, flips), tmp_path_factory.getbasetemp() / f"mask.{ending}")
    read = io.read_mask(path, CT)
    assert_same(read, mask)
    assert (read.grid, read.dtype, read.info.notes) == (CT.grid, bool, ())


def test_a_mask_on_another_grid_is_resampled_with_a_note(tmp_path):
    centre = CT.grid.to_patient((5.5, 9.5, 12.5))
    fine = Grid((60, 60, 60), (0.3, 0.31, 0.32), centre - 9.2)
    read = io.read_mask(saved(ball(fine, centre, 6), tmp_path / "a.nrrd"), CT)
    assert np.sum(read.array ^ ball(CT.grid, centre, 6).array) < 0.03 * read.count()
    assert "resampled" in read.info.notes[0]


def test_a_mask_outside_the_scan_is_refused(tmp_path):
    path = saved(OTHER, tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="region '1' lies outside the scan"):
        io.read_mask(path, CT.crop(np.s_[0:6, 0:20, 0:26]), allow_outside=True)


def test_a_mask_partly_outside_is_refused_or_cut_with_a_note(tmp_path):
    path, half = saved(OTHER, tmp_path / "a.nrrd"), CT.crop(np.s_[0:8, 0:20, 0:26])
    with pytest.raises(InputError, match="50% of the region '1' lies outside"):
        io.read_mask(path, half)
    cut = io.read_mask(path, half, allow_outside=True)
    assert cut.count() == OTHER.count() / 2
    assert "50%" in cut.info.notes[0]


def test_a_mask_that_vanishes_between_voxels_is_refused(tmp_path):
    speck = Volume(np.ones((1, 1, 1), bool), Grid((1, 1, 1), (0.1, 0.1, 0.1), CT.grid.to_patient((3.5, 4.5, 5.5))))
    with pytest.raises(InputError, match="too small"):
        io.read_mask(saved(speck, tmp_path / "a.nrrd"), CT)


def test_a_mask_that_lost_its_geometry_is_refused_though_it_lies_in_the_scan(tmp_path):
    ct = Volume(CT.array, Grid(CT.shape, CT.spacing, (-1, -1, -1)))
    with pytest.raises(InputError, match="lost its spacing and origin"):
        io.read_mask(saved(Volume(LESION.array), tmp_path / "a.nrrd"), ct)


@pytest.mark.parametrize("label", [np.uint8(255), np.float32(1), np.uint16(3000)])
def test_the_only_label_needs_no_name(tmp_path, label):
    assert_same(io.read_mask(saved(CT.with_array(LESION.array * label), tmp_path / "a.nii"), CT), LESION)


def test_several_labels_are_told_apart_by_number(tmp_path):
    path = saved(CT.with_array((LESION.array * 2 + OTHER.array * 10).astype(np.uint8)), tmp_path / "a.nrrd")
    assert io.mask_names(path) == list(io.read_masks(path, CT)) == ["2", "10"]
    assert_same(io.read_mask(path, CT, 10), OTHER)
    assert_same(io.read_mask(path, CT, "2"), LESION)
    assert_same(io.read_lung(path, CT), CT.with_array(LESION.array | OTHER.array))
    with pytest.raises(InputError, match=r"several regions.*'2', '10'"):
        io.read_mask(path, CT)
    with pytest.raises(InputError, match=r"No region matches '1'.*'2', '10'"):
        io.read_mask(path, CT, 1)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (CT.array, "not swapped"),
        (LESION.array * 0.7, "probability map"),
        (np.where(LESION.array, 1, np.nan), "no label image"),
        (LESION.array * 0, "is empty"),
    ],
)
def test_what_is_no_label_image_is_refused(tmp_path, values, message):
    path = saved(CT.with_array(values), tmp_path / "a.nrrd")
    for read in (io.read_mask, io.read_masks):
        with pytest.raises(InputError, match=message):
            read(path, CT)


def test_channels_without_segment_names_are_refused(tmp_path):
    SimpleITK.WriteImage(SimpleITK.Compose(LESION.to_sitk(), OTHER.to_sitk()), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="no segment names"):
        io.read_mask(tmp_path / "a.nrrd", CT)


@pytest.mark.parametrize(
    ("asked", "meant"),
    [("GTV-1", "GTV-1"), (" gtv 1", "GTV-1"), (["Tumour", "GTV1"], "GTV-1"), ("gtv_11", "GTV 11"), (4, "Lésion"),
     ("LE\u0301SION", "Lésion"), ("1", "GTV-1")],
)  # fmt: skip
def test_names_match_in_any_spelling(tmp_path, asked, meant):
    path, masks = named(tmp_path, "GTV-1", "GTV 11", "GTV 1-1", "Lésion")
    assert io.find_mask_name(path, asked) == meant
    assert_same(io.read_mask(path, CT, asked), masks[meant])


@pytest.mark.parametrize("asked", ["gtv1", ["GTV-1", "GTV_1"]])
def test_an_ambiguous_name_is_refused(tmp_path, asked):
    path, _ = named(tmp_path, "GTV-1", "GTV_1", "Cord")
    with pytest.raises(InputError, match=r"Several regions match.*: 'GTV-1', 'GTV_1'\."):
        io.read_mask(path, CT, asked)


def test_read_masks_lists_what_it_leaves_out(tmp_path):
    io.write_segmentation({"a": LESION, "b": OTHER, "c": Volume.empty_mask(CT.grid)}, tmp_path / "a.seg.nrrd")
    masks = io.read_masks(tmp_path / "a.seg.nrrd", CT.crop(np.s_[0:8, 0:20, 0:26]))
    assert list(masks) == ["a"]
    outside, empty = masks["a"].info.notes
    assert "'b' lies outside" in outside
    assert "'c' is empty" in empty


def test_the_lungs_are_found_by_name_and_cut_to_the_scan(tmp_path):
    path, masks = named(tmp_path, "Lung_L", "lung_upper_lobe_right", "GTV", "RightLung")
    lung = io.read_lung(path, CT.crop(np.s_[0:3, 0:20, 0:26]))
    assert (lung.count(), lung.info.notes) == (masks["Lung_L"].count() + masks["lung_upper_lobe_right"].count(), ())
    assert_same(io.read_lung(path, CT, ["gtv"]), masks["GTV"])
    with pytest.raises(InputError, match="outside the scan"):
        io.read_lung(path, CT.crop(np.s_[8:12, 0:20, 0:26]))


@pytest.mark.parametrize("names", [("Lung-GTV", "Lung_L"), ("Heart", "Cord")])
def test_unclear_lungs_are_refused(tmp_path, names):
    with pytest.raises(InputError, match=f"which regions are the lungs.*{names[0]}"):
        io.read_lung(named(tmp_path, *names)[0], CT)


def test_a_map_of_organs_is_no_lung_until_its_labels_are_named(tmp_path, chest):
    left = np.arange(chest.ct.shape[2]) > chest.ct.shape[2] // 2
    lobes = chest.lung.array * np.where(left, 10, 13)
    path = saved(chest.ct.with_array(lobes.astype(np.uint8)), tmp_path / "lobes.nii")
    assert_same(io.read_lung(path, chest.ct), chest.lung)
    heart = ball(chest.ct.grid, (22, -36, -35), 36).array & ~chest.lung.array
    path = saved(chest.ct.with_array((lobes + 51 * heart).astype(np.uint8)), tmp_path / "organs.nii")
    with pytest.raises(InputError, match=r"hardly any air.*51.*`lung_name=`.*10, 13\."):
        io.read_lung(path, chest.ct)
    assert_same(io.read_lung(path, chest.ct, [10, 13]), chest.lung)


CENTRED = Volume(CT.array, Grid(CT.shape, CT.spacing, (-4, -5, -6)))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (Grid(CT.shape, CT.spacing), "lost its spacing and origin"),
        (Grid(CT.shape, origin=(-4, -5, -6)), "lost its spacing and origin"),
        (Grid(CT.shape[::-1]), "lost its spacing and origin"),
        (Grid(CT.shape, CT.spacing, (4, 5, -6), np.diag([-1, -1, 1])), "RAS is taken for LPS"),
    ],
)
def test_a_mask_whose_header_misplaces_the_scans_voxels_is_refused(tmp_path, grid, message):
    with pytest.raises(InputError, match=message):
        io.read_mask(saved(block(grid, np.s_[2:5, 3:6, 4:7]), tmp_path / "a.nrrd"), CENTRED)


@pytest.mark.parametrize(
    ("grid", "code"), [(Grid(CT.shape, CT.spacing, (-4, -5, -1)), "other-place"), (Grid((6, 7, 8)), "no-geometry")]
)
def test_a_mask_that_may_be_misplaced_gets_a_serious_note(tmp_path, grid, code):
    note = io.read_mask(saved(block(grid, np.s_[2:5, 3:6, 4:7]), tmp_path / "a.nrrd"), CENTRED).info.notes[0]
    assert (note.code, note.severity.name) == (code, "SERIOUS")


def test_a_scan_that_has_lost_its_geometry_gets_a_serious_note(tmp_path):
    (note,) = io.read_ct(saved(Volume(CT.array), tmp_path / "a.nii")).info.notes
    assert (note.code, note.severity.name) == ("no-geometry", "SERIOUS")


def test_labels_that_were_stored_with_a_slope(tmp_path):
    header = nibabel.load(saved(CT, tmp_path / "ct.nii")).header
    labels = LESION.array * 1.0 + OTHER.array * 7
    nibabel.save(nibabel.Nifti1Image(labels.T, None, header), tmp_path / "a.nii")
    assert np.any(io.read_image(tmp_path / "a.nii").array % 1)
    assert_same(io.read_mask(tmp_path / "a.nii", CT, 1), LESION)


def test_mitk_names_its_labels_in_groups(tmp_path):
    image = SimpleITK.Compose(LESION.to_sitk(), OTHER.to_sitk() * 2)
    groups = [{"labels": [{"name": "GTV", "value": 1}]}, {"labels": [{"name": "Scar", "value": 2}]}]
    image.SetMetaData("org.mitk.multilabel.segmentation.labelgroups", json.dumps(groups))
    SimpleITK.WriteImage(image, tmp_path / "a.nrrd")
    assert_same(io.read_mask(tmp_path / "a.nrrd", CT, "scar"), OTHER)


def test_an_early_slicer_segmentation_is_named_as_such(tmp_path):
    header = {"space dimension": 4, "space directions": np.eye(4), "Segment0_Name": "GTV"}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), np.ones((4, 5, 6, 1), np.uint8), header)
    with pytest.raises(InputError, match="Open it in 3D Slicer"):
        io.read_mask(tmp_path / "a.seg.nrrd", CT)
