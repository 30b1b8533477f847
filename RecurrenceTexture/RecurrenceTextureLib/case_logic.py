"""Features, maps and exports of the case on screen."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lungtexture.bridge import nodes, scans
from lungtexture.bridge.engine import interactive
from lungtexture.bridge.logic import FilePath, Logic
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.segments import Segment, choose, choose_one
from lungtexture.bridge.shells import Shells
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.bridge.targets import Targets, read_lung, read_mask, read_targets
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from RecurrenceTextureLib.analysis import Analysis
from RecurrenceTextureLib.maps import add_map

SettingsChoice = Mapping[str, Any] | FilePath | None

_IMAGE_MARGIN_MM = 10.0


class CaseLogic(Logic):
    @blocking
    def presets(self) -> Steps[dict[str, str]]:
        """Each preset's description, the default first."""
        return (yield from interactive.call("cases.presets", "Listing the presets"))

    @blocking
    def analyze(
        self,
        ct: Node,
        lesions: Any = None,
        settings: SettingsChoice = None,
        *,
        preset: str | None = None,
        shells: Mapping[str, Any] | None = None,
        months: float | None = None,
        lung: Any = None,
        regions: Mapping[str, Any] | None = None,
        images: Mapping[str, Node] | None = None,
        model: FilePath | None = None,
        prevalence: float | None = None,
        case: str | None = None,
        folder: FilePath | None = None,
    ) -> Steps[Analysis]:
        """Measure lesions and their shells, in place of the CT's last analysis. With `folder`, write the results too.

        `lesions` and `lung` are each a segmentation node, a pair of one and a segment's name, or a list of these. By
        default the lesions are those from SemiAutoSeg, and the lung is found. `settings`, a dictionary or a file, is
        laid over `preset`, and `shells` over its shell settings. `months` since SABR picks the published groups.
        `regions` are one lesion's custom shells by name, and `images` are filtered volume nodes by name. A saved
        `model` scores each lesion, and brings its own settings; at a stated `prevalence` it gives a probability too.
        """
        step = "Measuring"
        targets = read_targets(ct, lesions, lung)
        _add_regions(ct, targets, regions or {})
        resolved = yield from _resolve(targets, preset, settings, shells, model)
        request = {"targets": targets.fields, "settings": resolved}
        crop = yield from scans.crop_for(ct, "cases.working_box", step, **request)
        filtered = {name: _near(crop.grid, nodes.read_volume(node, ct)) for name, node in (images or {}).items()}
        targets.volumes.update({node: nodes.fingerprint(node) for node in (images or {}).values()})
        reply = yield from interactive.call(
            "cases.analyze",
            step,
            crop=crop,
            others=targets.others,
            lung=read_lung(ct, targets.lung, crop.grid),
            images=filtered,
            case=case or (None if crop.info.series_uid else ct.GetName()),
            months=months,
            model=model,
            prevalence=prevalence,
            folder=folder,
            **request,
        )
        targets.require_unchanged(ct)
        return _store(ct, targets, resolved, months, reply)

    @blocking
    def feature_map(
        self,
        ct: Node,
        segments: Any,
        feature: str = "cm_joint_entr",
        *,
        radius: int = 2,
        aggregation: str | None = None,
        bin_width: float | None = None,
        bin_count: int | None = None,
    ) -> Steps[Node]:
        """`lungtexture.feature_map` of the segments together, as a coloured volume node with a legend."""
        options = {"radius": radius, "aggregation": aggregation, "bin_width": bin_width, "bin_count": bin_count}
        masks = {f"{each.name} ({n})": read_mask(ct, each) for n, each in enumerate(choose(segments), start=1)}
        if not masks:
            raise InputError("No segment is chosen. A map needs at least one.")
        crop = yield from scans.crop_for(ct, "lesions.mask_box", "Mapping", masks=masks)
        request = {"crop": crop, "masks": masks, "feature": feature, "options": options}
        values = yield from interactive.call("cases.feature_map", "Mapping", **request)
        nodes.read_ct(ct)
        return add_map(values, feature, ct)

    @blocking
    def export_dicom(self, ct: Node, segments: Any, path: FilePath, kind: str = "seg") -> Steps[None]:
        """Write segments as a new DICOM "seg" or "rtstruct", marked as unapproved research output."""
        nodes.read_ct(ct)
        source = scans.dicom_source(ct)
        if not source:
            raise InputError("A DICOM object must refer to the CT's own files. Load the CT with the DICOM module.")
        masks = [(segment.name, read_mask(ct, segment)) for segment in choose(segments)]
        request = {"source": source, "masks": masks, "path": Path(path), "kind": kind}
        yield from interactive.call("scans.export", "Writing DICOM", **request)


def _add_regions(ct: Node, targets: Targets, regions: Mapping[str, Any]) -> None:
    """Add the scripter's shells, and ours that were edited by hand, to the request."""
    if regions and len(targets.segments) > 1:
        raise InputError("Custom regions belong to one lesion. Analyse the lesions one at a time.")
    shells = Shells.first(ct)
    for lesion, fields in zip(targets.segments, targets.fields, strict=True):
        edited = {f"{region}_edited": shell for region, shell in (shells.edited(lesion) if shells else {}).items()}
        custom: dict[str, Segment] = {**edited, **{name: choose_one(choice) for name, choice in regions.items()}}
        fields["regions"] = {name: read_mask(ct, segment) for name, segment in custom.items()}
        notes = [f"The hand-edited shell is measured as '{name}', beside the automatic one." for name in edited]
        fields["warnings"] = [*fields.get("warnings", ()), *notes]
        targets.fingerprints.update({segment: segment.fingerprint(ct) for segment in custom.values()})


def _resolve(
    targets: Targets,
    preset: str | None,
    settings: SettingsChoice,
    shells: Mapping[str, Any] | None,
    model: FilePath | None,
) -> Steps[dict[str, Any]]:
    step = "Reading the settings"
    if model:
        if preset or settings or shells:
            raise InputError("A model brings its own settings. Leave out the preset, the settings and the shells.")
        return (yield from interactive.call("models.extraction", step, path=model))
    changes: dict[str, Any] = {"shells": shells} if shells else {}
    methods = {fields.get("method") for fields in targets.fields} - {None}
    if len(methods) == 1 and not preset and not settings:
        changes["segmentation"] = {"method": methods.pop()}
    return (yield from interactive.call("cases.resolve", step, preset=preset, settings=settings, changes=changes))


def _near(grid: Grid, image: Volume) -> Volume:
    return image.crop(image.grid.box_around(grid.corners(), _IMAGE_MARGIN_MM))


def _store(ct: Node, targets: Targets, settings: dict[str, Any], months: float | None, reply: Any) -> Analysis:
    shells = Shells.first(ct) or Shells.create(ct)
    drawn = {lesion: reply["regions"].get(lesion.name, {}) for lesion in targets.segments}
    shells.draw(drawn)
    targets.remember_in(shells)
    shells.list_volumes(reply["rows"], reply["warnings"])

    analysis = Analysis.first(ct) or Analysis.create(ct)
    analysis.remove_map()
    analysis.set(settings=settings, months=months, summaries=reply["lesions"])
    analysis.set(rows=reply["rows"], report=reply["report"], warnings=reply["warnings"])
    targets.fingerprints.update({shell: shell.fingerprint(ct) for lesion in drawn for shell in shells.around(lesion)})
    targets.remember_in(analysis)
    nodes.fill_table(analysis.own_table("features"), reply["rows"])
    return analysis
