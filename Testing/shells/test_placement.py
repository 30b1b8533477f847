import numpy as np
import pandas as pd
import pytest

import lungtexture as lt
from lungtexture.notes import Severity
from Testing import bodies
from Testing.phantoms import ball


def misplaced(ct, mask, **options):
    notes = lt.rinds(ct, mask, **options).warnings
    return " ".join(note for note in notes if (note.code, note.severity) == ("mask-misplaced", Severity.SERIOUS))


def rolled(mask, offset_mm):
    steps = np.round(np.array(offset_mm)[::-1] / mask.grid.spacing_kji).astype(int)
    return mask.with_array(np.roll(mask.array, steps, (0, 1, 2)))


def test_a_mask_in_the_wrong_place_is_serious_and_comes_first(chest):
    ct, lesion = chest.ct, chest.lesion
    assert not misplaced(ct, lesion)
    assert "fit better about 7 mm away" in misplaced(ct, rolled(lesion, (0, 7, 0)))
    assert "mostly lung" in misplaced(ct, lesion.with_array(lesion.array[:, :, ::-1]))
    assert "mostly air" in misplaced(ct, ball(ct.grid, (-135, -100, 0), 7))
    assert "mostly soft tissue" in misplaced(ct, ball(ct.grid, (0, -5, 0), 7), clip_to_lung=False)
    assert lt.analyze(ct, rolled(lesion, (0, 9, 0)), preset="rind-survival").all_warnings()[0].code == "mask-misplaced"


def test_a_shell_a_halo_and_a_cavity_are_in_their_place(chest):
    for mask in (lt.rinds(chest.ct, chest.lesion)["outer"], chest.halo):
        assert not misplaced(chest.ct, mask)
    grid = bodies.centred_grid((40, 84, 80), (0.9, 1.0, 2.0))
    whole = ball(grid, (0, 0, 0), 20)
    ct = bodies.in_lung(whole)
    assert not misplaced(ct.with_array(np.where(ball(grid, (0, 0, 0), 18).array, -1000, ct.array)), whole)


def test_far_from_any_lung_only_settings_that_need_lung_raise_a_doubt():
    grid = bodies.centred_grid((70, 60, 50), (0.9, 1.0, 2.0))
    pelvis, mask = lt.Volume(np.full(grid.shape, 40), grid), ball(grid, (0, 0, 0), 12)
    assert misplaced(pelvis, mask)
    assert [note.severity for note in lt.rinds(pelvis, mask, clip_to_lung=False).warnings] == [Severity.INFO]


@pytest.mark.parametrize("folder", ["lesions", "central"])
def test_real_outlines_raise_no_caution_but_on_a_speck_and_the_same_moved_are_flagged(data, folder):
    for row in pd.read_csv(data / folder / "cases.csv").itertuples():
        ct = lt.read_ct(data / folder / row.ct)
        mask = lt.read_mask(data / folder / row.mask, ct)
        notes = lt.analyze(ct, mask, {"features": {"features": "sabr", "resample_mm": None}}).all_warnings()
        assert {note.code for note in notes if note.severity} <= {"region-from-speck"}, row.case
        moved = rolled(mask, (0.5 * mask.volume_mm3() ** (1 / 3) + 2, 0, 0))
        assert misplaced(ct, moved, clip_to_lung=False), row.case
