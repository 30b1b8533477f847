import errno
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import lungtexture as lt
from lungtexture.columns import RUN_FILE
from lungtexture.notes import Note, Severity
from lungtexture.report import page, planes
from lungtexture.report.case import case_report
from Testing.phantoms import ball, restack


@pytest.fixture(scope="module")
def result(chest):
    return lt.analyze(chest.ct, chest.line, preset="sabr-recurrence", months=3)


def test_the_report_shows_the_measured_values_and_loads_nothing(result):
    html, lesion = case_report(result), result.lesions[0]
    assert f"{lesion.features['periconsolidative']['sabr_entropy']:.2f}" in html
    assert f"{lesion.measures.long_axis_mm:.1f} × " in html
    assert "8.68 ± 0.31" in html
    assert "8.87 ± 0.44" not in html
    assert "Research use only" in html
    assert set(re.findall(r'(?:src|href)="(\w+):', html)) == {"data"}


def test_outside_the_published_months_no_group_is_shown(result):
    html = case_report(replace(result, months=14))
    assert "neither applies at 14 months" in html
    assert "±" not in html


def test_notes_are_ranked_and_in_plain_words_and_no_free_text_of_the_header_is_shown(result):
    notes = Note("usual", "Usual.", Severity.INFO), Note("bad", "Bad. Try `method=onecut`.", Severity.SERIOUS)
    ct = lt.Volume(result.ct.array, result.ct.grid, replace(result.ct.info, series_description="Thorax Meier"))
    html = case_report(replace(result, ct=ct, warnings=notes))
    assert html.index("Bad. Try the option “method: onecut”.") < html.index("Usual.")
    assert "Meier" not in html


def test_users_text_stays_text(result):
    attack = "<script>$x^</script>"
    lesion = result.lesions[0]
    odd = replace(lesion, name=attack, regions={attack: lesion.mask}, features={}, warnings=(attack,))
    html = case_report(replace(result, case=attack, lesions=(odd,)))
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


@pytest.mark.parametrize("flips", [(False, False, False), (True, True, True)])
def test_the_letters_mark_the_patients_sides(chest, flips):
    """Each plane holds one bright spot, to the patient's left, front or top of the lesion."""
    centre = chest.ct.grid.to_patient((32, 90, 136))
    lesion = ball(chest.ct.grid, centre, 8)
    for shift, place, letter in (
        ((22, 0, 0), 0, "L"),
        ((0, -22, 0), 0, "A"),
        ((0, 0, 21), 1, "S"),
        ((0, -22, 0), 2, "A"),
    ):
        spot = ball(chest.ct.grid, centre + shift, 5)
        ct = restack(spot.with_array(np.where(spot.array, 100, -900)), (1, 2, 0), flips)
        panel = planes.draw(ct, {"whole": lesion.on_grid(ct.grid)}, None).axes[place]
        picture = panel.images[0]
        left, right, bottom, top = picture.get_extent()
        row, column = (np.argwhere(picture.get_array() > 0).mean(axis=0) + 0.5) / picture.get_array().shape
        seen = panel.transLimits.transform((left + column * (right - left), bottom + row * (top - bottom)))
        nearest = min(panel.texts[:4], key=lambda text: np.linalg.norm(seen - text.get_position()))
        assert nearest.get_text() == letter


def test_an_edited_segmentation_survives_a_second_run(result, chest, tmp_path):
    assert lt.write_results(result, tmp_path) == lt.write_results(result, tmp_path) == []
    lt.write(chest.lesion, tmp_path / "segmentation.seg.nrrd")
    edited = (tmp_path / "segmentation.seg.nrrd").read_bytes()
    assert "segmentation-edited-1" in lt.write_results(result, tmp_path)[0]
    assert (tmp_path / "segmentation-edited-1.seg.nrrd").read_bytes() == edited


def test_a_batchs_folder_is_refused(result, tmp_path):
    (tmp_path / RUN_FILE).touch()
    with pytest.raises(lt.InputError, match="batch"):
        lt.write_results(result, tmp_path)


@pytest.mark.parametrize("name", ["report.html", "features.csv", "settings.json"])
def test_other_work_is_not_replaced(result, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(lt.InputError, match=f"{name} of other work"):
        lt.write_results(result, tmp_path)
    with pytest.raises(lt.InputError, match="is a file"):
        lt.write_results(result, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_full_disk_leaves_the_earlier_results_whole(result, tmp_path, monkeypatch):
    lt.write_results(result, tmp_path)
    before, write = {path: path.read_bytes() for path in tmp_path.iterdir()}, Path.write_bytes

    def all_but_the_table(path, text, **options):
        if path.name.endswith("features.csv"):
            raise OSError(errno.ENOSPC, "No space left")
        return write(path, text, **options)

    monkeypatch.setattr(Path, "write_bytes", all_but_the_table)
    with pytest.raises(lt.InputError, match="No space left"):
        lt.write_results(replace(result, case="other", lesions=(replace(result.lesions[0], name="new"),)), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("error")
def test_a_regions_name_may_be_in_any_script(result):
    lesion = result.lesions[0]
    own = replace(lesion, regions={"磨玻璃": lesion.mask}, features={})
    assert ">磨玻璃</span>" in case_report(replace(result, lesions=(own,)))


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (np.nan, "–"), (0, "0"), (0.008123, "0.00812"), (-1234.6, "-1235"), (2e12, "2.00e+12")],
)
def test_numbers(value, text):
    assert page.number(value) == text
