import numpy as np
import pytest
import slicer

from lungtexture.bridge.segments import choose, choose_one
from lungtexture.bridge.shells import ShellRecord
from lungtexture.errors import InputError
from lungtexture.shells import ShellSettings, build_shells
from Testing.host import doing
from Testing.phantoms import ball


def shells_on_screen(ct):
    return {shell.name: doing.voxels(shell, ct) for shell in choose(ShellRecord.first(ct).segmentation)}


@pytest.fixture
def window(app, ct):
    """RadiomicsRind, with another extension's segment."""
    doing.segmentation(ct, GTV=doing.chest().lesion.array)
    window = app.select("RadiomicsRind")
    window.ui.regions.collapsed = window.ui.lung_options.collapsed = False
    app.settle()
    return window


def test_the_controls_start_at_the_engines_defaults_and_cover_every_setting(window):
    from RadiomicsRindLib import controls

    assert controls.read(window.ui) == ShellSettings().model_dump(mode="json", exclude={"consolidation"})


def test_every_setting_reaches_the_shells_and_survives_reopening(app, ct, window, tmp_path):
    from RadiomicsRindLib import controls

    chest = doing.chest()
    settings = {"regions": list(controls.REGIONS), "bands_mm": [[0, 2.5], [-3, 0]], "inner_mm": 4, "outer_mm": 9}
    settings |= {"periconsolidative_mm": 12, "solid_hu": -100, "clip_to_lung": False, "slicewise": True}
    settings |= {"consolidation": "mask", "sphere": "line"}
    controls.write(window.ui, settings)
    app.click(window.ui.build)

    expected = build_shells(chest.ct, chest.lesion, settings)
    drawn = shells_on_screen(ct)
    assert list(drawn) == [f"GTV {name}" for name in expected if name != "whole"]
    assert all(np.array_equal(array, expected[name.removeprefix("GTV ")].array) for name, array in drawn.items())
    volumes = [mask.volume_mm3() for mask in expected.values()]
    assert slicer.util.arrayFromTableColumn(ShellRecord.first(ct).table, "volume_mm3") == pytest.approx(volumes)
    assert [row[2] for row in doing.cells(window.ui.volumes)] == [f"{each / 1000:.2f} mL" for each in volumes]

    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    controls.write(window.ui, ShellSettings().model_dump())
    app.settle()
    assert "the settings changed" in window.ui.out_of_date.text
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    app.settle()
    assert controls.read(window.ui) == settings
    assert window.ui.volumes.rowCount == len(volumes) and not window.ui.out_of_date.visible
    app.click(window.ui.build)
    assert list(shells_on_screen(window.ct)) == list(drawn)


def test_a_given_lung_and_a_second_lesion_bound_the_shells(app, ct, window):
    chest = doing.chest()
    centre = chest.line.midpoint
    neighbour = ball(chest.ct.grid, np.add(centre, (0, 19, 0)), 5).array & ~chest.lesion.array
    lesions = doing.segmentation(ct, GTV=chest.lesion.array, neighbour=neighbour)
    below = np.indices(chest.ct.shape)[0] <= chest.ct.grid.to_index(centre)[0] + 1
    front = np.indices(chest.ct.shape)[1] <= chest.ct.grid.to_index(centre)[1]
    lung = chest.lung.array & below
    window.lesions.choose(choose(lesions))
    window.lung.choose(choose(doing.segmentation(ct, front=lung & front, back=lung & ~front)))
    app.click(window.ui.build)

    outer = shells_on_screen(ct)["GTV outer"]
    unclipped = build_shells(chest.ct, chest.lesion, {"clip_to_lung": False})["outer"].array
    assert (unclipped & neighbour).any() and (unclipped & ~lung).any()
    assert np.array_equal(outer, unclipped & lung & ~neighbour)


def test_edits_mark_the_table_and_edited_shells_are_replaced_only_on_request(app, ct, window):
    app.click(window.ui.build)
    shells = ShellRecord.first(ct)
    edited = doing.erase_a_slice(choose_one((shells.segmentation, "GTV outer")), ct)
    doing.erase_a_slice(window.lesions.chosen[0], ct)
    app.settle()
    assert "GTV changed" in window.ui.out_of_date.text
    assert shells.table.GetName() == "scan shell volumes (out of date)"

    app.user.answers += [False, True]
    app.click(window.ui.build)
    assert np.array_equal(shells_on_screen(ct)["GTV outer"], edited)
    assert "edited by hand, and was kept" in window.ui.warnings.text
    assert shells.table.GetName() == "scan shell volumes"
    app.click(window.ui.build)
    assert sorted(shells_on_screen(ct)) == ["GTV outer", "GTV periconsolidative"]
    assert not np.array_equal(shells_on_screen(ct)["GTV outer"], edited)

    doing.erase_a_slice(choose_one((shells.segmentation, "GTV outer")), ct)
    window.lesions.chosen[0].remove()
    app.settle()
    assert list(shells_on_screen(ct)) == ["GTV outer"]


@pytest.mark.parametrize(
    ("text", "bands"),
    [("", []), ("0-3, 3 - 6 mm", [[0, 3], [3, 6]]), ("−3 TO 0;", [[-3, 0]]), ("-6--3; 0..2.5", [[-6, -3], [0, 2.5]])],
)
def test_bands_are_read_as_people_write_them(app, text, bands):
    from RadiomicsRindLib.controls import parse_bands

    assert parse_bands(text) == bands


@pytest.mark.parametrize(("text", "cause"), [("0 to 2,5", "'5' is not a band"), ("0 to 4; 3 to 6", "overlap")])
def test_bad_bands_show_their_cause_and_change_nothing(app, window, text, cause):
    window.ui.bands.text = text
    before = doing.node_ids()
    app.click(window.ui.build)
    assert cause in window.jobs.ui.message.text
    assert doing.node_ids() == before
    texture = app.select("RecurrenceTexture")
    app.click(texture.ui.analyze)
    assert cause in texture.jobs.ui.message.text


def test_unusable_choices_are_refused(app, ct, window):
    lesion = window.lesions.chosen[0]
    twins = doing.segmentation(ct, first=doing.chest().lesion.array, second=doing.chest().lesion.array)
    twins.GetSegmentation().GetSegment("second").SetName("first")
    distant = doing.segmentation(ct, distant=doing.chest().lesion.array)
    shift = doing.rigid()
    shift.Translate(0, 0, 900)
    doing.put_under(shift, distant)
    for choice, message in [
        (None, "No lesion is chosen"),
        (twins, "2 chosen segments are named 'first'"),
        (doing.segmentation(ct, empty=np.zeros(doing.chest().ct.shape)), "'empty' is empty"),
        (distant, "lies outside the scan"),
        (window.logic.build(ct, lesion).segmentation, "These segments are shells"),
    ]:
        with pytest.raises(InputError, match=message):
            window.logic.build(ct, choice)

    app.press(window.ui.build)
    window.jobs._advance()
    doing.erase_a_slice(lesion, ct)
    app.settle()
    assert "changed while it was being measured" in window.jobs.ui.message.text


@pytest.mark.parametrize("module", ["RadiomicsRind", "RecurrenceTexture"])
def test_the_shells_that_are_analysed_are_those_set_on_screen(app, ct, window, module):
    app.click(window.ui.build)
    window.ui.outer_mm.value = 11.0
    app.settle()
    app.click(app.select(module).ui.analyze)
    expected = build_shells(doing.chest().ct, doing.chest().lesion, {"outer_mm": 11})["outer"]
    assert ShellRecord.first(ct).rows[1]["volume_mm3"] == pytest.approx(expected.volume_mm3())
    assert not app.select("RadiomicsRind").ui.out_of_date.visible

    window.ui.inner.checked = True
    assert "the settings changed" in app.select("RecurrenceTexture").ui.out_of_date.text
    window.lesions.chosen[0].node.GetScene().RemoveNode(window.lesions.chosen[0].node)
    app.settle()
    assert app.window("RecurrenceTexture").ui.lesion_selector.currentText == "None"
