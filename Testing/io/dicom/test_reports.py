import numpy as np
import pytest
from highdicom import sr
from pydicom import dcmread, uid
from pydicom.sr.coding import Code

from lungtexture import io
from lungtexture.errors import InputError
from Testing.io.dicom_files import FRAME_OF_REFERENCE, ct_slices, instance, item, save, save_series
from Testing.phantoms import OBLIQUE, noise

SCAN = noise(direction=OBLIQUE)
SLICES = ct_slices(SCAN)
LONG, SHORT = np.array([(2, 1, 1), (2, 7, 9.5)]), np.array([(2, 6, 3), (2, 2, 6)])
NAMES = {"long": Code("103339001", "SCT", "Long axis"), "short": Code("103340004", "SCT", "Short axis")}


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return io.read_ct(save_series(SLICES, tmp_path_factory.mktemp("CT")))


def measurement(kind, index, *, image=SLICES[2], frame=None, factor=1):
    """In pixels of `image`, or in patient space if a `frame` of reference is given. Lengths are stated in cm."""
    points = SCAN.grid.to_patient(index)
    if frame:
        drawing = sr.CoordinatesForMeasurement3D("POLYLINE", points, frame)
    else:
        source = sr.SourceImageForRegion.from_source_image(image)
        drawing = sr.CoordinatesForMeasurement("POLYLINE", index[:, :0:-1] + 0.5, source)
    length = round(factor * float(np.linalg.norm(points[1] - points[0])) / 10, 4)
    name = NAMES.get(kind, Code("410668003", "SCT", "Length"))
    return sr.Measurement(name, length, Code("cm", "UCUM", "cm"), referenced_coordinates=[drawing])


def report(tmp_path, **lesions):
    groups = [
        sr.MeasurementsAndQualitativeEvaluations(sr.TrackingIdentifier(uid.generate_uid(), name), measurements=measured)
        for name, measured in lesions.items()
    ]
    content = [group[0] for group in groups]
    return save(instance(uid.Comprehensive3DSRStorage, Modality="SR", ContentSequence=content), tmp_path / "sr.dcm")


@pytest.mark.parametrize("frame", [None, FRAME_OF_REFERENCE])
def test_long_and_short_axes_in_pixels_or_millimetres(tmp_path, ct, frame):
    path = report(
        tmp_path,
        RUL=[measurement("short", SHORT, frame=frame), measurement("long", LONG, frame=frame)],
        LLL=[measurement("length", SHORT, frame=frame)],
        baseline=[measurement("long", LONG, image=ct_slices(SCAN)[2], frame=frame and "1.9")],
    )
    first, second = io.read_lines(path, ct)
    assert (first.name, second.name, second.short_axis) == ("RUL", "LLL", None)
    for line, index in [(first.line, LONG), (first.short_axis, SHORT), (io.read_line(path, ct, "LLL"), SHORT)]:
        np.testing.assert_allclose([line.start, line.end], SCAN.grid.to_patient(index), atol=1e-4)


def test_reports_that_give_no_sure_line_are_refused(tmp_path, ct):
    for measured, scan, message in [
        ([measurement("long", LONG)], None, "needs the scan's DICOM series"),
        ([measurement("long", LONG)], SCAN, "needs the scan's DICOM series"),
        ([measurement("long", LONG, frame="1.9")], ct, "on this scan"),
        ([measurement("short", SHORT)], ct, "no long axis"),
        ([measurement("long", LONG, factor=2)], ct, r"gives 16\.1 mm for 'a', but its line is 8\.0 mm"),
        ([], ct, "no measured line"),
    ]:
        with pytest.raises(InputError, match=message):
            io.read_line(report(tmp_path, a=measured), scan)


def test_a_real_report_on_a_stand_in_for_its_scan(tmp_path, data, ct):
    path = data / "formats" / "sr_tid1500_bidirectional_PD-1-Lung-00018.dcm"
    with pytest.raises(InputError, match="on this scan"):
        io.read_line(path, ct)
    slices = ct_slices(noise((3, 1100, 620), (0.59105, 0.59105, 2)))
    slices[1].SOPInstanceUID = "1.3.6.1.4.1.14519.5.2.1.3098.5025.258689768683178195119522016250"
    stand_in = io.read_ct(save_series(slices, tmp_path))
    (lesion,) = io.read_lines(path, stand_in)
    assert lesion.line.length_mm == pytest.approx(64.4505, abs=0.01)
    np.testing.assert_allclose(stand_in.grid.to_index(lesion.short_axis.start), (1, 1027.731, 598.902), atol=1e-3)


def assert_axes(lesion):
    for line, index in [(lesion.line, LONG), (lesion.short_axis, SHORT)]:
        np.testing.assert_allclose([line.start, line.end], SCAN.grid.to_patient(index), atol=1e-4)


@pytest.mark.parametrize("names", [("long", "short"), ("length", "length"), ("long", "long"), ("short", "length")])
def test_the_longer_of_two_crossing_lines_is_the_long_axis_whatever_their_names(tmp_path, ct, names):
    (lesion,) = io.read_lines(report(tmp_path, a=[measurement(names[0], SHORT), measurement(names[1], LONG)]), ct)
    assert_axes(lesion)


def test_axes_in_two_groups_of_one_lesion(tmp_path, ct):
    dataset = dcmread(report(tmp_path, a=[measurement("short", SHORT)], b=[measurement("long", LONG)]))
    for group in dataset.ContentSequence:
        group.ContentSequence[1].UID = "1.2.3.9"
    (lesion,) = io.read_lines(save(dataset, tmp_path / "sr.dcm"), ct)
    assert_axes(lesion)


@pytest.mark.parametrize("by_reference", [False, True])
def test_lines_that_lie_beside_their_measurements(tmp_path, ct, by_reference):
    dataset = dcmread(report(tmp_path, a=[measurement("short", SHORT), measurement("long", LONG)]))
    children = dataset.ContentSequence[0].ContentSequence
    for number in [child for child in children if child.ValueType == "NUM"]:
        children.append(number.ContentSequence.pop())
        number.ContentSequence = [item(ReferencedContentItemIdentifier=[1, 1, len(children)])] * by_reference
    assert_axes(io.read_lines(save(dataset, tmp_path / "sr.dcm"), ct)[0])
    del children[-1], children[3]
    dataset.ContentSequence[0].ContentSequence[2].ContentSequence = []
    with pytest.raises(InputError, match="no long axis"):
        io.read_lines(save(dataset, tmp_path / "sr.dcm"), ct)


def test_a_measurement_without_its_number(tmp_path, ct):
    dataset = dcmread(report(tmp_path, a=[measurement("long", LONG), measurement("short", SHORT)]))
    del dataset.ContentSequence[0].ContentSequence[2].MeasuredValueSequence[0].NumericValue
    assert_axes(io.read_lines(save(dataset, tmp_path / "sr.dcm"), ct)[0])
