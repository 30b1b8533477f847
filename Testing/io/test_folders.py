import shutil

import pytest

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import RecistLine
from Testing.io.dicom_files import ct_slices, save, save_series, structure_set
from Testing.io.volumes import assert_same, speckle
from Testing.phantoms import noise

SCANS = {number: noise(seed=number) for number in range(1, 7)}


def test_every_series_that_is_found_can_be_read_as_it_says(tmp_path):
    series = {number: ct_slices(scan, series=number) for number, scan in SCANS.items()}
    save_series(series[1], tmp_path / "alone")
    save_series(series[1], tmp_path / "copy")
    save_series(series[2] + series[3], tmp_path / "mixed")
    save_series(series[4], tmp_path / "mixed" / "below")
    save_series(series[5][:3], tmp_path / "split" / "a")
    save_series(series[5][3:], tmp_path / "split" / "b")
    shutil.make_archive(tmp_path / "zipped", "zip", save_series(series[6], tmp_path / ".hidden"))
    found = io.scan_folder(tmp_path)
    assert [(one.path.name, one.series) for one in found] == [
        ("alone", None), ("copy", None), ("mixed", "1.2.3.3.2"), ("mixed", "1.2.3.3.3"), ("below", None),
        ("split", None), ("zipped.zip", None),
    ]  # fmt: skip
    for one in found:
        ct = io.read_ct(one.path, series=one.series)
        assert_same(ct, SCANS[int(one.info.series_number)])
        assert (one.kind, one.grid, one.info.patient_id) == ("ct", ct.grid, "007")


def test_masks_lines_and_problems_are_listed(tmp_path):
    scan = noise((12, 9, 11))
    slices = ct_slices(scan)
    save_series(slices[:4] + slices[8:], tmp_path / "a")
    save(structure_set([("GTV", [scan.grid.corners()[:4]]), ("PTV", [])]), tmp_path / "b.dcm")
    io.write(scan, tmp_path / "c.nii.gz")
    io.write(speckle(scan.grid), tmp_path / "d.seg.nrrd")
    io.write_line(RecistLine((0, 0, 0), (3, 4, 0)), tmp_path / "e.mrk.json")
    (tmp_path / "f.nrrd").write_text("NRRD0004\nsizes")
    (tmp_path / "g.dcm").touch()
    (tmp_path / "notes.txt").write_text("Not an image")
    found = io.scan_folder(tmp_path)
    assert [one.kind for one in found] == ["ct", "rtstruct", "image", "mask", "line", "damaged", "damaged"]
    assert "Slices are missing" in found[0].problem
    assert (found[1].names, found[1].refers_to) == (("GTV",), (found[0].info.series_uid,))
    assert found[3].names == ("d",)
    with pytest.raises(InputError, match="not a folder"):
        io.scan_folder(tmp_path / "notes.txt")
