"""A CT's shells in the scene. They have a segmentation of their own, so that painting a lesion never erases them."""

from __future__ import annotations

from typing import Any

from lungtexture.bridge import nodes, segments
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.results import Results
from lungtexture.bridge.segments import SceneSegment
from lungtexture.image import Volume
from lungtexture.notes import Note
from lungtexture.palette import colour_of

_COLUMNS = ("lesion", "region", "volume_mm3", "share_lost")


class ShellRecord(Results):
    KIND = "shells"

    @property
    def segmentation(self) -> Node:
        return self.linked("segmentation")

    @property
    def settings(self) -> dict[str, Any] | None:
        """The shell settings in RadiomicsRind's controls, if they were ever used for this CT."""
        return self.get("settings")

    @property
    def lung(self) -> list[SceneSegment]:
        """The segments that are chosen as the lung in RadiomicsRind."""
        return self.segments("lung" if self.get("chosen_lung") is None else "chosen_lung")

    def choose(self, settings: dict[str, Any] | None, lung: list[SceneSegment], problem: str = "") -> None:
        """Keep what RadiomicsRind shows, for whichever module builds the shells next. `problem` says why none can."""
        self.set(settings=settings, problem=problem)
        self.set_segments("chosen_lung", dict.fromkeys(lung, ""))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The content of `table`."""
        return self.get("rows", [])

    def list_volumes(self, rows: list[dict[str, Any]], warnings: list[Note], settings: dict[str, Any]) -> None:
        """Keep `rows` and the table, if there is one, true to the shells that were last drawn."""
        self.set(rows=[{name: row[name] for name in _COLUMNS} for row in rows], built_with=settings)
        self.set_warnings(warnings)
        if self.table:
            nodes.fill_table(self.table, self.rows)
            self.mark_table()

    def around(self, lesion: SceneSegment) -> list[SceneSegment]:
        return [shell for shell, entry in self._drawn() if entry["lesion"] == self.key(lesion)]

    def regions(self) -> dict[str, SceneSegment]:
        """One shell of each region that is drawn."""
        return {entry["region"]: shell for shell, entry in self._drawn()}

    def edited(self, lesion: SceneSegment) -> dict[str, SceneSegment]:
        """By region, a lesion's shells that were changed by hand."""
        return {
            entry["region"]: shell
            for shell, entry in self._drawn()
            if entry["lesion"] == self.key(lesion) and shell.fingerprint(self.ct) != entry["fingerprint"]
        }

    def draw(self, regions: dict[SceneSegment, dict[str, Volume]], *, overwrite: bool = False) -> None:
        """Replace the shells of these lesions. Those that were changed by hand stay, unless `overwrite`."""
        if not self.segmentation:
            self.link("segmentation", segments.add_segmentation("shells", self.ct))
            self.segmentation.GetDisplayNode().SetOpacity2DFill(0)
            self.segmentation.GetDisplayNode().SetSliceIntersectionThickness(1)  # Or they hide the lesion's outline.
        kept = {lesion: {} if overwrite else self.edited(lesion) for lesion in regions}
        replaced = [self.key(lesion) for lesion in regions]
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
                    entries[shell.id] = {"lesion": self.key(lesion), "region": region, "fingerprint": fingerprint}
        self.set(drawn=entries)

    def hand_over(self, key: list[str], lesion: SceneSegment) -> None:
        """Give the shells of a removed lesion to the segment that takes its place."""
        drawn = self.get("drawn", {})
        for entry in drawn.values():
            if entry["lesion"] == key:
                entry["lesion"] = self.key(lesion)
        self.set(drawn=drawn)

    def remove_orphans(self) -> None:
        """Remove the shells of lesions that are gone, unless they were changed by hand."""
        for shell, entry in self._drawn():
            role, lesion_id = entry["lesion"]
            if (
                not SceneSegment(self.linked(role), lesion_id).exists
                and shell.fingerprint(self.ct) == entry["fingerprint"]
            ):
                shell.remove()

    def _drawn(self) -> list[tuple[SceneSegment, dict[str, Any]]]:
        drawn = [
            (SceneSegment(self.segmentation, shell_id), entry) for shell_id, entry in self.get("drawn", {}).items()
        ]
        return [(shell, entry) for shell, entry in drawn if shell.exists]

    def key(self, lesion: SceneSegment) -> list[str]:
        return [self.role_of(lesion.node), lesion.id]
