import numpy as np
import pytest
import SimpleITK

import lungtexture as lt
from lungtexture import filters
from lungtexture.cli import main
from Testing.phantoms import OBLIQUE, ball, noise


@pytest.fixture
def case(tmp_path, monkeypatch):
    ct = noise((9, 21, 25), direction=OBLIQUE)
    mask = ball(ct.grid, ct.grid.to_patient((4, 10, 12)), 6)
    monkeypatch.chdir(tmp_path)
    lt.write(ct, "ct.nrrd")
    lt.write(mask, "mask.nii.gz")
    return ct, mask


def run(*words):
    with pytest.raises(SystemExit) as stop:
        main(["map", "ct.nrrd", "mask.nii.gz", *words])
    return stop.value.code


def test_the_written_map_overlays_the_scan_and_equals_pythons(case, capsys):
    assert run("-o", "map.nrrd", "--feature", "cm_contrast_3D_avg", "--radius", "1", "--bin-count", "16") == 0
    written = lt.Volume.from_sitk(SimpleITK.ReadImage("map.nrrd"))
    expected = lt.feature_map(*case, "cm_contrast", radius=1, aggregation="3D_avg", bin_count=16)
    np.testing.assert_allclose(written.grid.affine, case[0].grid.affine, atol=1e-6)
    np.testing.assert_array_equal(written.array, expected.array)
    assert f"median {np.median(expected.array[case[1].array]):.4g}" in capsys.readouterr().out


def test_undefined_voxels_are_counted(case, capsys):
    assert run("-o", "map.nrrd", "--feature", "cm_corr", "--bin-width", "5000") == 0
    assert f"undefined at {case[1].count()} of {case[1].count()} voxels" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "message"), [("map.seg.nrrd", "would be a segmentation"), ("map.png", "ending")])
def test_an_unfit_output_is_refused_before_anything_is_read(command, name, message):
    assert message in command("map", "absent.nrrd", "absent.nrrd", "-o", name).err


def test_python_is_told_what_a_scan_must_be(case):
    ct, mask = case
    for call in (lambda: lt.feature_map(ct.array, mask), lambda: filters.apply(ct.array, {"type": "laws"})):
        with pytest.raises(lt.InputError, match="given as ndarray"):
            call()
    with pytest.raises(lt.InputError, match="mask comes second"):
        lt.feature_map(mask, mask)


def test_the_scan_is_never_replaced(case, capsys):
    assert run("-o", "ct.nrrd") == 2
    assert "would replace its input" in capsys.readouterr().err
    np.testing.assert_array_equal(lt.read_ct("ct.nrrd").array, case[0].array)
