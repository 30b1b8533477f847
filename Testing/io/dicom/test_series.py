import copy
import zipfile

import numpy as np
import pytest
import SimpleITK
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Grid, Volume
from Testing.io.dicom_files import ct_slices, decimals, encode, enhanced, item, save, save_series, structure_set
from Testing.io.volumes import assert_same
from Testing.phantoms import OBLIQUE, noise, restack

SCAN, SECOND = noise(), noise(seed=1)
SQUARE = noise((4, 40, 48))
"""Large enough for JPEG 2000's levels."""


def read(datasets, folder, **options):
    return io.read_ct(save_series(datasets, folder), **options)


@pytest.mark.parametrize(
    "stored",
    [
        SCAN,
        noise(direction=OBLIQUE),
        restack(SCAN, flips=(False, True, True)),
        restack(SCAN, flips=(True, False, True)),
        restack(SCAN, flips=(True, False, False)),
        restack(SCAN, order=(1, 0, 2)),
    ],
    ids=["axial", "oblique", "prone", "feet-first", "downwards", "coronal"],
)
def test_every_orientation_gives_the_same_voxels_in_the_patient(tmp_path, stored):
    ct = read(ct_slices(stored), tmp_path)
    assert_same(ct, stored)
    assert (ct.dtype, ct.info.notes) == (np.int16, ())


def test_a_folder_a_zip_and_one_file_agree(tmp_path):
    folder = save_series(ct_slices(SCAN), tmp_path / "Zoë" / "CT")
    (folder / "README.txt").write_text("Not DICOM")
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.write(file, f"../é/{file.name}")
        archive.writestr("__MACOSX/._IM0001.dcm", "resource fork")
    for path in (folder, folder.parent, folder / "IM0003", tmp_path / "a.zip"):
        ct = io.read_ct(path)
        assert_same(ct, SCAN)
        assert ct.info.notes == ()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["Zoë", "a.zip"]


def test_the_scans_facts_hold_no_name_or_birth_date(tmp_path):
    facts = {"ConvolutionKernel": ["I70f", "3"], "KVP": 120, "ContrastBolusAgent": "IV", "SeriesDescription": "Thórax"}
    info = read(ct_slices(SCAN, **facts), tmp_path / "Müller").info
    assert (info.patient_id, info.scan_date, info.series_number) == ("007", "2024-05-17", "3")
    assert (info.kernel, info.kvp, info.contrast, info.slice_thickness_mm) == ("I70f/3", 120, True, 2.5)
    assert info.series_description == "Thórax"
    assert io.read_scan_info(tmp_path / "Müller") == info
    assert "Müller" not in repr(info)
    assert "1941" not in repr(info)


def test_each_slice_has_its_own_rescale(tmp_path):
    slices, expected = ct_slices(SCAN), SCAN.array.astype(np.float32)
    slices[2].RescaleIntercept, slices[4].RescaleSlope = -1000, 0.5
    expected[2] += 24
    expected[4] = (expected[4] + 1024) / 2 - 1024
    assert_same(read(slices, tmp_path), SCAN.with_array(expected))


def test_spare_bits_are_ignored_and_twelve_bit_signs_kept(tmp_path):
    slices = ct_slices(SCAN, BitsStored=12, HighBit=11, PixelRepresentation=1, RescaleIntercept=0)
    for dataset, plane in zip(slices, SCAN.array, strict=True):
        dataset.PixelData = (plane & 0x0FFF | 0x4000).tobytes()
    assert_same(read(slices, tmp_path), SCAN)


def test_unsigned_padding_does_not_pass_for_metal(tmp_path):
    array = SCAN.array.astype(int)
    array[:, 0, :3], array[3, 4, 5] = 63536 - 1024, 40_000
    ct = read(ct_slices(SCAN.with_array(array), PixelPaddingValue=63536), tmp_path)
    np.testing.assert_array_equal(ct.array < PADDING_BELOW_HU, array == 63536 - 1024)
    assert ct.array[3, 4, 5] == 40_000


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ({"RescaleIntercept": 0}, "not Hounsfield"),
        ({"RescaleType": "Z_EFF"}, "'Z_EFF', not Hounsfield"),
        ({"Modality": "PT"}, "7 image.s. of modality PT"),
        ({"PixelSpacing": None}, "without a position"),
        ({"PixelSpacing": [0, 0]}, "pixel spacing"),
        ({"ImageOrientationPatient": [0] * 6}, "damaged"),
        ({"Rows": 60000, "Columns": 60000}, "are accepted"),
        ({"Rows": 8}, "damaged"),
        ({"BitsStored": 17}, "damaged"),
    ],
)
def test_series_that_give_no_ct_are_refused(tmp_path, elements, message):
    with pytest.raises(InputError, match=message):
        read(ct_slices(SCAN, **elements), tmp_path)


SYNTAXES = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless,
            uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]  # fmt: skip


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("form", ["unsigned", "signed", "enhanced"])
def test_every_lossless_encoding_is_exact(tmp_path, syntax, form):
    slices = ct_slices(SQUARE)
    for dataset, plane in zip(slices, SQUARE.array, strict=True) if form == "signed" else ():
        dataset.PixelRepresentation, dataset.RescaleIntercept, dataset.PixelData = 1, 0, plane.tobytes()
    files = [enhanced(slices)] if form == "enhanced" else slices
    assert_same(read([encode(dataset, syntax, tmp_path) for dataset in files], tmp_path / "CT"), SQUARE)


@pytest.mark.parametrize("syntax", SYNTAXES[:4], ids=lambda syntax: syntax.keyword)
def test_a_compressed_image_that_ends_early_is_refused(tmp_path, syntax):
    slices = [encode(dataset, syntax, tmp_path) for dataset in ct_slices(SQUARE)]
    slices[1].PixelData = encapsulate([next(generate_frames(slices[1].PixelData, number_of_frames=1))[:-400]])
    with pytest.raises(InputError, match="damaged"):
        read(slices, tmp_path / "CT")


def test_lossy_and_unknown_compression(tmp_path):
    assert "lossy" in read(ct_slices(SCAN, LossyImageCompression="01"), tmp_path / "a").info.notes[0]
    slices = ct_slices(SCAN, PixelRepresentation=0)
    for dataset in slices:
        dataset.file_meta.TransferSyntaxUID, dataset.PixelData = uid.MPEG2MPML, encapsulate([b"video!"])
    with pytest.raises(InputError, match="Export it uncompressed"):
        read(slices, tmp_path / "b")


def test_enhanced_ct_with_two_phases_and_a_rescale_for_each_frame(tmp_path):
    slices = ct_slices(SCAN, TemporalPositionIndex=1) + ct_slices(SECOND, TemporalPositionIndex=2)
    slices[-1].RescaleIntercept = -1020
    path = save(enhanced(slices), tmp_path / "a.dcm")
    with pytest.raises(InputError, match=r"3/1 \(.*TemporalPositionIndex 1.*B30f.*7 slices\), 3/2"):
        io.read_ct(path)
    assert_same(io.read_ct(path, series="3/1"), SCAN)
    np.testing.assert_array_equal(io.read_ct(path, series="3/2").array[-1], SECOND.array[-1] + 4)


def test_strays_are_dropped_and_listed(tmp_path):
    slices = ct_slices(SCAN)
    side_view = restack(SCAN, order=(2, 0, 1))
    strays = [
        *ct_slices(side_view, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:3],
        ct_slices(side_view)[0],
        *ct_slices(SECOND, series=8, Modality="PT"),
        structure_set([]),
        slices[2],
        ct_slices(SCAN)[4],
    ]
    ct = read(slices + strays, tmp_path)
    assert_same(ct, SCAN)
    left_out, duplicates = ct.info.notes
    assert all(part in left_out for part in ("3 localiser", "7 of modality PT", "1 not part of a stack"))
    assert duplicates.startswith("2 duplicate")


def test_a_choice_of_series_goes_to_the_user(tmp_path):
    save_series(ct_slices(SCAN, SeriesDescription="Lung"), tmp_path)
    save_series(ct_slices(SECOND, series=4, SeriesDescription="Soft"), tmp_path)
    with pytest.raises(InputError, match=r"2 CT series.*3 \(Lung, 2024-05-17, 7 slices\), 4 \(Soft"):
        io.read_ct(tmp_path)
    with pytest.raises(InputError, match="No CT series is '5'"):
        io.read_ct(tmp_path, series=5)
    for series in (4, "4", "soft", "1.2.3.3.4"):
        assert_same(io.read_ct(tmp_path, series=series), SECOND)
    assert_same(io.read_ct(tmp_path / "IM0009"), SECOND)


def test_series_of_the_same_number_are_offered_by_uid(tmp_path):
    with pytest.raises(InputError, match=r"1\.2\.3\.3\.4 \("):
        read(ct_slices(SCAN) + ct_slices(SECOND, series=4, SeriesNumber=3), tmp_path, series=3)


def moved(slices, shifts):
    slices = copy.deepcopy(slices)
    for dataset, shift in zip(slices, shifts, strict=True):
        dataset.ImagePositionPatient = decimals(np.add(dataset.ImagePositionPatient, shift))
    return slices


@pytest.mark.parametrize("offset", [0, 1.25, 0.4])
def test_two_phases_in_one_series_are_never_interleaved(tmp_path, offset):
    second = moved(ct_slices(SECOND, AcquisitionNumber=10), [(0, 0, offset)] * 7)
    with pytest.raises(InputError, match="2 CT series or phases"):
        read(ct_slices(SCAN, AcquisitionNumber=9) + second, tmp_path)
    assert_same(io.read_ct(tmp_path, series="3/1"), SCAN)
    np.testing.assert_array_equal(io.read_ct(tmp_path, series="3/2").array, SECOND.array)


@pytest.mark.parametrize(("offset", "message"), [(0, "nothing tells them apart"), (0.7, "acquisitions are mixed")])
def test_unmarked_phases_are_refused(tmp_path, offset, message):
    with pytest.raises(InputError, match=message):
        read(ct_slices(SCAN) + moved(ct_slices(SECOND), [(0, 0, offset)] * 7), tmp_path)


def test_acquisitions_that_follow_each_other_are_one_scan(tmp_path):
    slices = ct_slices(SCAN, AcquisitionNumber=1)[:4] + ct_slices(SCAN, AcquisitionNumber=2)[4:]
    assert_same(read(slices, tmp_path), SCAN)


def test_rounded_positions_and_axes_are_accepted_as_they_are(tmp_path):
    scan = noise((30, 9, 11), (0.7, 0.9, 0.625), OBLIQUE)
    slices = ct_slices(scan)
    for place, dataset in enumerate(slices):
        dataset.ImagePositionPatient = np.round(dataset.ImagePositionPatient, 2).tolist()
        dataset.ImageOrientationPatient = np.round(dataset.ImageOrientationPatient, 4 + place % 2).tolist()
    ct = read(slices, tmp_path)
    assert_same(ct, scan, mm=0.02)
    assert ct.info.notes == ()


def ramp(grid, shift=0):
    """Values that are linear in position, so that linear interpolation must reproduce them."""
    positions = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) + shift
    return (positions - SCAN.grid.origin) @ (7.0, 11.0, 17.0) - 900


@pytest.mark.parametrize(
    ("heights", "tilt", "note"),
    [
        ([0, 2, 4, 8, 10, 12], 0, "1 of 5 gaps from 4 to 4 mm instead of 2 mm"),
        ([0, 2, 4, 6, 8, 13, 18], 0, "unevenly spaced"),
        ([0, 2, 4, 6, 8], 0.25, "gantry tilt of 14.1 degrees"),
        ([0, 2, 6, 8, 10], -0.25, "missing"),
    ],
)
def test_missing_uneven_and_tilted_slices_are_regridded_from_true_positions(tmp_path, heights, tilt, note):
    plane = Grid((1, 19, 11), SCAN.spacing, SCAN.grid.origin)
    shifts = [(0.1 * tilt * height, tilt * height, height) for height in heights]
    slices = [ct_slices(Volume(ramp(plane, shift).round(), plane))[0] for shift in shifts]
    ct = read(moved(slices, shifts), tmp_path)
    scanned = ct.array >= PADDING_BELOW_HU
    assert (ct.shape[0], ct.spacing[2]) == (heights[-1] // 2 + 1, 2)
    assert np.abs(ct.array - ramp(ct.grid))[scanned].max() <= 1
    assert scanned.sum(axis=(1, 2)).min() >= (16 * 9 if tilt else 19 * 11)
    assert "regridded" in ct.info.notes[0]
    assert note in ct.info.notes[0]


def test_a_missing_slice_changes_no_other_though_positions_are_rounded(tmp_path):
    scan = noise((30, 9, 11), (0.7, 0.9, 0.625))
    slices = ct_slices(scan)
    for dataset in slices:
        dataset.ImagePositionPatient = np.round(dataset.ImagePositionPatient, 2).tolist()
    ct = read(slices[:11] + slices[12:], tmp_path)
    np.testing.assert_array_equal(np.delete(ct.array, 11, axis=0), np.delete(scan.array, 11, axis=0))


def test_regridding_never_blends_padding_with_tissue(tmp_path):
    array = SCAN.array.copy()
    array[2, 4, 5], array[4, 4, 5] = -2000, 200
    slices = ct_slices(SCAN.with_array(array), PixelRepresentation=1)
    assert read(slices[:3] + slices[4:], tmp_path).array[3, 4, 5] < PADDING_BELOW_HU


def test_a_wide_gap_or_too_few_slices_are_refused(tmp_path):
    slices = ct_slices(noise((12, 9, 11)))
    with pytest.raises(InputError, match=r"gap of 10 mm where most are 2\.5"):
        read(slices[:4] + slices[7:], tmp_path / "a")
    with pytest.raises(InputError, match="three or more slices"):
        read(slices[:1], tmp_path / "b")


def test_a_truncated_slice_is_refused_or_listed_wherever_it_ends(tmp_path):
    slices = ct_slices(SCAN)
    save_series(slices[:-1], tmp_path)
    content = save(slices[-1], tmp_path / "im99.dcm").read_bytes()
    for length in range(0, len(content), 11):
        (tmp_path / "im99.dcm").write_bytes(content[:length])
        try:
            said = " ".join(io.read_ct(tmp_path).info.notes)
        except InputError as refusal:
            said = str(refusal)
        assert "im99.dcm" in said


def test_bad_zips_are_refused(tmp_path):
    def zipped(change=None, **options):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", **options) as archive:
            for file in (tmp_path / "CT").iterdir():
                archive.write(file, file.name)
            if change:
                setattr(archive.filelist[0], *change)
        return tmp_path / "a.zip"

    save_series(ct_slices(SCAN), tmp_path / "CT")
    with pytest.raises(InputError, match="would unpack to 1024 GiB"):
        io.read_ct(zipped(("file_size", 2**40)))
    with pytest.raises(InputError, match="password"):
        io.read_ct(zipped(("flag_bits", 1)))
    with pytest.raises(InputError, match="unusual compression"):
        io.read_ct(zipped(compression=zipfile.ZIP_BZIP2))
    content = zipped().read_bytes()
    (tmp_path / "a.zip").write_bytes(content[:-300])
    with pytest.raises(InputError, match="damaged"):
        io.read_ct(tmp_path / "a.zip")


def test_a_folder_of_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("lungtexture.io.dicom.headers._MOST_FILES", 6)
    with pytest.raises(InputError, match="folder of one scan"):
        read(ct_slices(SCAN), tmp_path)


@pytest.mark.parametrize("patient", ["LUNG1-001", "LIDC-IDRI-0003"])
def test_real_series_equal_simpleitks(dicom, patient):
    (folder,) = dicom(patient).rglob("CT")
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    assert_same(io.read_ct(dicom(patient)), Volume.from_sitk(SimpleITK.ReadImage(names)))


@pytest.mark.parametrize(
    ("elements", "kind"),
    [
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "MIP"]}, "maximum"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]}, "maximum"),
        ({"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED", "MIN IP"]}, "minimum"),
        ({"VolumeBasedCalculationTechnique": "MIN_IP"}, "minimum"),
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "SeriesDescription": "Thorax 8.0 MinIP"}, "minimum"),
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "SeriesDescription": "4D T=MIP10"}, "maximum"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "MAT_REMOVED"]}, "virtual non-contrast"),
        ({"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "DE_Thorax_VNC"}, "virtual non-contrast"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_SPECIFIC"]}, "spectral map"),
        ({"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "Iodine(Water)"}, "spectral map"),
        ({"RescaleType": "HU_MOD"}, "not Hounsfield"),
    ],
)
def test_projections_and_spectral_results_are_no_scan(tmp_path, elements, kind):
    with pytest.raises(InputError, match=kind):
        read(ct_slices(SECOND, series=4, **elements), tmp_path)
    ct = read(ct_slices(SCAN), tmp_path)
    assert_same(ct, SCAN)
    assert kind in ct.info.notes[0]
    with pytest.raises(InputError, match=kind):
        io.read_ct(tmp_path, series=4)


def test_a_frame_of_an_enhanced_file_may_be_a_projection(tmp_path):
    dataset = enhanced(ct_slices(SCAN))
    dataset.SharedFunctionalGroupsSequence[0].CTImageFrameTypeSequence = [
        item(FrameType=["DERIVED", "PRIMARY", "VOLUME", "MAXIMUM"])
    ]
    with pytest.raises(InputError, match="maximum intensity"):
        read([dataset], tmp_path)


@pytest.mark.parametrize(
    ("origin", "description", "codes"),
    [
        ("DERIVED", "Chest MPR with iodine contrast", []),
        ("DERIVED", "Thorax, minimal dose", []),
        ("ORIGINAL", "Thin slices for MIP", ["described-as-derived"]),
        ("DERIVED", "Chest post iodine, minimum dose", []),
        ("ORIGINAL", "AxMIP10mm", ["described-as-derived"]),
        ("ORIGINAL", "GSI MD Water(Calcium)", ["described-as-derived"]),
        ("DERIVED", "MonoE 40keV", ["special-reconstruction"]),
    ],
)
def test_other_descriptions_are_read(tmp_path, origin, description, codes):
    ct = read(ct_slices(SCAN, ImageType=[origin, "PRIMARY", "AXIAL"], SeriesDescription=description), tmp_path)
    assert [note.code for note in ct.info.notes] == codes


@pytest.mark.parametrize(
    ("agents", "contrast"),
    [
        (["NO CONTRAST", "none", "Non-contrast", "w/o contrast", "ohne KM", "nativ", "0 ml", "C-", "Oral"], False),
        (["No agent", "NO DYE", "none given", "Not administered", "N"], False),
        (["No oral, IV Omnipaque", "non ionic iodine"], True),
        (["Omnipaque 350", "NON-IONIC", "Oral & IV", "IV", "APPLIED", "C+", "Noiodin", "Niopam", "80ml"], True),
        (["", "N/A", "-", "UNKNOWN", "anonymized", "Not specified"], None),
    ],
)
def test_the_agent_says_whether_there_was_contrast(tmp_path, agents, contrast):
    for place, agent in enumerate(agents):
        assert read(ct_slices(SCAN, ContrastBolusAgent=agent)[:3], tmp_path / str(place)).info.contrast is contrast, (
            agent
        )


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize(("high_bit", "shift"), [(15, 4), (13, 2), (15, 0), (12, 0), (0, 0), (16, 0)])
def test_the_high_bit_is_obeyed_where_the_pixels_allow_it(tmp_path, syntax, is_signed, high_bit, shift):
    offset = 0 if is_signed else 1024
    slices = ct_slices(
        SCAN, BitsStored=12, HighBit=high_bit, PixelRepresentation=int(is_signed), RescaleIntercept=-offset
    )
    for dataset, plane in zip(slices, SCAN.array, strict=True):
        dataset.PixelData = ((plane + offset) << shift).tobytes()
    assert_same(read([encode(dataset, syntax, tmp_path) for dataset in slices], tmp_path / "CT"), SCAN)


@pytest.mark.parametrize(
    ("fill", "elements"),
    [
        (0, {"PixelPaddingValue": 0}),
        (1024, {"PixelPaddingValue": 1024}),
        (4095, {"PixelPaddingValue": 4095}),
        (32767, {"PixelPaddingValue": 32767, "PixelRepresentation": 1}),
        (-200, {"PixelPaddingValue": -200, "PixelRepresentation": 1}),
        (3005, {"PixelPaddingValue": 3000, "PixelPaddingRangeLimit": 3010}),
        (63536, {"PixelPaddingValue": 63536, "BitsStored": 12, "HighBit": 11}),
    ],
)
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_declared_padding_is_padding_whatever_its_value_and_tissue_of_that_value_is_not(
    tmp_path, syntax, fill, elements
):
    outside = np.hypot(*np.ogrid[-20:20, -24:24]) > 19
    stored = SQUARE.array.astype(int) + 1024
    stored[:, 20, 22:26] = 0, 1, 1024, 1025
    stored[:, outside] = fill
    slices = ct_slices(SQUARE.with_array(stored - 1024), **elements)
    ct = read([encode(dataset, syntax, tmp_path) for dataset in slices], tmp_path / "CT")
    assert (ct.array[:, outside] < PADDING_BELOW_HU).all()
    np.testing.assert_array_equal(ct.array[:, ~outside], stored[:, ~outside] - 1024)


@pytest.mark.parametrize("lost", ["RescaleIntercept", "RescaleSlope"])
def test_a_slice_without_the_others_rescale_is_refused(tmp_path, lost):
    slices = ct_slices(SCAN, RescaleSlope=1.1)
    delattr(slices[3], lost)
    with pytest.raises(InputError, match=f"lost their {lost}"):
        read(slices, tmp_path)


def test_a_series_after_an_anonymiser_and_a_writer_with_decimal_commas(tmp_path):
    slices = ct_slices(SCAN, SeriesInstanceUID="", Modality="") + ct_slices(SECOND, series=4, SeriesInstanceUID="")
    for file in save_series(slices, tmp_path).iterdir():
        file.write_bytes(file.read_bytes().replace(b"0.9\\0.7", b"0,9\\0,7").replace(b"12.5", b"12,5"))
    assert_same(io.read_ct(tmp_path, series=3), SCAN)
    assert_same(io.read_ct(tmp_path, series=4), SECOND)
