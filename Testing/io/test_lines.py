import json

import numpy as np
import pytest

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import RecistLine
from Testing.phantoms import noise

LINE = RecistLine((-30.5, 13, 206), (-25, 18.25, 209))
LPS, RAS = [LINE.start, LINE.end], [(30.5, -13, 206), (25, -18.25, 209)]


def markup(points, **fields):
    return {"type": "Line", "controlPoints": [{"position": list(point)} for point in points]} | fields


def saved(tmp_path, *markups):
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": markups}), encoding="utf-8-sig")
    return tmp_path / "a.mrk.json"


@pytest.mark.parametrize(
    "source",
    ["-30.5,13,206,-25,18.25,209", " (−30.5, 13, 206); (-25 18.25 2.09e2)\n", np.ravel(LPS), LPS, LINE],
)
def test_numbers(source):
    assert io.read_line(source, noise()) == LINE


@pytest.mark.parametrize("source", ["", "1,2,3,4,5", "-30,5;13;206;-25;18,25;209", "1,2,3,4,5,--6", [1, 2], None])
def test_anything_but_six_numbers_is_refused(source):
    with pytest.raises(InputError, match="six numbers"):
        io.read_line(source)


def test_a_line_of_no_length_or_outside_the_scan_is_refused():
    with pytest.raises(InputError, match=r"0\.0 mm long"):
        io.read_line("1,2,3,1,2,3")
    for read in (io.read_line, io.read_lines):
        with pytest.raises(InputError, match="if it were RAS"):
            read(RAS, noise())


@pytest.mark.parametrize(
    "content",
    [
        markup(LPS),
        markup(RAS, coordinateSystem="RAS"),
        markup(LPS, type="Fiducial", coordinateUnits=["mm", "UCUM", "millimeter"]),
        markup(np.multiply(LPS, 1000), coordinateUnits="um"),
    ],
)
def test_the_declared_system_and_unit_are_obeyed(tmp_path, content):
    assert io.read_line(saved(tmp_path, markup(RAS, type="Curve"), content)) == LINE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (markup(LPS, coordinateSystem="IJK"), "coordinate system"),
        (markup(LPS, coordinateUnits="px"), "millimetres"),
        (markup(LPS, type="ROI"), "holds no line"),
        (markup(LPS[:1]), "this has 1"),
        (markup([LPS[0], (1, "NA", 3)]), "'NA'.*three plain numbers"),
        (markup([], controlPoints=[{"position": p, "positionStatus": "undefined"} for p in LPS]), "this has 0"),
        (markup([], controlPoints=[1, 2]), "damaged"),
    ],
)
def test_markups_that_are_no_line_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        io.read_line(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"markups": [', "damaged"),
        ('{"a":' * 100_000, "damaged"),
        ("x,y,z", "holds no line"),
        (" " * (2**24 + 1), "too large"),
        ("# Markups\na;1,5;2;3\nb;4;5;6", "commas"),
    ],
    ids=range(5),
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "a.mrk.json").write_text(content)
    with pytest.raises(InputError, match=message):
        io.read_line(tmp_path / "a.mrk.json")


def test_several_lines_need_a_name(tmp_path):
    path = saved(tmp_path, markup(RAS, name="first"), markup(LPS, name="Second"))
    assert [named.name for named in io.read_lines(path)] == ["first", "Second"]
    assert io.read_line(path, noise(), name="second") == LINE
    with pytest.raises(InputError, match=r"2 lines.*'first', 'Second'"):
        io.read_line(path)


@pytest.mark.parametrize(("system", "points"), [("LPS", LPS), ("1", LPS), ("RAS", RAS), ("0", RAS)])
def test_point_lists_obey_their_system(tmp_path, system, points):
    rows = [f'"a, b",{x},{y},{z},0,0,0,1' for x, y, z in points]
    head = ["# Markups fiducial file version = 5.6", f"# CoordinateSystem = {system}", "# columns = id,x,y,z,ow"]
    (tmp_path / "a.fcsv").write_bytes("\r\n".join([*head, *rows, "", ",,,"]).encode())
    assert io.read_line(tmp_path / "a.fcsv") == LINE


def test_a_written_line_reads_back(tmp_path):
    io.write_line(LINE, tmp_path / "lésion.mrk.json")
    assert io.read_lines(str(tmp_path / "lésion.mrk.json")) == [io.NamedLine("lésion", LINE)]
    with pytest.raises(InputError, match="wrong ending"):
        io.write_line(LINE, tmp_path / "a.fcsv")


def test_slicers_sample_files(data):
    folder = data / "formats"
    assert io.read_line(folder / "L1.fcsv") == RecistLine((-43.3769, -23.1343, 0), (-49.8834, 4.33769, 0))
    assert io.read_line(folder / "ruler_M.acsv") == RecistLine((-173.431, -158.55, 0), (-172.89, -27.0563, 0))
    assert io.read_lines(folder / "ruler_M_1.acsv")[0].name == "M_1"
    for name, message in [
        ("roi_R.acsv", "not a ruler"),
        ("fiducial_F.acsv", "not a ruler"),
        ("slicer3.fcsv", "has 56"),
    ]:
        with pytest.raises(InputError, match=message):
            io.read_line(folder / name)
