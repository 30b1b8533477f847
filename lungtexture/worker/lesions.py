"""Tasks of SemiAutoSeg."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from lungtexture import segmentation
from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.io.placement import place
from lungtexture.progress import Progress
from lungtexture.worker.scans import corners, on_scan, scanned


def line_box(progress: Progress, grid: Grid, drawing: dict[str, Any]) -> tuple[list[int], list[int]]:
    """All of the scan that a cut reads."""
    line = RecistLine(*drawing["line"])
    line.require_inside(grid)
    reach = grid.crop(grid.box_around(line.midpoint, segmentation.reach_mm(line))).corners()
    return corners(grid.box_around([*reach, *drawing["include"], *drawing["exclude"], *drawing["short_axis"]]))


def mask_box(progress: Progress, grid: Grid, masks: dict[str, Volume]) -> tuple[list[int], list[int]]:
    """The box around masks."""
    ends = [corner for name, mask in masks.items() for corner in place(mask, grid, name).tight().grid.corners()]
    return corners(grid.box_around(ends))


def cut(progress: Progress, crop: Volume, drawing: dict[str, Any]) -> dict[str, Any]:
    ct = scanned(crop)
    lesion = segmentation.segment(
        ct,
        RecistLine(*drawing["line"]),
        drawing["method"],
        include=drawing["include"],
        exclude=drawing["exclude"],
        short_axis=RecistLine(*drawing["short_axis"]) if drawing["short_axis"] else None,
    )
    return {"mask": lesion.mask, "warnings": [*ct.info.notes, *lesion.warnings], "measures": _measures(ct, lesion.mask)}


def measure(progress: Progress, crop: Volume, mask: Volume, name: str) -> dict[str, float]:
    return _measures(scanned(crop), on_scan(mask, crop, name))


def compare(progress: Progress, grid: Grid, masks: list[tuple[str, Volume]]) -> dict[str, float]:
    """The first mask against the second, on the scan's voxels."""
    return asdict(segmentation.compare(*(place(mask, grid, name) for name, mask in masks)))


def _measures(ct: Volume, mask: Volume) -> dict[str, float]:
    found = segmentation.measure(ct, mask)
    return {name: getattr(found, name) for name in ("long_axis_mm", "short_axis_mm", "volume_mm3", "solid_share")}
