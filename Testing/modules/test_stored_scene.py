"""A scene that release 0.1.0 saved: two lesions, one of them edited, with their shells, analysis and map."""

import numpy as np
import pandas as pd
import slicer

from lungtexture import columns
from lungtexture.bridge.lesions import LesionRecord
from Testing.host import doing
from Testing.host.application import ROOT


def test_it_opens_whole_and_its_settings_give_its_numbers_again(app, tmp_path):
    window = app.select("RecurrenceTexture")
    assert slicer.mrmlScene.ReadFromMRB(str(ROOT / "Testing" / "stored" / "version_1" / "scene.mrb"), True)
    app.settle()
    analysis = window.case._analysis
    assert window.ui.summary.text == "lesion-1: 21.1 × 17.0 mm, 2.86 mL, 4 months after SABR"
    assert window.ui.plot.visible and window.ui.entropy_map.checked and not window.ui.out_of_date.visible
    assert "lies in another lesion" in window.ui.warnings.text and "lesion-2" in analysis.report
    first, second = LesionRecord.of(window.ct)
    assert (first.is_edited, first.is_behind, len(first.drawing()["exclude"]), second.is_edited) == (0, 0, 1, 1)
    app.click(window.ui.show_table)
    assert (
        "outer_6_9" in [row["region"] for row in analysis.rows] and len(doing.cells(window.case.table.ui.values)) > 200
    )

    stored = pd.DataFrame(analysis.rows)
    app.user.answers.append(tmp_path / "saved")
    app.click(window.ui.save)
    names = [name for name in stored if columns.is_feature_name(name)]
    again = pd.read_csv(tmp_path / "saved" / "features.csv")
    whole = (stored.region == "whole").to_numpy()  # The others follow the lung finder, whose version may rise.
    assert np.allclose(again[names][whole], stored[names][whole].astype(float), rtol=1e-6, equal_nan=True)

    rind = app.select("RadiomicsRind")
    assert rind.ui.bands.text == "6 to 9" and rind.ui.sphere.checked and not rind.ui.out_of_date.visible
