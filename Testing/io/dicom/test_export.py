import shutil
import subprocess
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Outline

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from Testing.io.dicom_files import PATIENT_NAME, STUDY, ct_slices, enhanced, save_series
from Testing.io.volumes import assert_same, speckle
from Testing.phantoms import OBLIQUE, ball, noise, restack

SCAN = noise((9, 21, 27), direction=OBLIQUE)
CENTRE = SCAN.grid.to_patient((4, 10, 13))
LESION = ball(SCAN.grid, CENTRE, 4)
RIND = SCAN.with_array(ball(SCAN.grid, CENTRE, 7).array & ~LESION.array)
MASKS = {"lésion 肺": LESION, "rind": RIND, "speckle": speckle(SCAN.grid, share=0.7)}
writers = pytest.mark.parametrize("write", [io.write_rtstruct, io.write_dicom_seg])


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return io.read_ct(save_series(ct_slices(SCAN), tmp_path_factory.mktemp("CT")))


@writers
@pytest.mark.parametrize("is_enhanced", [False, True])
def test_overlapping_masks_and_a_rind_survive_the_round_trip(tmp_path, write, is_enhanced):
    slices = ct_slices(SCAN)
    ct = io.read_ct(save_series([enhanced(slices)] if is_enhanced else slices, tmp_path / "CT"))
    given = {name: restack(mask, (1, 2, 0), (True, False, False)) for name, mask in MASKS.items()}
    write(given | {"none": Volume.empty_mask(ct.grid)}, ct, tmp_path / "a.dcm")
    assert io.mask_names(tmp_path / "a.dcm") == list(MASKS)
    for name, mask in MASKS.items():
        read = io.read_mask(tmp_path / "a.dcm", ct, name)
        assert_same(read, mask)
        assert read.info.notes == ()


def test_highdicom_reads_our_segmentation_by_place_and_by_source_image(tmp_path, ct):
    io.write_dicom_seg({"lesion": LESION, "rind": RIND}, ct, tmp_path / "a.dcm")
    seg = highdicom.seg.segread(tmp_path / "a.dcm")
    volume = seg.get_volume(segment_numbers=[2])
    read = Volume(volume.array[..., 0] > 0, Grid.from_affine(volume.spatial_shape, volume.affine))
    assert_same(read.on_grid(SCAN.grid), RIND)
    images = [pydicom.dcmread(path) for path in Path(ct.info.source).iterdir()]
    image = min(images, key=lambda one: np.linalg.norm(one.ImagePositionPatient - SCAN.grid.to_patient((3, 0, 0))))
    pixels = seg.get_pixels_by_source_instance([image.SOPInstanceUID], segment_numbers=[2])
    np.testing.assert_array_equal(pixels[0, ..., 0], RIND.array[3])


def test_a_reader_that_unites_all_contours_still_finds_the_hole(tmp_path, ct):
    io.write_rtstruct({"rind": RIND}, ct, tmp_path / "a.dcm")
    read = np.zeros(SCAN.shape, bool)
    centres = np.argwhere(np.ones(SCAN.shape[1:])) + np.array([0.0013, 0.0029])
    for contour in pydicom.dcmread(tmp_path / "a.dcm").ROIContourSequence[0].ContourSequence:
        index = SCAN.grid.to_index(np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3)))
        read[round(index[0, 0])] |= Outline(index[:, 1:]).contains_points(centres).reshape(SCAN.shape[1:])
    np.testing.assert_array_equal(read, RIND.array)


def test_mirp_reads_our_structure_set_of_a_rind(tmp_path, data):
    extract_images = pytest.importorskip("mirp", reason="MIRP needs numpy 2.4").extract_images

    folder = data / "ibsi" / "ct_phantom" / "dicom" / "image"
    ct = io.read_ct(folder)
    distance = ct.grid.distance_mm(ct.grid.to_patient((25, 90, 110)))
    rind = ct.with_array((distance > 9) & (distance <= 15))
    io.write_rtstruct({"rind": rind}, ct, tmp_path / "a.dcm")
    ((_, (mask,)),) = extract_images(
        image=str(folder), mask=str(tmp_path / "a.dcm"), roi_name="rind", image_export_format="native"
    )
    np.testing.assert_array_equal(mask.roi.get_voxel_grid(), rind.array)


@writers
def test_a_new_unapproved_object_keeps_the_patients_identity(tmp_path, ct, write):
    write(MASKS, ct, tmp_path / "a.dcm", colours={"rind": (1, 0, 0.2)})
    write(MASKS, ct, tmp_path / "b.dcm")
    first, second = pydicom.dcmread(tmp_path / "a.dcm"), pydicom.dcmread(tmp_path / "b.dcm")
    assert (first.PatientName, first.PatientID, first.PatientBirthDate) == (PATIENT_NAME, "007", "19410203")
    assert (first.StudyInstanceUID, first.FrameOfReferenceUID) == (STUDY, ct.info.frame_of_reference_uid)
    assert len({first.SeriesInstanceUID, second.SeriesInstanceUID, ct.info.series_uid}) == 3
    assert first.SOPInstanceUID != second.SOPInstanceUID
    assert "research use only, unapproved" in first.SeriesDescription
    if write is io.write_rtstruct:
        assert (first.ApprovalStatus, first.ROIContourSequence[1].ROIDisplayColor) == ("UNAPPROVED", [255, 0, 51])
    else:
        assert first.ContentQualification == "RESEARCH"


@writers
def test_no_warning_quotes_the_patients_name(tmp_path, write, recwarn):
    write(MASKS, io.read_ct(save_series(ct_slices(SCAN, PatientName="Smith"), tmp_path / "CT")), tmp_path / "a.dcm")
    assert not [warning for warning in recwarn if "Smith" in str(warning.message)]


@writers
def test_masks_go_to_the_chosen_phase_also_from_a_crop(tmp_path, write):
    phases = [ct_slices(SCAN, AcquisitionNumber=number) for number in (1, 2)]
    ct = io.read_ct(save_series(phases[0] + phases[1], tmp_path / "CT"), series="3/2")
    write({"lesion": LESION.tight()}, ct.crop(LESION.bounding_box()), tmp_path / "a.dcm")
    content = (tmp_path / "a.dcm").read_bytes()
    assert [phase[4].SOPInstanceUID.encode() in content for phase in phases] == [False, True]
    assert_same(io.read_mask(tmp_path / "a.dcm", ct), LESION)


@writers
def test_refusals_write_nothing(tmp_path, ct, write):
    slices = ct_slices(SCAN)
    regridded = io.read_ct(save_series(slices[:3] + slices[4:], tmp_path / "gap"))
    unplaced = io.read_ct(save_series(ct_slices(SCAN, FrameOfReferenceUID=""), tmp_path / "unplaced"))
    replaced = io.read_ct(save_series(slices, tmp_path / "replaced"))
    for path in (tmp_path / "replaced").iterdir():
        path.unlink()
    for masks, scan, message in [
        (MASKS, SCAN, "needs the scan's DICOM series"),
        (MASKS, regridded, "regridded"),
        (MASKS, unplaced, "lacks its frame of reference"),
        (MASKS, replaced, "have changed"),
        ({"x" * 65: LESION}, ct, "can't store the name"),
        ({"none": Volume.empty_mask(ct.grid)}, ct, "nothing to write"),
    ]:
        with pytest.raises(InputError, match=message):
            write(masks, scan, tmp_path / "a.dcm")
    assert not list(tmp_path.glob("*.dcm"))
    (tmp_path / "a.dcm").write_text("approved")
    with pytest.raises(InputError, match="never replaced"):
        write(MASKS, ct, tmp_path / "a.dcm")
    assert (tmp_path / "a.dcm").read_text() == "approved"


ODD_HEADERS = [
    ({"PatientSex": "U"}, {"PatientSex": ""}),
    ({"PatientSex": "female"}, {"PatientSex": "F"}),
    ({"PatientBirthDate": "1941.02.03"}, {"PatientBirthDate": "19410203"}),
    ({"PatientBirthDate": "00000000", "StudyDate": "ANON"}, {"PatientBirthDate": "", "StudyDate": ""}),
    ({"StudyTime": "12:30:05"}, {"StudyTime": "123005"}),
    ({"StudyTime": "996100", "PatientAge": "83", "SliceThickness": None}, {"StudyTime": ""}),
    ({"StudyID": "x" * 30, "PatientID": ["a", "b"], "LossyImageCompression": "1"}, {"StudyID": "x" * 16}),
    ({"PatientName": "A^B^C^D^E^F^G", "ReferringPhysicianName": ["A^B", "C^D"]}, {"PatientID": "007"}),
]


@writers
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("odd", "written"), ODD_HEADERS)
def test_an_odd_header_is_exported_in_valid_form(tmp_path, write, odd, written):
    ct = io.read_ct(save_series(ct_slices(SCAN, **odd), tmp_path / "CT"))
    write({"lesion": LESION}, ct, tmp_path / "a.dcm")
    assert_same(io.read_mask(tmp_path / "a.dcm", ct), LESION)
    dataset = pydicom.dcmread(tmp_path / "a.dcm")
    assert {keyword: dataset[keyword].value for keyword in written} == written


@writers
@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_dciodvfy_finds_no_error(tmp_path, write):
    slices = ct_slices(SCAN, PatientSex="U", PatientBirthDate="1941-02-03", StudyTime="12:30", PatientAge="83")
    write(MASKS, io.read_ct(save_series(slices, tmp_path / "CT")), tmp_path / "a.dcm")
    said = subprocess.run(["dciodvfy", tmp_path / "a.dcm"], capture_output=True, text=True, errors="replace").stderr
    assert "Segmentation" in said or "RTStructureSet" in said
    assert [line for line in said.splitlines() if line.startswith("Error")] == []


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="needs plastimatch")
def test_plastimatch_and_we_read_each_others_structure_sets(tmp_path):
    scan = noise((9, 21, 27))
    centre = scan.grid.to_patient((4, 10, 13))
    rind = scan.with_array(ball(scan.grid, centre, 7).array & ~ball(scan.grid, centre, 4).array)
    io.write(scan, tmp_path / "ct.nrrd")
    io.write(rind, tmp_path / "masks" / "rind.nrrd")

    def convert(words):
        subprocess.run(["plastimatch", "convert", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    convert("--input ct.nrrd --input-prefix masks --output-dicom theirs")
    ct = io.read_ct(tmp_path / "theirs")
    assert_same(ct, scan)
    assert_same(io.read_mask(tmp_path / "theirs", ct, "rind"), rind)
    io.write_rtstruct({"rind": rind}, ct, tmp_path / "ours.dcm")
    convert("--input ours.dcm --fixed ct.nrrd --output-prefix read --prefix-format nrrd")
    assert_same(io.read_mask(tmp_path / "read" / "rind.nrrd", scan), rind)
