import numpy as np
import pytest

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import PADDING_BELOW_HU, Volume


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
        (chest().clip(-160, 240), "no aerated lung"),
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
