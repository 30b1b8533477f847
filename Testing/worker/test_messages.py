import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture.image import ScanInfo, Volume
from lungtexture.notes import Note
from lungtexture.worker import messages
from Testing.phantoms import OBLIQUE, ball, noise, restack


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    path = tmp_path_factory.mktemp("messages") / "message"

    def send(content):
        messages.put(path, content)
        size, received = path.stat().st_size, messages.take(path)
        assert not path.exists()
        return received, size

    return send


@given(order=st.permutations(range(3)), flips=st.tuples(*[st.booleans()] * 3), radius=st.floats(0, 6))
def test_volumes_keep_their_voxels_place_and_parent(sent, order, flips, radius):
    scan = restack(noise(direction=OBLIQUE), order, flips)
    scan.info = ScanInfo(kernel="B60f", notes=(Note("code", "A note."),))
    crop = scan.crop((slice(1, 5), slice(2, 7), slice(0, 6))).to_lps()
    mask = ball(scan.grid, scan.grid.to_patient((3.2, 3.1, 3.3)), radius)

    received, _ = sent({"nested": [{"crop": crop}, mask], "last": scan})

    for before, after in (
        (crop, received["nested"][0]["crop"]),
        (mask, received["nested"][1]),
        (scan, received["last"]),
    ):
        assert (after.grid, after.parent, after.info, after.dtype) == (
            before.grid,
            before.parent,
            before.info,
            before.dtype,
        )
        assert np.array_equal(after.array, before.array)
    assert received["last"].info.notes[0].code == "code"


def test_a_small_mask_on_a_large_scan_is_a_small_message(sent):
    grid = noise().grid.crop((slice(0, 1000), slice(0, 512), slice(0, 512)))
    mask = Volume.from_block(np.ones((4, 5, 6), bool), (slice(700, 704), slice(10, 15), slice(300, 306)), grid)
    received, size = sent(mask)
    assert received.bounding_box() == mask.bounding_box()
    assert size < 2000
