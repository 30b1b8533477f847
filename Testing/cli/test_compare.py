import json
from dataclasses import asdict

import pytest

from lungtexture import io
from lungtexture.cli import main
from lungtexture.segmentation import compare
from Testing import bodies
from Testing.phantoms import ball

GRID = bodies.centred_grid((60, 56, 50), (0.8, 0.9, 2))
MASK, REFERENCE, DISTANT = ball(GRID, (4, -2, 3), 15), ball(GRID, (0, 0, 0), 12), ball(GRID, (-24, 20, 0), 4)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    io.write(MASK, "mask.nii.gz")
    io.write_segmentation({"truth": REFERENCE, "distant": DISTANT}, "readers.seg.nrrd")

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["compare", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return command


def test_the_figures_are_printed_or_written(run, tmp_path):
    arguments = ("mask.nii.gz", "readers.seg.nrrd", "--reference-name", "truth")
    code, printed, warnings = run(*arguments)
    assert (code, warnings) == (0, "")
    assert json.loads(printed) == pytest.approx(asdict(compare(MASK, REFERENCE)), rel=1e-5)
    assert run(*arguments, "-o", "result.json") == (0, "", "")
    assert json.loads((tmp_path / "result.json").read_text()) == json.loads(printed)


def test_masks_that_do_not_meet_get_a_warning(run):
    assert "do not overlap" in run("readers.seg.nrrd", "mask.nii.gz", "--name", "distant")[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["readers.seg.nrrd"], "several regions"),
        (["absent.nrrd"], "absent.nrrd"),
        (["mask.nii.gz", "-o", "a.csv"], "Use one of: .json"),
    ],
)
def test_refusals(run, arguments, cause):
    code, _, message = run("mask.nii.gz", *arguments)
    assert code == 2 and cause in message


def test_an_rtstruct_needs_its_scan(run, dicom, data):
    folder = next(dicom("LUNG1-001").rglob("CT")).parent
    arguments = (folder / "RTSTRUCT" / "001.dcm", data / "lesions" / "LUNG1-001" / "mask.nrrd", "--name", "GTV-1")
    assert "--ct" in run(*arguments)[2]
    assert json.loads(run(*arguments, "--ct", folder / "CT")[1])["dice"] > 0.98
