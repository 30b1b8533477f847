"""Chosen segments as the lesions of a request, after checking that they belong to this CT."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from lungtexture.bridge import nodes, scans
from lungtexture.bridge.lesions import Lesion, Points
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.results import Results
from lungtexture.bridge.segments import REFERENCE_ROLE, Segment, choose
from lungtexture.bridge.shells import Shells
from lungtexture.errors import InputError
from lungtexture.image import Grid, RecistLine, ScanInfo, Volume


@dataclass(frozen=True)
class Targets:
    segments: list[Segment]
    fields: list[dict[str, Any]]
    """For each segment, the fields of an `analysis.Target`."""
    others: list[Volume]
    """The CT's other lesions, which shells leave out."""
    lung: list[Segment]
    fingerprints: dict[Segment, str]
    """Of all the segments above, as they were read."""
    lines: dict[Segment, Points]
    """Of the chosen segments that came from SemiAutoSeg."""
    volumes: dict[Node, str]
    """The fingerprints of the CT and of any filtered images."""

    def remember_in(self, record: Results) -> None:
        """Store what the record's results were made from."""
        record.set_segments("lesions", {segment: self.fingerprints[segment] for segment in self.segments})
        record.set_segments("lung", {segment: self.fingerprints[segment] for segment in self.lung})
        rest = {each: seen for each, seen in self.fingerprints.items() if each not in (*self.segments, *self.lung)}
        record.set_segments("others", rest)
        record.set_lines(self.lines)
        record.set_volumes(self.volumes)

    def require_unchanged(self, ct: Node) -> None:
        """Refuse to store results whose volumes or segments were edited or removed while the engine worked."""
        nodes.read_ct(ct)
        if any(nodes.fingerprint(volume) != seen for volume, seen in self.volumes.items()):
            raise InputError("A volume changed while it was being measured. Run it again.")
        if any(segment.fingerprint(ct) != seen for segment, seen in self.fingerprints.items()):
            raise InputError("A segment changed while it was being measured. Run it again.")


def read_targets(ct: Node, choice: Any = None, lung: Any = None) -> Targets:
    """Both choices are as for `segments.choose`. By default the lesions are all those from SemiAutoSeg."""
    nodes.read_ct(ct)
    outlined = {lesion.segment: lesion for lesion in Lesion.of(ct) if lesion.segment.exists}
    chosen = list(outlined if choice is None else dict.fromkeys(choose(choice)))
    if not chosen:
        raise InputError("No lesion is chosen. Outline one in SemiAutoSeg, or choose a segment.")
    if any(shells.segmentation is segment.node for shells in Shells.all() for segment in chosen):
        raise InputError("These segments are shells. Choose the lesions: their shells come along.")
    fields = [_fields(ct, segment) for segment in chosen]
    for name, times in Counter(each["name"] for each in fields).items():
        if times > 1:
            raise InputError(f"{times} chosen segments are named '{name}'. Give each its own name.")
    others = [segment for segment in outlined if segment not in chosen]
    lung = choose(lung) if lung else []
    fingerprints = {segment: segment.fingerprint(ct) for segment in (*chosen, *others, *lung)}
    lines = {segment: outlined[segment].ends for segment in chosen if segment in outlined}
    masks = [segment.read(ct) for segment in others]
    return Targets(chosen, fields, masks, lung, fingerprints, lines, {ct: nodes.fingerprint(ct)})


def read_mask(ct: Node, segment: Segment) -> Volume:
    """A segment's voxels. One that is known to be of another scan is refused, and a doubtful one gets a note."""
    mask = segment.read(ct)
    reference = segment.node.GetNodeReference(REFERENCE_ROLE)
    if reference is None or reference is ct or reference.IsA("vtkMRMLLabelMapVolumeNode"):
        return mask
    is_registered = not np.allclose(nodes.into_frame(segment.node, ct), np.eye(4))
    frames = {scans.frame_of_reference(ct), scans.frame_of_reference(reference)}
    is_same_frame, is_other_frame = len(frames) == 1 and None not in frames, len(frames - {None}) == 2
    if (is_other_frame or (Lesion.owning(segment) and not is_same_frame)) and not is_registered:
        raise InputError(f"'{segment.name}' was drawn on another scan. Choose that scan, or outline it on this one.")
    return mask.with_note(f"'{segment.name}' was drawn on another volume. Check that it fits this CT.")


def read_lung(ct: Node, lung: list[Segment], grid: Grid) -> Volume | None:
    """The union of segments, such as both lungs or five lobes, within a crop."""
    if not lung:
        return None
    masks = [read_mask(ct, segment).on_grid(grid) for segment in lung]
    notes = tuple(dict.fromkeys(note for mask in masks for note in mask.info.notes))
    return Volume(np.logical_or.reduce([mask.array for mask in masks]), grid, ScanInfo(notes=notes))


def _fields(ct: Node, segment: Segment) -> dict[str, Any]:
    mask, lesion = read_mask(ct, segment), Lesion.owning(segment)
    if lesion is None or lesion.ct is not ct:
        return {"name": segment.name, "mask": mask}
    if lesion.is_behind and not lesion.is_edited:
        raise InputError(
            f"The line or the CT of '{segment.name}' has changed since it was outlined. "
            "Open SemiAutoSeg to outline it again, or call its logic's update."
        )
    line = RecistLine(*lesion.ends) if lesion.ends else None
    method = None if lesion.is_edited else lesion.method
    return {"name": segment.name, "mask": mask, "line": line, "method": method, "warnings": lesion.warnings}
