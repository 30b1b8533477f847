"""The test behind Slicer's "Reload and Test". It closes the scene, and needs the packages to be installed."""

from __future__ import annotations

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from lungtexture.bridge.segments import choose_one
from lungtexture.bridge.shells import Shells
from RecurrenceTextureLib.logic import RecurrenceTextureLogic


class RecurrenceTextureTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_the_features_are_those_of_the_segments_on_screen()

    def test_the_features_are_those_of_the_segments_on_screen(self) -> None:
        from SemiAutoSeg import SemiAutoSegLogic  # Slicer loads that module after this one.

        slicer.mrmlScene.Clear()
        logic = RecurrenceTextureLogic()
        ct, line = logic.load_demo()
        lesion = SemiAutoSegLogic().segment(ct, line)
        analysis = logic.analyze(ct, months=4)

        region = choose_one((Shells.of(ct)[0].segmentation, "lesion-1 periconsolidative"))
        inside = slicer.util.arrayFromSegmentBinaryLabelmap(region.node, region.id, ct) > 0
        row = next(row for row in analysis.rows if row["region"] == "periconsolidative")
        self.assertAlmostEqual(row["sabr_sd"], slicer.util.arrayFromVolume(ct)[inside].std(), delta=0.1)
        self.assertEqual(analysis.table.GetNumberOfRows(), len(analysis.rows))
        self.assertIn("lesion-1", analysis.report)

        self.assertEqual(analysis.changes(), [])
        lesion.segment.remove()
        self.assertEqual(analysis.changes(), ["lesion-1"])
        self.delayDisplay("RecurrenceTexture passed")
