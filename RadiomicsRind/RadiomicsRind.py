"""The Slicer module that builds shells around any segment."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# The engine lies beside this file in a built extension, and one folder up in a checkout.
sys.path.insert(0, str(next(each for each in Path(__file__).resolve().parents if (each / "lungtexture").is_dir())))

from RadiomicsRindLib.logic import RadiomicsRindLogic
from RadiomicsRindLib.selftest import RadiomicsRindTest
from RadiomicsRindLib.widget import RadiomicsRindWidget

__all__ = ["RadiomicsRind", "RadiomicsRindLogic", "RadiomicsRindTest", "RadiomicsRindWidget"]


class RadiomicsRind(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("RadiomicsRind")
        parent.categories = [translate("qSlicerAbstractCoreModule", "LungTexture")]
        parent.index = 1
        parent.dependencies = ["Segmentations", "Tables"]
        parent.contributors = ["The LungTexture contributors"]
        parent.helpText = _(
            "Builds rinds, bands and the periconsolidative region around any segment, in millimetres from its "
            "surface, and lists their volumes. Outer shells stay within the lung and out of other lesions. "
            "For research use only: this is not a medical device."
        )
        parent.acknowledgementText = _("The five rind regions follow Vial et al., IEEE GlobalSIP (2017).")
