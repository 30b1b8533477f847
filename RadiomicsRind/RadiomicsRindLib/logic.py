"""Shells around segments, without a window."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lungtexture.bridge.engine import interactive
from lungtexture.bridge.logic import Logic
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.shells import ShellRecord
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.bridge.targets import read_targets
from lungtexture.notes import Note
from lungtexture.worker.cases import build_shells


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
    ) -> Steps[ShellRecord]:
        """Build each lesion's shells as overlapping segments, with a table node of their volumes.

        `lesions` and `lung` are each a segmentation node, a pair of one and a segment's name, or a list of these. By
        default the lesions are those from SemiAutoSeg, and the lung is found. `settings` is the "shells" group of a
        settings file. A lesion's earlier shells are replaced; those edited by hand stay, unless `overwrite`.
        """
        step = "Building the shells"
        targets = read_targets(ct, lesions, lung)
        resolved = yield from targets.settings(None, None, settings)
        built = yield from interactive.call(step, build_shells, (yield from targets.case(ct, resolved, step)))

        targets.require_unchanged(ct)
        shells = ShellRecord.ensure(ct)
        shells.draw(dict(zip(targets.segments, built.regions, strict=True)), overwrite=overwrite)
        kept = [shell.name for lesion in targets.segments for shell in shells.edited(lesion).values()]
        text = "'{}' was edited by hand, and was kept. The table gives the automatic shell."
        notes = [Note("edited-shell-kept", text.format(name)) for name in kept]
        is_stated = {name: name != "consolidation" or name in (settings or {}) for name in resolved["shells"]}
        shells.choose({name: value for name, value in resolved["shells"].items() if is_stated[name]}, targets.lung)
        targets.remember_in(shells)
        shells.own_table("shell volumes")
        shells.list_volumes(built.rows, [*built.warnings, *notes], resolved["shells"])
        return shells
