"""From a lesion's line and points to its segment."""

from __future__ import annotations

import slicer

from lungtexture.bridge import nodes, scans
from lungtexture.bridge.engine import interactive
from lungtexture.bridge.lesions import LesionRecord
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.steps import Steps
from lungtexture.errors import InputError
from lungtexture.worker import lesions as tasks
from lungtexture.worker.lesions import Cut, Drawing


def cut(ct: Node, drawing: Drawing) -> Steps[tuple[str, Cut]]:
    """The CT's fingerprint as it was read, and the cut."""
    if not drawing["line"]:
        raise InputError("The line needs two ends. Draw it from one edge of the lesion to the other.")
    scan = nodes.fingerprint(ct)
    crop = yield from scans.crop_for(ct, "Outlining", tasks.line_box, drawing)
    return scan, (yield from interactive.call("Outlining", tasks.cut, crop, drawing))


def update(lesion: LesionRecord, overwrite: bool = False) -> Steps[None]:
    require_replaceable(lesion, overwrite)
    drawing = lesion.drawing()
    scan, found = yield from cut(lesion.ct, drawing)
    require_replaceable(lesion, overwrite)
    lesion.store_cut(drawing, scan, found)


def require_replaceable(lesion: LesionRecord, overwrite: bool) -> None:
    if not slicer.mrmlScene.IsNodePresent(lesion.node) or not lesion.ct:
        raise InputError("The lesion or its CT is no longer in the scene.")
    if lesion.is_edited and not overwrite:
        raise InputError(f"'{lesion.name}' was edited by hand. To lose those edits, give overwrite=True.")
