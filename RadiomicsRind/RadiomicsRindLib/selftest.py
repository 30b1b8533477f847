"""The test behind Slicer's "Reload and Test". It closes the scene, and needs the packages to be installed."""

from __future__ import annotations

import math

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from lungtexture.bridge import nodes, segments
from lungtexture.image import Volume
from RadiomicsRindLib.logic import RadiomicsRindLogic


class RadiomicsRindTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_a_ball_has_a_rind_of_the_analytic_volume()

    def test_a_ball_has_a_rind_of_the_analytic_volume(self) -> None:
        slicer.mrmlScene.Clear()
        logic = RadiomicsRindLogic()
        ct = logic.load_demo()[0]
        grid = nodes.read_ct(ct).grid
        ball = Volume(grid.distance_mm((70, 10, 0)) <= 20, grid)
        lesion = segments.add_segment(segments.add_segmentation("Ball", ct), "ball", (1, 0, 0), ball, ct)

        shells = logic.build(ct, lesion, {"regions": ["outer"], "outer_mm": 6, "clip_to_lung": False})
        rind = segments.choose_one((shells.segmentation, "ball outer"))
        voxels = slicer.util.arrayFromSegmentBinaryLabelmap(rind.node, rind.id, ct)
        analytic_mm3 = 4 / 3 * math.pi * (26**3 - 20**3)
        self.assertAlmostEqual(voxels.sum() * grid.voxel_mm3 / analytic_mm3, 1, delta=0.05)
        self.delayDisplay("RadiomicsRind passed")
