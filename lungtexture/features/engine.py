"""Features of a CT within one or several regions."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType

import numpy as np

from lungtexture.errors import InputError
from lungtexture.features import parallel, reasons
from lungtexture.features.catalogue import entries
from lungtexture.features.families.sabr import published_features
from lungtexture.features.measurement import CT, Measurement
from lungtexture.features.names import feature_names
from lungtexture.features.preparation.patches import Patch, largest_slice, placed, size, union, without_padding
from lungtexture.features.preparation.region import Region
from lungtexture.features.preparation.resampled import Resampled
from lungtexture.features.presets import SettingsLike, resolve
from lungtexture.features.result import Features
from lungtexture.features.settings import FeatureSettings
from lungtexture.filters import response_names
from lungtexture.image import Volume
from lungtexture.image.checks import require_ct, require_volume
from lungtexture.progress import Progress, silent

_FEW_VOXELS = 27
_MOST_THREADS_UNASKED = 8
_VOXELS_FOR_THREADS = 10_000
"""In smaller regions, threads would mostly wait for the GIL."""

# Freeing one large block teaches glibc to keep blocks up to that size for reuse. Otherwise it hands each kernel's
# scratch arrays back to the system, and faulting them in again takes a quarter of the time on a large region.
np.empty(30 * 2**20, np.uint8)


def extract(
    ct: Volume, mask: Volume, preset: str | None = None, settings: SettingsLike = None, *, threads: int | None = None
) -> Features:
    """The features of one region. `settings` are laid over the preset, which is "lung" by default."""
    features = extract_regions(ct, {"": mask}, resolve(preset, settings), threads=threads)[""]
    if reasons.EMPTY in features.missing.values():
        raise InputError("The mask is empty. Check that the right segment or label is chosen.")
    return features


def extract_regions(
    ct: Volume,
    regions: Mapping[str, Volume],
    settings: SettingsLike = None,
    *,
    images: Mapping[str, Volume] = MappingProxyType({}),
    threads: int | None = None,
    progress: Progress = silent,
) -> dict[str, Features]:
    """The features of several regions, which share the resampling and the filters. An empty region's are all missing.

    `images` are the user's own filtered volumes; their names are the prefixes of their features. `threads` defaults
    to the number of processors, and changes no value.
    """
    settings = resolve(None, settings)
    _check(ct, images, settings, threads)
    if not isinstance(regions, Mapping):
        raise InputError("The regions must be masks by name. Give a dictionary, or call extract for one mask.")
    ct = ct.to_lps()
    patches, absent, warnings = _patches(ct, regions, settings)
    results = {}
    groups = _neighbourhoods(patches)
    for n, group in enumerate(groups):

        def report(done: float, step: str, before: int = n) -> None:
            progress((before + done) / len(groups), step)

        for name, measurement in _measure(ct, group, settings, images, threads, report).items():
            published = _published(ct, patches[name]) if "sabr" in settings.selection.families else None
            results[name] = measurement.features(patches[name], published, warnings[name])
    for name in regions.keys() - results.keys():
        names, reason = feature_names(settings, images), absent.get(name, reasons.RESAMPLED_AWAY)
        warning = f"No features were measured: {reason}."
        results[name] = Features(dict.fromkeys(names, math.nan), dict.fromkeys(names, reason), [warning])
    return {name: results[name] for name in regions}


def _check(ct: Volume, images: Mapping[str, Volume], settings: FeatureSettings, threads: int | None) -> None:
    require_ct(ct)
    if threads is not None and threads < 1:
        raise InputError(f"'threads' is {threads}. Give 1 or more, or None for all processors.")
    if images and not settings.filtered_features:
        raise InputError("'filtered_features' is empty, so nothing would be measured on the images. List some.")
    for name, image in images.items():
        require_volume(image, f"The image {name!r:.90}")
        if not re.fullmatch(r"[^\W_][\w.-]{0,79}", name) or name in response_names(settings.filters):
            raise InputError(
                f"The image name {name!r:.90} can't be the prefix of features. Use up to 80 letters, digits, dots, "
                "hyphens and underscores, and no name of a filter's response."
            )


def _patches(
    ct: Volume, regions: Mapping[str, Volume], settings: FeatureSettings
) -> tuple[dict[str, Patch], dict[str, str], dict[str, list[str]]]:
    """The regions that have voxels, why the others have none, and each one's warnings so far."""
    masks = {name: placed(mask, ct.grid) for name, mask in regions.items()}
    chosen = largest_slice(masks) if settings.largest_slice else masks
    patches, absent, warnings = {}, {}, {}
    for name, mask in masks.items():
        drawn = Patch.of(chosen[name])
        patch = drawn and without_padding(drawn, ct)
        if not drawn or not patch:
            absent[name] = reasons.ALL_PADDING if drawn else reasons.OTHER_SLICE if mask.count() else reasons.EMPTY
            continue
        patches[name], count = patch, int(np.count_nonzero(patch.voxels))
        warnings[name] = [note for note in mask.info.notes if note not in regions[name].info.notes]
        if patch is not drawn:
            lost = np.count_nonzero(drawn.voxels) - count
            warnings[name].append(f"{lost} of the region's voxels lie outside the field of view, and were left out.")
        if count < _FEW_VOXELS:
            warnings[name].append(f"The region holds only {count} of the scan's voxels, too few for reliable features.")
    return patches, absent, warnings


def _neighbourhoods(patches: dict[str, Patch]) -> list[dict[str, Patch]]:
    """All regions together, unless they lie so far apart that one box would be larger than all of theirs."""
    boxes = [patch.box for patch in patches.values()]
    if len(boxes) > 1 and size(union(boxes)) <= sum(map(size, boxes)):
        return [patches]
    return [{name: patch} for name, patch in patches.items()]


def _measure(
    ct: Volume,
    patches: dict[str, Patch],
    settings: FeatureSettings,
    images: Mapping[str, Volume],
    threads: int | None,
    progress: Progress,
) -> dict[str, Measurement]:
    progress(0.0, "Measuring features")
    stage = Resampled(ct, patches, settings)
    measurements = {
        name: Measurement(patch, stage.image, stage.spacing_kji, settings) for name, patch in stage.patches.items()
    }
    if not measurements:
        return {}
    large = max(measurement.region.count for measurement in measurements.values()) >= _VOXELS_FOR_THREADS
    workers = (threads or min(os.cpu_count() or 1, _MOST_THREADS_UNASKED)) if large else 1
    begun, total = 0, 1 + len(images) + (len(response_names(settings.filters)) if settings.filters else 0)

    def jobs() -> Iterator[parallel.Job]:
        nonlocal begun
        for measurement in measurements.values():
            yield from measurement.jobs(CT, stage.image, finely=len(measurements) < workers)
        for name, response in stage.responses(images):
            begun += 1
            for measurement in measurements.values():
                yield from measurement.jobs(name, response, own=name in images)

    parallel.run(jobs(), workers, lambda: progress(begun / total, "Measuring features"))
    return measurements


def _published(ct: Volume, patch: Patch) -> Features:
    values = ct.array[patch.box][patch.voxels].astype(np.float64)
    found = published_features(Region(patch.voxels, patch.voxels, patch.box, ct.grid.spacing_kji), values)
    undefined = [tag for tag, value in found.items() if math.isnan(value)]
    return Features(
        found, {tag: reasons.explain(entries()[tag], len(values), not np.ptp(values), 0) for tag in undefined}
    )
