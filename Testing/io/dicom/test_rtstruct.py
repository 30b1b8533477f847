import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline
from pydicom import uid

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from lungtexture.io.dicom.polygons import fill, trace
from Testing.io.dicom_files import ct_slices, item, save, save_series, structure_set
from Testing.io.volumes import assert_same, block
from Testing.phantoms import OBLIQUE, noise, restack

SCAN = noise((9, 20, 26), direction=OBLIQUE)


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return io.read_ct(save_series(ct_slices(SCAN), tmp_path_factory.mktemp("CT")))


def rectangle(k, rows, columns):
    """The contour around the voxels `[k, rows[0]:rows[1], columns[0]:columns[1]]`."""
    (top, bottom), (left, right) = np.subtract(rows, 0.4), np.subtract(columns, 0.6)
    return SCAN.grid.to_patient([(k, top, left), (k, top, right), (k, bottom, right), (k, bottom, left)])


def prism(slices):
    return [rectangle(k, (3, 9), (4, 15)) for k in slices]


def drawn(tmp_path, contours, **options):
    return save(structure_set([("GTV", contours)], **options), tmp_path / "rs.dcm")


@given(st.integers(0, 10**6), st.integers(3, 30))
def test_any_polygon_fills_as_in_matplotlib(seed, corners):
    polygon = np.random.default_rng(seed).uniform(0, (17, 23), (corners, 2))
    expected = Outline(polygon).contains_points(np.argwhere(np.ones((18, 24)))).reshape(18, 24)
    np.testing.assert_array_equal(fill([polygon], (18, 24)), expected)


@given(st.integers(0, 10**6), st.floats(0.1, 0.95))
def test_traced_pixels_fill_back_with_holes_and_islands(seed, share):
    plane = np.pad(np.random.default_rng(seed).random((17, 23)) < share, 1)
    np.testing.assert_array_equal(fill(list(trace(plane)), plane.shape), plane)


def test_holes_and_islands_are_kept_and_overlaps_united(tmp_path, ct):
    outer, hole, island = rectangle(2, (1, 18), (1, 20)), rectangle(2, (3, 14), (4, 15)), rectangle(2, (6, 8), (7, 10))
    overlapping = [rectangle(3, (2, 8), (2, 10)), rectangle(3, (5, 12), (6, 16))]
    expected = np.zeros(SCAN.shape, bool)
    expected[2, 1:18, 1:20], expected[2, 3:14, 4:15], expected[2, 6:8, 7:10] = True, False, True
    expected[3, 2:8, 2:10] = expected[3, 5:12, 6:16] = True
    mask = io.read_mask(drawn(tmp_path, [island, outer, outer, hole[::-1], *overlapping]), ct)
    np.testing.assert_array_equal(mask.array, expected)
    assert mask.info.notes == ()
    expected[3, 5:8, 6:10] = False
    mask = io.read_mask(drawn(tmp_path, [island, outer, hole, *overlapping], kind="CLOSEDPLANAR_XOR"), ct)
    np.testing.assert_array_equal(mask.array, expected)


def test_unusable_structures_are_listed(tmp_path, ct):
    structures = [("Iso", [SCAN.grid.to_patient([(2, 3, 4)])]), ("GTV 1", prism([2, 3])), ("PTV", [])]
    path = save(structure_set(structures), tmp_path / "rs.dcm")
    assert io.mask_names(path) == ["GTV 1"]
    for name in (None, ["GTVp", "gtv-1"], 2):
        assert_same(io.read_mask(tmp_path, ct, name), block(ct.grid, np.s_[2:4, 3:9, 4:15]))
    with pytest.raises(InputError, match=r"'Iso' \(holds only points or open lines\), 'GTV 1', 'PTV' \(is empty\)"):
        io.read_mask(path, ct, "Lung")
    with pytest.raises(InputError, match="'Iso' holds only points"):
        io.read_mask(path, ct, "iso")


@pytest.mark.parametrize(
    ("options", "message"), [({"frame_of_reference": "1.9"}, "another scan"), ({"series": 4}, "another series")]
)
def test_a_structure_set_of_another_scan_is_refused_though_it_fits(tmp_path, ct, options, message):
    path = drawn(tmp_path, prism([2, 3]), **options)
    for read in (io.read_mask, io.read_masks, io.read_lung):
        with pytest.raises(InputError, match=message):
            read(path, ct)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_converted_scan_gives_the_same_mask_with_a_note(tmp_path, order):
    mask = io.read_mask(drawn(tmp_path, prism([2, 3, 4])), restack(SCAN, order, (True, False, True)))
    assert_same(mask, block(SCAN.grid, np.s_[2:5, 3:9, 4:15]))
    assert "do not record whether" in mask.info.notes[0]


def test_contours_in_coronal_planes(tmp_path):
    contours = [SCAN.grid.to_patient([(1.5, j, 3.5), (1.5, j, 7.5), (4.5, j, 7.5), (4.5, j, 3.5)]) for j in (5, 6)]
    assert_same(io.read_mask(drawn(tmp_path, contours), SCAN), block(SCAN.grid, np.s_[2:5, 5:7, 4:8]))


def test_contours_on_thinner_slices_keep_their_volume(tmp_path):
    thin = Grid((27, 20, 26), (0.7, 0.9, 2.5 / 3), SCAN.grid.origin, OBLIQUE)
    mask = io.read_mask(drawn(tmp_path, prism([2, 3, 4, 7])), Volume.empty_mask(thin))
    assert_same(mask, block(thin, np.s_[[*range(5, 14), 20, 21, 22], 3:9, 4:15]))
    assert "nearest contour" in mask.info.notes[1]


def test_skipped_slices_stay_empty_with_a_note(tmp_path, ct):
    mask = io.read_mask(drawn(tmp_path, prism([2, 4, 6])), ct)
    assert_same(mask, block(ct.grid, np.s_[2:7:2, 3:9, 4:15]))
    assert "skip slices" in mask.info.notes[0]


def test_an_interpolated_slice_leaves_no_gap_in_the_mask(tmp_path):
    slices = ct_slices(SCAN)
    ct = io.read_ct(save_series(slices[:4] + slices[5:], tmp_path / "CT"))
    assert_same(io.read_mask(drawn(tmp_path, prism([2, 3, 5, 6])), ct), block(ct.grid, np.s_[2:7, 3:9, 4:15]))


@pytest.mark.parametrize(
    ("contours", "message"),
    [
        (prism([7, 8, 9, 10]), "50% of the region 'GTV' lies outside"),
        ([rectangle(2, (3, 9), (-2, 6))], "25% of the region 'GTV' lies outside"),
        ([SCAN.grid.to_patient([(1, 2, 3), (4, 8, 3), (4, 8, 9)])], "planes of the scan"),
        (prism([2.3, 2.5, 2.7]), "between two slices"),
        ([rectangle(2, (3, 10**6), (4, 15))], "damaged"),
    ],
)
def test_contours_that_do_not_fit_are_refused(tmp_path, ct, contours, message):
    with pytest.raises(InputError, match=message):
        io.read_mask(drawn(tmp_path, contours), ct)


@pytest.mark.parametrize("undefined_length", [False, True])
def test_a_truncated_structure_set_never_loses_contours(tmp_path, ct, undefined_length):
    dataset = structure_set([("GTV", prism(range(1, 7)))])
    for element in dataset.iterall():
        element.is_undefined_length = undefined_length and element.VR == "SQ"
    content = save(dataset, tmp_path / "rs.dcm").read_bytes()
    for length in range(0, len(content), 7):
        (tmp_path / "rs.dcm").write_bytes(content[:length])
        with pytest.raises(InputError):
            io.read_mask(tmp_path / "rs.dcm", ct)


def test_a_structure_set_without_a_preamble(tmp_path, ct):
    dataset = structure_set([("GTV", prism([2]))])
    del dataset.file_meta
    dataset.save_as(tmp_path / "RS", implicit_vr=True, little_endian=True)
    assert io.read_mask(tmp_path / "RS", ct).count() == 66


def test_the_wrong_dicom_file_is_named_for_what_it_is(tmp_path, ct):
    with pytest.raises(InputError, match=r"no structure set.*it holds CT"):
        io.read_mask(ct.info.source, ct)
    with pytest.raises(InputError, match="only 1 RTSTRUCT"):
        io.read_ct(drawn(tmp_path, prism([2])))
    second = structure_set([])
    second.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    save(second, tmp_path / "rs2.dcm")
    with pytest.raises(InputError, match=r"more than one.*'rs\.dcm', 'rs2\.dcm'"):
        io.read_mask(tmp_path, ct)


def test_the_ibsi_phantoms_structure_set_gives_exactly_its_nifti_mask(data):
    folder = data / "ibsi" / "ct_phantom"
    ct = io.read_ct(folder / "dicom")
    assert_same(ct, io.read_ct(folder / "image.nii.gz"))
    mask = io.read_mask(folder / "dicom" / "mask", ct, "GTV-1")
    assert_same(mask, io.read_mask(folder / "mask.nii.gz", ct))
    assert (mask.count(), mask.info.notes) == (125256, ())


def test_a_real_structure_set(data, dicom):
    folder = dicom("LUNG1-001")
    ct = io.read_ct(folder)
    masks = io.read_masks(folder, ct)
    reference = io.read_mask(data / "lesions" / "LUNG1-001" / "mask.nrrd", ct)
    assert list(masks) == ["GTV-1", "Spinal-Cord", "Lung-Left", "Lung-Right"]
    assert np.sum(masks["GTV-1"].array ^ reference.array) < 0.001 * reference.count()
    np.testing.assert_array_equal(io.read_lung(folder, ct).array, masks["Lung-Left"].array | masks["Lung-Right"].array)
    with pytest.raises(InputError, match="another scan"):
        io.read_mask(data / "ibsi" / "ct_phantom" / "dicom" / "mask", ct)


PRISM = np.s_[2:5, 3:9, 4:15]


def interpolated(dataset, contours):
    contours[1].ContourGeometricType = "INTERPOLATED_PLANAR"


def without_a_type(dataset, contours):
    del contours[1].ContourGeometricType


def with_an_empty_contour(dataset, contours):
    contours.append(item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=0, ContourData=None))


def in_two_items(dataset, contours):
    dataset.ROIContourSequence.append(item(ReferencedROINumber=1, ContourSequence=[contours.pop()]))


def with_a_marker(dataset, contours):
    contours.append(item(ContourGeometricType="POINT", ContourData=[0, 0, 0]))


def anonymised(dataset, contours):
    del dataset.Modality, dataset.SeriesInstanceUID


@pytest.mark.filterwarnings("ignore:The value length")
@pytest.mark.parametrize(
    "change", [interpolated, without_a_type, with_an_empty_contour, in_two_items, with_a_marker, anonymised]
)
def test_what_writers_do_changes_no_voxel(tmp_path, ct, change):
    dataset = structure_set([("GTV", prism([2, 3, 4]))])
    change(dataset, dataset.ROIContourSequence[0].ContourSequence)
    mask = io.read_mask(save(dataset, tmp_path / "rs.dcm"), ct)
    assert_same(mask, block(ct.grid, PRISM))
    assert mask.info.notes == ()


def test_what_would_lose_part_of_a_structure_is_said(tmp_path, ct):
    dataset = structure_set([("GTV", prism([2, 3, 4])), ("PTV", prism([5]))])
    last = dataset.ROIContourSequence[1].ContourSequence[2]
    last.ContourGeometricType = "OPEN_PLANAR"
    assert io.read_mask(save(dataset, tmp_path / "rs.dcm"), ct, "GTV").info.notes[0].code == "open-contours"
    last.ContourGeometricType, last.NumberOfContourPoints = "CLOSED_PLANAR", 40
    with pytest.raises(InputError, match="damaged"):
        io.read_mask(save(dataset, tmp_path / "rs.dcm"), ct, "GTV")
    dataset.StructureSetROISequence[1].ROINumber = 1
    with pytest.raises(InputError, match="shares its number"):
        io.read_mask(save(dataset, tmp_path / "rs.dcm"), ct, "PTV")


def drawn_on(slices, path, **options):
    dataset = structure_set([("GTV", prism([2, 3, 4]))], **options)
    for contour, image in zip(dataset.ROIContourSequence[0].ContourSequence, slices[2:5], strict=True):
        contour.ContourImageSequence = [item(ReferencedSOPInstanceUID=image.SOPInstanceUID)]
    return save(dataset, path)


def test_the_images_that_contours_name_decide_which_scan_is_theirs(tmp_path):
    first, second = (ct_slices(SCAN, AcquisitionNumber=number) for number in (1, 2))
    folder = save_series(first + second, tmp_path / "CT")
    for options in ({}, {"frame_of_reference": "1.9"}, {"series": 4}):
        path = drawn_on(second, tmp_path / "rs.dcm", **options)
        assert_same(io.read_mask(path, io.read_ct(folder, series="3/2")), block(SCAN.grid, PRISM))
        with pytest.raises(InputError, match="drawn on another"):
            io.read_mask(path, io.read_ct(folder, series="3/1"))


def test_a_series_without_its_uid_takes_contours_of_its_frame_of_reference(tmp_path):
    ct = io.read_ct(save_series(ct_slices(SCAN, SeriesInstanceUID=""), tmp_path / "CT"))
    assert_same(io.read_mask(drawn(tmp_path, prism([2, 3, 4])), ct), block(ct.grid, PRISM))
