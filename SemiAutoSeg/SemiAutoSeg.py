"""The Slicer module that outlines a lesion from its RECIST line."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# The engine lies beside this file in a built extension, and one folder up in a checkout.
sys.path.insert(0, str(next(each for each in Path(__file__).resolve().parents if (each / "lungtexture").is_dir())))

from SemiAutoSegLib.logic import SemiAutoSegLogic
from SemiAutoSegLib.selftest import SemiAutoSegTest
from SemiAutoSegLib.widget import SemiAutoSegWidget

__all__ = ["SemiAutoSeg", "SemiAutoSegLogic", "SemiAutoSegTest", "SemiAutoSegWidget"]


class SemiAutoSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("SemiAutoSeg")
        parent.categories = [translate("qSlicerAbstractCoreModule", "LungTexture")]
        parent.index = 0
        parent.dependencies = ["Markups", "Segmentations"]
        parent.contributors = ["The LungTexture contributors"]
        parent.helpText = _(
            "Outlines a lung lesion in 3D from its longest axial diameter. Choose the CT, press the button, and click "
            "on both edges of the lesion. Drag an end, or add points inside and outside, to correct the outline. "
            "For research use only: this is not a medical device."
        )
        parent.acknowledgementText = _("OneCut follows Mattonen et al., J Med Imaging 2(4), 041010 (2015).")
