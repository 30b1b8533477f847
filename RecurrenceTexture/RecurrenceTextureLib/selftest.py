"""The test that Slicer's Self Tests module and `ctest` run. It needs the packages, and leaves the scene as it was."""

from __future__ import annotations

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from lungtexture.bridge.segments import choose_one
from lungtexture.bridge.shells import ShellRecord
from RecurrenceTextureLib.logic import RecurrenceTextureLogic


class RecurrenceTextureTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        try:
            self.test_the_features_are_those_of_the_segments_on_screen()
        finally:
            self.doCleanups()

    def test_the_features_are_those_of_the_segments_on_screen(self) -> None:
        from SemiAutoSeg import SemiAutoSegLogic  # Slicer loads that module after this one.

        logic = RecurrenceTextureLogic()
        ct, line = logic.load_demo()
        self.addCleanup(logic.close_ct, ct)
        lesion = SemiAutoSegLogic().segment(ct, line)
        analysis = logic.analyze(ct, months=4)

        region = choose_one((ShellRecord.of(ct)[0].segmentation, "lesion-1 periconsolidative"))
        inside = slicer.util.arrayFromSegmentBinaryLabelmap(region.node, region.id, ct) > 0
        row = next(row for row in analysis.rows if row["region"] == "periconsolidative")
        self.assertAlmostEqual(row["sabr_sd"], slicer.util.arrayFromVolume(ct)[inside].std(), delta=0.1)
        self.assertEqual(analysis.table.GetNumberOfRows(), len(analysis.rows))
        self.assertIn("lesion-1", analysis.report)

        self.assertEqual(analysis.changes(), [])
        lesion.segment.remove()
        self.assertEqual(analysis.changes(), ["lesion-1"])
        self.delayDisplay("RecurrenceTexture passed")
