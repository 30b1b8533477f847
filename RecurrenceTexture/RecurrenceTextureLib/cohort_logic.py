"""Run a cohort, step through its cases, and correct one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lungtexture.bridge import nodes, segments
from lungtexture.bridge.engine import background, interactive
from lungtexture.bridge.lesions import Lesion
from lungtexture.bridge.logic import FilePath, Logic, add_ct
from lungtexture.bridge.records import Record
from lungtexture.bridge.segments import Segment
from lungtexture.bridge.shells import Shells
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.bridge.targets import read_mask
from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.palette import colour_of
from RecurrenceTextureLib.case_logic import SettingsChoice


class CohortCase(Record):
    """One row of a run, loaded into the scene."""

    KIND = "cohort case"

    @property
    def segment(self) -> Segment:
        """The lesion. It is empty if the row failed."""
        return Segment(self.linked("segmentation"), self.get("segment_id"))

    def corrections(self) -> list[Segment]:
        """The outlines not yet stored: the lesion if it was edited, and any drawn on this CT in SemiAutoSeg."""
        outlines = [each for each in (self.segment, *(lesion.segment for lesion in Lesion.of(self.ct))) if each.exists]
        return [segment for segment in outlines if segment.fingerprint(self.ct) not in self.get("stored")]


class CohortLogic(Logic):
    @blocking
    def draft_cases(self, folder: FilePath, path: FilePath) -> Steps[dict[str, Any]]:
        """Draft a cases table from a folder of DICOM or image files. Returns its number of `rows`, and `notes`."""
        return (yield from background.call("cohorts.draft", "Looking through the folder", folder=folder, path=path))

    @blocking
    def check_cases(self, cases: FilePath, *, use_lines: bool = False) -> Steps[dict[str, Any]]:
        """The `problems` that would fail rows, and `notes` on mixed scanners."""
        return (yield from background.call("cohorts.check", "Checking the cases", cases=cases, use_lines=use_lines))

    @blocking
    def run_cohort(
        self,
        cases: FilePath,
        folder: FilePath,
        settings: SettingsChoice = None,
        *,
        preset: str | None = None,
        jobs: int | None = None,
        use_lines: bool = False,
        dicom: bool = False,
    ) -> Steps[dict[str, Any]]:
        """As `lungtexture batch`. Returns how many rows were `done` and `reused`, which `failed`, and `notes`."""
        options = {"settings": settings, "preset": preset, "jobs": jobs, "use_lines": use_lines, "dicom": dicom}
        return (yield from background.call("cohorts.run", "Starting", cases=cases, folder=folder, **options))

    @blocking
    def list_cases(self, folder: FilePath) -> Steps[list[dict[str, Any]]]:
        """Each row of a run, finished or not: its `key`, `case`, `lesion`, `status`, `warnings` and more."""
        return (yield from interactive.call("cohorts.entries", "Listing the cases", folder=folder))

    @blocking
    def open_case(self, folder: FilePath, key: str) -> Steps[CohortCase]:
        """Load one row's CT, lesion and shells. `close_ct` removes them again."""
        loaded = yield from interactive.call("cohorts.open_case", "Loading the case", folder=folder, key=key)
        ct, name, masks = add_ct(loaded["ct"], loaded["case"]), loaded["lesion"], loaded["masks"]
        mask = masks.pop(name) if name in masks else Volume.empty_mask(loaded["ct"].grid)
        lesion = segments.add_segment(segments.add_segmentation("lesion", ct), name, colour_of("whole"), mask, ct)
        if masks:
            Shells.create(ct).draw({lesion: {title.removeprefix(f"{name} "): shell for title, shell in masks.items()}})
        case = CohortCase.create(ct)
        case.link("segmentation", lesion.node)
        case.set(folder=str(Path(folder).absolute()), key=key, segment_id=lesion.id, stored=[lesion.fingerprint(ct)])
        return case

    @blocking
    def correct_case(self, case: CohortCase, *, jobs: int | None = None) -> Steps[dict[str, Any]]:
        """Store the corrected outline, which no later run overwrites, and redo that case. Returns as `run_cohort`."""
        corrections = case.corrections()
        if len(corrections) != 1:
            raise InputError(
                f"There are {len(corrections)} new outlines on this scan, and one is needed. "
                "Edit the lesion in Segment Editor, or outline it once in SemiAutoSeg."
            )
        ct, (segment,), folder = case.ct, corrections, case.get("folder")
        request = {"grid": nodes.read_ct(ct).grid, "mask": read_mask(ct, segment), "name": segment.name}
        seen = segment.fingerprint(ct)
        yield from interactive.call("cohorts.correct", "Storing", folder=folder, key=case.get("key"), **request)
        case.set(stored=[seen, *(case.get("stored") if segment != case.segment else ())])
        return (yield from background.call("cohorts.resume", "Redoing the case", folder=folder, jobs=jobs))
