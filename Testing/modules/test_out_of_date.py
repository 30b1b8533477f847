"""Whatever would change a number must mark the results, also while another module is open."""

import numpy as np
import pytest
import slicer

import lungtexture as lt
from lungtexture.bridge.shells import ShellRecord
from lungtexture.bridge.steps import steps_of, wait
from lungtexture.errors import InputError
from Testing.host import doing


@pytest.fixture
def shells(app, ct, outliner):
    """Results that are quick to make, with Segment Editor open."""
    built = app.window("RadiomicsRind").logic.build(ct)
    app.select("SegmentEditor")
    app.settle()
    assert not is_marked(built)
    return built


def is_marked(results):
    return results.table.GetName().endswith("(out of date)")


def add_to_voxels(volume, amount):
    slicer.util.arrayFromVolume(volume)[:] += amount
    slicer.util.arrayFromVolumeModified(volume)


def test_other_voxels_mark_the_results_and_are_outlined_afresh(app, ct, outliner, shells):
    add_to_voxels(ct, 1)
    with pytest.raises(InputError, match="has changed since it was outlined"):
        app.window("RadiomicsRind").logic.build(ct)
    assert outliner.lesion.measures is None
    app.settle()
    assert is_marked(shells) and shells.changes()[0] == "scan"
    assert outliner.lesion.measures and not outliner.lesion.is_behind

    add_to_voxels(ct, -1)
    app.settle()
    assert not is_marked(shells)

    job = steps_of(app.window("RadiomicsRind").logic.build, ct)
    next(job)
    add_to_voxels(ct, 1)
    with pytest.raises(InputError, match="A volume changed while"):
        wait(job)


def test_a_further_lesion_marks_the_results_until_it_is_removed(app, ct, outliner, shells):
    ends = doing.chest().line.midpoint + np.array([(0, 22, 3), (1, 32, 3)])
    second = outliner.logic.segment(ct, doing.line(lt.RecistLine(*ends), ct))
    app.settle()
    assert is_marked(shells) and shells.changes() == ["lesion-2"]
    second.remove()
    app.settle()
    assert not is_marked(shells)


def test_the_line_of_an_edited_lesion_the_months_and_a_filtered_image_count_too(app, ct, outliner):
    doing.erase_a_slice(outliner.lesion.segment, ct)
    window = app.select("RecurrenceTexture")
    image = window.logic.add_image(ct, slicer.util.arrayFromVolume(ct), "filtered")
    analysis = window.logic.analyze(ct, months=4.04, images={"filtered": image})
    app.settle()
    assert window.ui.months.text == "4.04" and not window.ui.out_of_date.visible

    window.ui.months.text = "7"
    window.request_refresh()
    app.settle()
    assert "the time since SABR changed" in window.ui.out_of_date.text and not window.ui.open_report.enabled
    add_to_voxels(image, 1)
    assert analysis.changes() == ["filtered"]
    add_to_voxels(image, -1)
    doing.move_end(outliner.lesion.line, (1, 2, 0))
    app.settle()
    assert is_marked(analysis) and analysis.changes() == ShellRecord.first(ct).changes() == ["lesion-1"]
