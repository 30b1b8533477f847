"""Features of where the intensities lie: the intensity peaks, Moran's I and Geary's C."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from lungtexture.errors import InputError
from lungtexture.features.preparation.region import Region
from lungtexture.image import Point
from lungtexture.jit import kernel, summing_kernel

PEAK_RADIUS_MM = (3000 / (4 * math.pi)) ** (1 / 3)
"""Of a sphere of 1 cm3."""
LARGEST_AUTOCORRELATION_BOX = 20_000_000


def intensity_peaks(region: Region, values: np.ndarray, image: np.ndarray) -> dict[str, float]:
    """Mean intensities in spheres about the region's voxels. `image` reaches as far as they do, or the scan does."""
    rows, reach = _sphere_rows(region.spacing_kji)
    box = [slice(max(side.start - more, 0), side.stop + more) for side, more in zip(region.box, reach, strict=True)]
    corner = np.array([side.start - 1 - around.start for side, around in zip(region.box, box, strict=True)])
    means = _sphere_means(np.array(image[tuple(box)], np.float64, order="C"), region.kept, corner, rows, region.count)
    return {"loc_peak_loc": float(means[values == values.max()].max()), "loc_peak_glob": float(means.max())}


@lru_cache(maxsize=16)
def _sphere_rows(spacing_kji: Point) -> tuple[np.ndarray, list[int]]:
    """The sphere as rows of voxels (their offsets in k and j, and their half-length), and its reach on each axis."""
    reach = [int(PEAK_RADIUS_MM / step) for step in spacing_kji]
    k, j = np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1].reshape(2, -1)
    left = PEAK_RADIUS_MM**2 - (k * spacing_kji[0]) ** 2 - (j * spacing_kji[1]) ** 2
    rows = k[left >= 0], j[left >= 0], np.sqrt(left[left >= 0]) // spacing_kji[2]
    return np.column_stack(rows).astype(np.int64), reach


@kernel
def _sphere_means(image: np.ndarray, mask: np.ndarray, corner: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """The mean around each voxel of a mask whose first voxel is at `corner` in the image, from sums along rows.

    By FFT, all families together would be 42 to 98% slower (tools.benchmarks.handwritten).
    """
    depth, height, width = image.shape
    margin = 0
    for row in range(len(rows)):
        margin = max(margin, rows[row, 2])
    # Running sums of the values, and of the voxels, which stay level beyond the ends of a row.
    running, inside = np.zeros((depth, height, width + 2 * margin + 1)), np.zeros(width + 2 * margin + 1)
    for i in range(width + margin):
        inside[margin + i + 1] = min(i + 1, width)
    for k in range(depth):
        for j in range(height):
            total = 0.0
            for i in range(width + margin):
                total += image[k, j, i] if i < width else 0.0
                running[k, j, margin + i + 1] = total

    means, found = np.empty(count), 0
    sums, sizes = np.empty(mask.shape[2]), np.empty(mask.shape[2])
    for k in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            stop = 0
            while stop < mask.shape[2] - 1:
                start = stop = stop + 1
                while mask[k, j, stop]:
                    sums[stop - start] = sizes[stop - start] = 0
                    stop += 1
                whole_rows, near_edge = 0, start + corner[2] < margin or stop + corner[2] + margin > width
                for row in range(len(rows) if stop > start else 0):
                    at_k, at_j = k + corner[0] + rows[row, 0], j + corner[1] + rows[row, 1]
                    if 0 <= at_k < depth and 0 <= at_j < height:
                        left = np.uint64(start + corner[2] + margin - rows[row, 2])
                        right = left + np.uint64(2 * rows[row, 2] + 1)
                        for i in range(np.uint64(stop - start)):
                            sums[i] += running[at_k, at_j, right + i] - running[at_k, at_j, left + i]
                        whole_rows += 2 * rows[row, 2] + 1
                        for i in range(np.uint64(stop - start if near_edge else 0)):
                            sizes[i] += inside[right + i] - inside[left + i]
                for n in range(stop - start):
                    means[found + n] = sums[n] / (sizes[n] if near_edge else whole_rows)
                found += stop - start
    return means


def autocorrelation(region: Region, values: np.ndarray) -> dict[str, float]:
    """Exact over all pairs of voxels, weighted by 1 / distance. Each double sum is a product of spectra."""
    if region.outline.size > LARGEST_AUTOCORRELATION_BOX:
        raise InputError(
            f"Moran's I and Geary's C are limited to regions whose box has {LARGEST_AUTOCORRELATION_BOX:,} voxels, and "
            f"this one has {region.outline.size:,}. Leave them out of 'features', or resample to larger voxels."
        )
    if values.min() == values.max():
        return {}
    scores = (values - values.mean()) / values.std()
    fields = [region.spread(field) for field in (np.ones(region.count), scores, scores**2)]
    weights, products, squares = _weighted_pair_sums(fields, ((0, 0), (1, 1), (0, 2)), region.spacing_kji)
    geary = (region.count - 1) / region.count * (squares - products) / weights
    return {"morph_moran_i": products / weights, "morph_geary_c": geary}


def _weighted_pair_sums(
    fields: list[np.ndarray], pairs: tuple[tuple[int, int], ...], spacing_kji: Point
) -> list[float]:
    """For each pair of fields f and g, the sum of f(a) g(b) / distance over all different voxels a and b."""
    from scipy import fft

    halves = [fft.next_fast_len(size, real=True) for size in fields[0].shape]
    k, j, i = np.ix_(*(np.arange(half + 1) * step for half, step in zip(halves, spacing_kji, strict=True)))
    distance = np.sqrt(k**2 + j**2 + i**2)
    distance[0, 0, 0] = np.inf
    # The weights are even on every axis, so their spectrum is the cosine transform of one octant.
    gain = fft.dctn(1 / distance, 1) / (8 * math.prod(halves))
    gain[1:-1] *= 2  # These frequencies along k also stand for their negatives.
    along_j, along_i = (np.minimum(np.arange(2 * half), np.arange(2 * half, 0, -1)) for half in halves[1:])

    # One plane of frequencies at a time, which bounds the memory and stays in the processor's cache.
    spectra = [fft.rfft(field, 2 * halves[0], axis=0) for field in fields]
    sums = [0.0] * len(pairs)
    for frequency, plane_gain in enumerate(gain):
        planes = [fft.fft(fft.fft(spectrum[frequency], 2 * halves[1], axis=0), 2 * halves[2]) for spectrum in spectra]
        whole_gain = plane_gain.take(along_i, axis=1).take(along_j, axis=0)
        for n, (one, other) in enumerate(pairs):
            sums[n] += _gained_product(planes[one].ravel(), planes[other].ravel(), whole_gain.ravel())
    return sums


@summing_kernel
def _gained_product(one: np.ndarray, other: np.ndarray, gain: np.ndarray) -> float:
    total = 0.0
    for n in range(len(gain)):
        total += gain[n] * (one[n].real * other[n].real + one[n].imag * other[n].imag)
    return total
