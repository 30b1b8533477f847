"""A CT's shells in the scene. They have a segmentation of their own, so that painting a lesion never erases them."""

from __future__ import annotations

from typing import Any

from lungtexture.bridge import nodes, segments
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.results import Results
from lungtexture.bridge.segments import Segment
from lungtexture.image import Volume
from lungtexture.palette import colour_of

_COLUMNS = ("lesion", "region", "volume_mm3", "share_lost")


class Shells(Results):
    KIND = "shells"

    @property
    def segmentation(self) -> Node:
        return self.linked("segmentation")

    @property
    def settings(self) -> dict[str, Any] | None:
        """The shell settings last used in RadiomicsRind."""
        return self.get("settings")

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The content of `table`."""
        return self.get("rows", [])

    def list_volumes(self, rows: list[dict[str, Any]], warnings: list[str]) -> None:
        """Keep `rows` and the table, if there is one, true to the shells that were last drawn."""
        self.set(rows=[{name: row[name] for name in _COLUMNS} for row in rows], warnings=warnings)
        if self.table:
            nodes.fill_table(self.table, self.rows)
            self.mark_table()

    def around(self, lesion: Segment) -> list[Segment]:
        return [shell for shell, entry in self._drawn() if entry["lesion"] == self._key(lesion)]

    def edited(self, lesion: Segment) -> dict[str, Segment]:
        """By region, a lesion's shells that were changed by hand."""
        return {
            entry["region"]: shell
            for shell, entry in self._drawn()
            if entry["lesion"] == self._key(lesion) and shell.fingerprint(self.ct) != entry["fingerprint"]
        }

    def draw(self, regions: dict[Segment, dict[str, Volume]], *, overwrite: bool = False) -> None:
        """Replace the shells of these lesions. Those that were changed by hand stay, unless `overwrite`."""
        if not self.segmentation:
            self.link("segmentation", segments.add_segmentation("shells", self.ct))
            self.segmentation.GetDisplayNode().SetVisibility2DFill(False)
        kept = {lesion: {} if overwrite else self.edited(lesion) for lesion in regions}
        replaced = [self._key(lesion) for lesion in regions]
        entries = {}
        for shell, entry in self._drawn():
            if entry["lesion"] in replaced and not any(shell in each.values() for each in kept.values()):
                shell.remove()
            else:
                entries[shell.id] = entry
        for lesion, masks in regions.items():
            for region, mask in masks.items():
                if region != "whole" and region not in kept[lesion]:
                    name = f"{lesion.name} {region}"
                    shell = segments.add_segment(self.segmentation, name, colour_of(region), mask, self.ct)
                    fingerprint = shell.fingerprint(self.ct)
                    entries[shell.id] = {"lesion": self._key(lesion), "region": region, "fingerprint": fingerprint}
        self.set(drawn=entries)

    def remove_orphans(self) -> None:
        """Remove the shells of lesions that are gone, unless they were changed by hand."""
        for shell, entry in self._drawn():
            role, lesion_id = entry["lesion"]
            if not Segment(self.linked(role), lesion_id).exists and shell.fingerprint(self.ct) == entry["fingerprint"]:
                shell.remove()

    def _drawn(self) -> list[tuple[Segment, dict[str, Any]]]:
        drawn = [(Segment(self.segmentation, shell_id), entry) for shell_id, entry in self.get("drawn", {}).items()]
        return [(shell, entry) for shell, entry in drawn if shell.exists]

    def _key(self, lesion: Segment) -> list[str]:
        return [self.role_of(lesion.node), lesion.id]
