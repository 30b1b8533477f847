"""Shells around segments, without a window."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lungtexture.bridge import scans
from lungtexture.bridge.engine import interactive
from lungtexture.bridge.logic import Logic
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.shells import Shells
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.bridge.targets import read_lung, read_targets


class RadiomicsRindLogic(Logic):
    """In Slicer's Python console::

    from RadiomicsRind import RadiomicsRindLogic
    shells = RadiomicsRindLogic().build(ct, (segmentation, "GTV"), {"bands_mm": [[0, 3], [3, 6]]})
    shells.segmentation, shells.table, shells.warnings
    """

    @blocking
    def build(
        self,
        ct: Node,
        lesions: Any = None,
        settings: Mapping[str, Any] | None = None,
        *,
        lung: Any = None,
        overwrite: bool = False,
    ) -> Steps[Shells]:
        """Build each lesion's shells as overlapping segments, with a table node of their volumes.

        `lesions` and `lung` are each a segmentation node, a pair of one and a segment's name, or a list of these. By
        default the lesions are those from SemiAutoSeg, and the lung is found. `settings` is the "shells" group of a
        settings file. A lesion's earlier shells are replaced; those edited by hand stay, unless `overwrite`.
        """
        step = "Building the shells"
        targets = read_targets(ct, lesions, lung)
        changes = {"shells": dict(settings or {})}
        resolved = yield from interactive.call("cases.resolve", step, preset=None, settings=None, changes=changes)
        request = {"targets": targets.fields, "settings": resolved}
        crop = yield from scans.crop_for(ct, "cases.working_box", step, **request)
        lung_mask = read_lung(ct, targets.lung, crop.grid)
        built = yield from interactive.call(
            "cases.build_shells", step, crop=crop, others=targets.others, lung=lung_mask, **request
        )

        targets.require_unchanged(ct)
        shells = Shells.first(ct) or Shells.create(ct)
        shells.draw(dict(zip(targets.segments, built["regions"], strict=True)), overwrite=overwrite)
        kept = [shell.name for lesion in targets.segments for shell in shells.edited(lesion).values()]
        notes = [f"'{name}' was edited by hand, and was kept. The table gives the automatic shell." for name in kept]
        shells.set(settings=resolved["shells"])
        targets.remember_in(shells)
        shells.own_table("shell volumes")
        shells.list_volumes(built["rows"], [*built["warnings"], *notes])
        return shells
