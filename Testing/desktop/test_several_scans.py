"""An outline never lies over another scan, and one scan's trouble is not another's."""

import numpy as np
import qt
import slicer

from Testing.desktop import cases, user

VIEWS = ("Red", "Green", "Yellow")


def legends():
    renderers = slicer.app.layoutManager().sliceWidget("Red").sliceView().renderWindow().GetRenderers()
    props = [each for renderer in renderers for each in renderer.GetViewProps()]
    return [each for each in props if each.IsA("vtkScalarBarActor") and each.GetVisibility()]


def test_a_map_that_goes_leaves_no_other_scan_and_no_legend_behind(look, tmp_path):
    other, _, _ = cases.patient(tmp_path, seed=1)
    ct, ends, _ = cases.patient(tmp_path)
    outliner = cases.draw(ends)
    texture = cases.analyse(outliner)

    def drag_the_line():
        start, end = cases.ends_of(outliner.lesion)
        user.drag_in_view(end, end + 0.1 * (end - start))
        user.reach(texture.ui.analyze)

    for take_it_away in (
        lambda: user.reach(texture.ui.analyze),
        drag_the_line,
        lambda: slicer.mrmlScene.RemoveNode(user.layers()[1]),
    ):
        user.reach(texture.ui.entropy_map)
        look("map")
        assert user.layers()[1] not in (None, ct, other) and len(legends()) == 1
        assert [texture.ui.ct_selector.itemText(n) for n in range(1, 3)] == [other.GetName(), ct.GetName()]
        assert texture.ui.ct_selector.count == 3
        take_it_away()
        user.settle()
        assert [user.layers(name) for name in VIEWS] == [(ct, None)] * 3 and not legends()

    user.reach(texture.ui.entropy_map)
    user.key(texture.ui.ct_selector, qt.Qt.Key_Up)
    user.settle()
    assert user.layers() == (other, None) and not legends()


def test_the_plot_keeps_its_room_for_a_second_patient_with_more_to_show(look, tmp_path):
    cases.analyse(cases.draw(cases.patient(tmp_path, seed=1)[1]))
    _, ends, second = cases.patient(tmp_path)
    cases.draw(ends)
    ui = cases.analyse(cases.draw(second)).ui
    look("second")
    assert ui.summary.text.startswith("lesion-2") and user.is_in_view(ui.plot) and user.is_in_view(ui.patient)
    assert ui.plot.geometry.bottom() < ui.open_report.geometry.top()


def test_an_outline_shows_only_in_the_views_of_its_own_scan_whichever_module_is_open(look, tmp_path):
    ct, ends, _ = cases.patient(tmp_path)
    cases.draw(ends)
    other, _, _ = cases.patient(tmp_path, seed=1)
    user.open_module("Data")
    for name in VIEWS:
        user.scroll_slice_to(ends.mean(axis=0), name)
    assert [user.red_pixels(name) for name in VIEWS] == [0] * 3
    assert user.red_pixels("3D") < 50  # One of the axes is red.

    green = slicer.app.layoutManager().sliceWidget("Green").mrmlSliceCompositeNode()
    green.SetBackgroundVolumeID(ct.GetID())
    user.settle()
    look("one-view")
    assert [user.red_pixels(name) > 0 for name in VIEWS] == [False, True, False]
    green.SetForegroundVolumeID(other.GetID())
    green.SetForegroundOpacity(0.8)
    user.settle()
    assert user.red_pixels("Green") == 0


def test_a_line_on_a_scan_that_cannot_be_measured_stops_no_other(look, tmp_path):
    sheared, ends, _ = cases.patient(tmp_path, seed=1)
    cases.draw(ends)
    sheared.RemoveAttribute("DICOM.instanceUIDs")
    sheared.SetIJKToRASDirections(-1, 0, 0, 0, -1, 0.2, 0, 0, np.sqrt(0.96))
    user.settle()
    assert "tilted" in user.window("SemiAutoSeg").frame.problem.text
    look("sheared")

    _, ends, _ = cases.patient(tmp_path)
    assert cases.analyse(cases.draw(ends)).ui.plot.visible


def test_removing_the_last_lesion_does_not_choose_the_shells(tmp_path):
    _, ends, _ = cases.patient(tmp_path)
    outliner = cases.draw(ends)
    cases.analyse(outliner)
    user.open_module("SemiAutoSeg")
    user.click(outliner.ui.remove)
    for name in ("RadiomicsRind", "RecurrenceTexture"):
        ui = user.open_module(name).ui
        assert ui.lesion_selector.currentText == "None" and not ui.analyze.enabled
