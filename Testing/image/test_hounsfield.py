import numpy as np
import pytest

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Grid, Volume
from lungtexture.image.hounsfield import require_hounsfield


def chest(padding=None):
    """Air, lung, fat and soft tissue in slabs, with noise."""
    means = np.repeat([-1000, -830, -100, 40], [40, 15, 10, 25])
    array = np.random.default_rng(0).normal(means, 30, (5, 70, 90)).round()
    if padding:
        array[..., :15] = padding
    return array


def test_hounsfield_units_pass_without_a_note():
    assert io.check_hounsfield(Volume(chest())).info.notes == ()


@pytest.mark.parametrize(
    "wrong",
    [
        chest().clip(-1024) + 1024,
        chest(-2000) + 1024,
        chest() - 1024,
        chest() * 10,
        (chest() - chest().mean()) / chest().std(),
        (chest().clip(-1000, 400) + 1000) / 1400,
        ((chest().clip(-1000, 400) + 1000) / 1400 * 255).astype(np.uint8),
        chest().astype(np.int16).view(np.uint16),
        (chest() > -500).astype(np.uint8),
        np.full((3, 4, 5), -3024),
    ],
    ids=["stored", "padded", "twice", "scaled", "z-score", "unit", "bytes", "unsigned", "mask", "blank"],
)
def test_other_values_are_refused(wrong):
    with pytest.raises(InputError, match="not Hounsfield units"):
        io.check_hounsfield(Volume(wrong))


@pytest.mark.parametrize(
    ("doubtful", "note"),
    [
        (chest(-3024), "padded"),
        (chest()[..., 55:], "no aerated lung"),
        (chest().clip(-1350, 50), "cut off at 50 HU"),
        (np.arange(80).reshape(4, 4, 5) % 6 + 1, "digital phantom"),
    ],
)
def test_doubtful_values_get_one_note_however_often_they_are_checked(doubtful, note):
    (found,) = io.check_hounsfield(io.check_hounsfield(Volume(doubtful))).info.notes
    assert note in found


def test_voxels_without_a_number_become_padding():
    array = chest()
    array[1, 3, 5], array[2, 3, 5] = np.nan, np.inf
    ct = io.check_hounsfield(Volume(array))
    assert np.argwhere(ct.array < PADDING_BELOW_HU).tolist() == [[1, 3, 5], [2, 3, 5]]
    assert "no number" in ct.info.notes[0]


def test_real_crops_raise_no_doubt_but_padding(data):
    notes = {note for path in data.glob("*/*/ct.nrrd") for note in io.read_ct(path).info.notes}
    assert all("padded" in note for note in notes)


@pytest.mark.parametrize(
    "window", [(-160, 240), (-125, 225), (-450, 1050), (-850, 3000), (-900, 200), (-1200, -200), (-1000, 0)]
)
def test_a_real_scan_cut_to_a_display_window_is_refused_whole_or_cropped(data, window):
    ct = io.read_ct(data / "lesions" / "LIDC-IDRI-0001_n1" / "ct.nrrd")
    cut = ct.with_array(ct.array.clip(*window))
    for scan in (cut, cut.crop(tuple(slice(size // 4, -size // 4 + size) for size in ct.shape))):
        with pytest.raises(InputError, match="display window"):
            io.check_hounsfield(scan)


def test_a_real_chest_is_refused_only_when_its_values_are_changed(data):
    for path in [data / "chests" / f"LIDC-IDRI-0{number}.nrrd" for number in ("028", "293", "295")]:
        ct = io.read_ct(path)
        assert require_hounsfield(ct.with_array(ct.array.clip(-1000))) == ()
        for wrong in (ct.array - 1024, ct.array + 1024, ct.array + 1000, ct.array / 1000):
            with pytest.raises(InputError, match="not Hounsfield"):
                require_hounsfield(ct.with_array(wrong))


@pytest.mark.parametrize("fill", [-1000, -1024, -2048, 0])
def test_a_real_scan_passes_with_a_floor_at_air_in_padding_or_with_all_but_its_lungs_blanked(data, fill):
    array = io.read_ct(data / "kernels" / "sharp.nrrd").array[::2, ::2, ::2].clip(-1024)
    blanked = np.where(array < -400, array, fill)
    blanked[:, :30] = -3024
    for scan in (array.clip(min(fill, -1000), 3071), np.pad(array, 40, constant_values=fill), blanked):
        assert {note.code for note in require_hounsfield(Volume(scan))} <= {"padded"}


def test_a_few_voxels_are_no_window_and_a_window_is_no_digital_phantom():
    few = np.reshape([-147, -90, -60, -11, 20, 35, 38, 52], (2, 2, 2))
    assert require_hounsfield(Volume(few)) == ()
    for window in ((0, 80), (-25, 75)):
        with pytest.raises(InputError, match="not Hounsfield"):
            require_hounsfield(Volume(chest()[:, :60, 30:].clip(*window)))


def test_a_crop_may_lie_wholly_in_soft_tissue():
    scan = Volume(np.where(chest() > -50, chest() / 3 + 20, chest()))
    assert require_hounsfield(scan.crop(np.s_[0:5, 0:9, 70:79])) == ()
    for wrong in (scan.array + 1024, scan.array / 1000):
        with pytest.raises(InputError, match="not Hounsfield"):
            require_hounsfield(scan.with_array(wrong).crop(np.s_[0:5, 0:9, 70:79]))


def test_padding_may_be_rough_or_have_several_values():
    array = chest(-3024)
    array[..., :15] += np.random.default_rng(0).integers(-8, 9, (5, 70, 15))
    array[:, :20] = -2048
    assert [note.code for note in io.check_hounsfield(Volume(array)).info.notes] == ["padded"]


@pytest.mark.parametrize("unit_mm", [1000, 10, 0.001, (1000, 1000, 0.1)], ids=["m", "cm", "um", "pixels in m"])
def test_a_spacing_in_another_unit_is_refused(unit_mm):
    with pytest.raises(InputError, match="can't be millimetres"):
        io.check_hounsfield(Volume(chest(), Grid(chest().shape, np.divide((0.7, 0.8, 2.5), unit_mm))))
