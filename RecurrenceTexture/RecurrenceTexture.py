"""The Slicer module for features, maps, cohorts and classifiers."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# The engine lies beside this file in a built extension, and one folder up in a checkout.
sys.path.insert(0, str(next(each for each in Path(__file__).resolve().parents if (each / "lungtexture").is_dir())))

from RecurrenceTextureLib.logic import RecurrenceTextureLogic
from RecurrenceTextureLib.selftest import RecurrenceTextureTest
from RecurrenceTextureLib.widget import RecurrenceTextureWidget

from lungtexture.bridge import upkeep

__all__ = ["RecurrenceTexture", "RecurrenceTextureLogic", "RecurrenceTextureTest", "RecurrenceTextureWidget"]


class RecurrenceTexture(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("RecurrenceTexture")
        parent.categories = [translate("qSlicerAbstractCoreModule", "LungTexture")]
        parent.index = 2
        parent.dependencies = ["Colors", "SemiAutoSeg", "Tables"]
        parent.contributors = ["The LungTexture contributors"]
        parent.helpText = _(
            "Measures the texture in and around lesions, shows it beside published groups after stereotactic "
            "radiotherapy, and writes a report. It also runs cohorts, and trains and applies your own models. "
            "For research use only: this is not a medical device, and it gives no diagnosis."
        )
        parent.acknowledgementText = _("The published groups are from Mattonen et al., J Med Imaging 2(4), 041010.")
        slicer.app.connect("startupCompleted()", lambda: upkeep.start())
