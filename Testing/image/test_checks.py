import numpy as np
import pytest

import lungtexture as lt
from Testing.phantoms import noise

CT = noise()
LABELS = CT.with_array(np.digitize(CT.array, (-300, 0)))
MASK = CT.with_array(CT.array > 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lt.rinds(CT, LABELS), "several values"),
        (lambda: lt.measure(CT, LABELS), "several values"),
        (lambda: lt.compare(MASK, LABELS), "The reference holds several values"),
        (lambda: lt.rinds(MASK, CT), "mask comes second"),
        (lambda: lt.measure(CT.to_sitk(), MASK), "from_sitk"),
        (lambda: lt.find_lung("scan.nrrd"), "read_ct"),
        (lambda: lt.segment(CT.array, None), "with_array"),
        (lambda: lt.segment(CT, ((0, 0, 0), (9, 0, 0))), "must be a RecistLine"),
        (lambda: lt.write(CT.array, "scan.nrrd"), "with_array"),
    ],
)
def test_the_wrong_kind_of_thing_is_refused(call, message):
    with pytest.raises(lt.InputError, match=message):
        call()


def test_padding_is_neither_solid_nor_ground_glass():
    hu = np.full(CT.shape, 40)
    hu[:, :3], hu[:, 3:5] = -3024, -600
    size = lt.measure(CT.with_array(hu), CT.with_array(np.ones(CT.shape, bool)))
    assert size.solid_share == pytest.approx(4 / 6)
    assert size.ground_glass.count() == np.count_nonzero(hu == -600)
