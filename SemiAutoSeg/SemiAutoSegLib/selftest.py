"""The test that Slicer's Self Tests module and `ctest` run. It needs the packages, and leaves the scene as it was."""

from __future__ import annotations

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from lungtexture.errors import InputError
from SemiAutoSegLib.logic import SemiAutoSegLogic


class SemiAutoSegTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        try:
            self.test_a_line_gives_a_segment_and_hand_edits_survive()
        finally:
            self.doCleanups()

    def test_a_line_gives_a_segment_and_hand_edits_survive(self) -> None:
        logic = SemiAutoSegLogic()
        ct, line = logic.load_demo()
        self.addCleanup(logic.close_ct, ct)
        lesion = logic.segment(ct, line)
        self.assertAlmostEqual(logic.measure(ct, lesion)["long_axis_mm"] / line.GetLineLengthWorld(), 1, delta=0.2)

        voxels = slicer.util.arrayFromSegmentBinaryLabelmap(lesion.segment.node, lesion.segment.id, ct).copy()
        self.assertGreater(slicer.util.arrayFromVolume(ct)[voxels > 0].mean(), -300)
        voxels[voxels.any(axis=(1, 2)).argmax()] = 0
        slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, lesion.segment.node, lesion.segment.id, ct)
        with self.assertRaisesRegex(InputError, "edited by hand"):
            logic.segment(ct, line)
        self.delayDisplay("SemiAutoSeg passed")
