import highdicom
import numpy as np
import pytest
from pydicom import uid
from pydicom.sr.coding import Code

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from Testing.io.dicom_files import ct_slices, save, save_series
from Testing.io.volumes import assert_same, speckle
from Testing.phantoms import OBLIQUE, noise, restack

SCAN = noise(direction=OBLIQUE)
"""Its frames of 99 bits do not end on a byte."""
BLANKS = dict.fromkeys(("PatientSex", "StudyID", "StudyTime", "AccessionNumber"), "")
SLICES = ct_slices(SCAN, **BLANKS)
SPARSE = speckle(SCAN.grid).array & np.isin(np.arange(7), (1, 3, 6))[:, None, None]


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return io.read_ct(save_series(SLICES, tmp_path_factory.mktemp("CT")))


def segmentation(pixels, names="a", kind="BINARY", slices=SLICES, **options):
    """Written by highdicom, from the source images alone."""
    tissue = Code("85756007", "SCT", "Tissue")
    descriptions = [
        highdicom.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL") for n, name in enumerate(names, 1)
    ]
    return highdicom.seg.Segmentation(
        slices, pixels, kind, descriptions, uid.generate_uid(), 1, uid.generate_uid(), 1, "a", "b", "c", "d", **options
    )


def test_sparse_overlapping_and_empty_segments(tmp_path, ct):
    pixels = np.stack([SPARSE, speckle(SCAN.grid, 1).array, SPARSE & False], axis=-1)
    path = save(segmentation(pixels, "abc"), tmp_path / "a.dcm")
    assert io.mask_names(path) == ["a", "b"]
    for place, name in enumerate("ab"):
        mask = io.read_mask(path, ct, name)
        assert_same(mask, ct.with_array(pixels[..., place]))
        assert mask.info.notes == ()


@pytest.mark.parametrize("declares_spacing", [True, False])
@pytest.mark.parametrize("slices", [(3,), (1, 3, 5), (2, 3)])
def test_the_gaps_between_sparse_frames_stay_empty(tmp_path, ct, declares_spacing, slices):
    pixels = speckle(SCAN.grid).array & np.isin(np.arange(7), slices)[:, None, None]
    dataset = segmentation(pixels)
    if not declares_spacing:
        dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].pop("SpacingBetweenSlices", None)
    for scan in (ct, restack(SCAN, (2, 0, 1), (True, True, False))):
        assert_same(io.read_mask(save(dataset, tmp_path / "a.dcm"), scan), ct.with_array(pixels))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless])
def test_a_label_map(tmp_path, ct, syntax):
    labels = (SPARSE * (1 + speckle(SCAN.grid, 1).array)).astype(np.uint8)
    masks = io.read_masks(save(segmentation(labels, "ab", "LABELMAP", transfer_syntax_uid=syntax), tmp_path / "a"), ct)
    assert list(masks) == ["a", "b"]
    assert_same(masks["b"], ct.with_array(labels == 2))


def test_fractions_are_cut_at_one_half_with_a_note(tmp_path, ct):
    shares = np.where(SPARSE, 0.6, 0.4)
    mask = io.read_mask(save(segmentation(shares, kind="FRACTIONAL"), tmp_path / "a.dcm"), ct)
    assert_same(mask, ct.with_array(SPARSE))
    assert "one half" in mask.info.notes[0]


def test_a_segmentation_of_thicker_slices_is_resampled(tmp_path):
    thin = Grid((21, 9, 11), (0.7, 0.9, 2.5 / 3), SCAN.grid.to_patient((-1 / 3, 0, 0)), OBLIQUE)
    mask = io.read_mask(save(segmentation(SPARSE), tmp_path / "a.dcm"), Volume.empty_mask(thin))
    np.testing.assert_array_equal(mask.array, SPARSE.repeat(3, axis=0))
    assert "resampled" in mask.info.notes[-1]


def test_another_scan_uneven_frames_and_truncation_are_refused(tmp_path, ct):
    other = segmentation(SPARSE, slices=ct_slices(SCAN, FrameOfReferenceUID="1.9", **BLANKS))
    with pytest.raises(InputError, match="another scan"):
        io.read_mask(save(other, tmp_path / "a.dcm"), ct)
    dataset = segmentation(SPARSE)
    path = save(dataset, tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(InputError, match="damaged"):
        io.read_mask(path, ct)
    frame = dataset.PerFrameFunctionalGroupsSequence[1]
    frame.PlanePositionSequence[0].ImagePositionPatient = SCAN.grid.to_patient((3.4, 0, 0)).round(4).tolist()
    with pytest.raises(InputError, match="unevenly spaced"):
        io.read_mask(save(dataset, path), ct)
    del frame.PlanePositionSequence
    with pytest.raises(InputError, match="lack positions"):
        io.read_mask(save(dataset, path), ct)


def test_a_real_segmentation_equals_highdicoms_reading(dicom):
    folder = dicom("LIDC-IDRI-0003")
    ct = io.read_ct(folder)
    masks = io.read_masks(folder, ct)
    assert len(masks) == 51
    seg = highdicom.seg.segread(next(folder.rglob("SEG/*.dcm")))
    for number in (1, 11, 51):
        volume = seg.get_volume(segment_numbers=[number])
        expected = Volume(volume.array[..., 0] > 0, Grid.from_affine(volume.spatial_shape, volume.affine))
        assert_same(masks[seg.get_segment_description(number).segment_label].tight(), expected.tight())


def test_frames_that_each_begin_on_a_new_byte(tmp_path, ct):
    pixels = speckle(SCAN.grid).array
    dataset = segmentation(pixels)
    frames = np.unpackbits(np.frombuffer(dataset.PixelData, np.uint8), bitorder="little")[: pixels.size].reshape(7, -1)
    dataset.PixelData = np.packbits(frames, axis=1, bitorder="little").tobytes()
    assert_same(io.read_mask(save(dataset, tmp_path / "a.dcm"), ct), ct.with_array(pixels))
    dataset.PixelData = np.packbits(frames.reshape(-1, 11), axis=1, bitorder="little").tobytes()
    with pytest.raises(InputError, match="damaged"):
        io.read_mask(save(dataset, tmp_path / "a.dcm"), ct)


def binary_in_bytes(dataset):
    dataset.SegmentationType = "BINARY"


def deflated(dataset):
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian


def frames_that_name_no_segment(dataset):
    for groups in (*dataset.PerFrameFunctionalGroupsSequence, *dataset.SharedFunctionalGroupsSequence):
        groups.pop("SegmentIdentificationSequence", None)


def thickness_for_spacing(dataset):
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SpacingBetweenSlices = measures.SliceThickness = 5


def made_up_frame_of_reference(dataset):
    dataset.FrameOfReferenceUID = "1.9"


@pytest.mark.parametrize(
    "change",
    [binary_in_bytes, deflated, frames_that_name_no_segment, thickness_for_spacing, made_up_frame_of_reference],
)
def test_what_writers_do_changes_no_voxel(tmp_path, ct, change):
    mask = speckle(SCAN.grid)
    change(dataset := segmentation(mask.array * 1.0, kind="FRACTIONAL"))
    assert_same(io.read_mask(save(dataset, tmp_path / "a.dcm"), ct), mask)


def test_an_interpolated_slice_leaves_no_gap_in_the_mask(tmp_path):
    slices = SLICES[:3] + SLICES[4:]
    ct, section = io.read_ct(save_series(slices, tmp_path / "CT")), speckle(SCAN.grid).array[:1]
    path = save(segmentation(section.repeat(6, axis=0), slices=slices), tmp_path / "a.dcm")
    np.testing.assert_array_equal(io.read_mask(path, ct).array, section.repeat(7, axis=0))
