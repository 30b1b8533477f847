"""The test that Slicer's Self Tests module and `ctest` run. It needs the packages, and leaves the scene as it was."""

from __future__ import annotations

import math

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from lungtexture.bridge import nodes, segments
from RadiomicsRindLib.logic import RadiomicsRindLogic


class RadiomicsRindTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        try:
            self.test_a_ball_has_a_rind_of_the_analytic_volume()
        finally:
            self.doCleanups()

    def test_a_ball_has_a_rind_of_the_analytic_volume(self) -> None:
        logic = RadiomicsRindLogic()
        ct = logic.load_demo()[0]
        self.addCleanup(logic.close_ct, ct)
        grid = nodes.read_ct(ct).grid
        lesion = logic.add_segment(ct, grid.distance_mm((70, 10, 0)) <= 20, "ball")

        shells = logic.build(ct, lesion, {"regions": ["outer"], "outer_mm": 6, "clip_to_lung": False})
        rind = segments.choose_one((shells.segmentation, "ball outer"))
        voxels = slicer.util.arrayFromSegmentBinaryLabelmap(rind.node, rind.id, ct)
        analytic_mm3 = 4 / 3 * math.pi * (26**3 - 20**3)
        self.assertAlmostEqual(voxels.sum() * grid.voxel_mm3 / analytic_mm3, 1, delta=0.05)
        self.delayDisplay("RadiomicsRind passed")
