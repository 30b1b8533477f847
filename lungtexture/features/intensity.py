"""First-order families: statistics, histograms and the intensity-volume histogram. All take sorted values."""

from __future__ import annotations

import math

import numpy as np

from lungtexture.features.binning import Scale, scale_for
from lungtexture.features.catalogue import family_tags
from lungtexture.features.settings import Bins
from lungtexture.jit import kernel

STATISTICS = (
    *("mean", "var", "skew", "kurt", "median", "min", "p10", "p90", "max", "iqr", "range", "mad", "rmad", "medad"),
    *("cov", "qcod", "energy", "rms", "sd"),
)
"""The order of `summarise`."""
_STAT_TAGS = tuple(f"stat_{name}" for name in STATISTICS)
_HISTOGRAM_TAGS = tuple(f"ih_{name}" for name in STATISTICS)
_HU_EDGES = np.array([-np.inf, *range(-930, 400, 70), np.inf])
_MOST_IVH_LEVELS = 2**30


def statistics(ordered: np.ndarray) -> dict[str, float]:
    return dict(zip(_STAT_TAGS, summarise(ordered), strict=True))


def histogram(ordered: np.ndarray, scale: Scale) -> dict[str, float]:
    levels = scale.levels(ordered)
    found = dict(zip(_HISTOGRAM_TAGS, summarise(levels.astype(np.float64)), strict=True))
    below = levels.searchsorted(np.arange(1, scale.top + 2, dtype=np.uint32))
    shape = _histogram_shape(below[1:] - below[:-1], found["ih_mean"])
    names = ("ih_mode", "ih_entropy", "ih_uniformity", "ih_max_grad", "ih_max_grad_g", "ih_min_grad", "ih_min_grad_g")
    return found | dict(zip(names, shape, strict=True))


def hu_histogram(ordered: np.ndarray) -> dict[str, float]:
    """Twenty bins of 70 HU from -1000 to 400. The first and the last also take what lies beyond."""
    shares = np.diff(ordered.searchsorted(_HU_EDGES)) / len(ordered)
    return dict(zip(family_tags("hu"), shares.tolist(), strict=True))


def volume_histogram(ordered: np.ndarray, bins: Bins | None, limits: tuple[float | None, ...]) -> dict[str, float]:
    """The axis runs between the `limits` of re-segmentation; without them, or for a count of bins, the extremes."""
    if bins and bins.count:
        limits = None, None
    low = float(ordered[0] if limits[0] is None else limits[0])
    high = float(ordered[-1] if limits[1] is None else limits[1])
    scale, first = _ivh_scale(bins, low, high, closed=limits[1] is not None)
    levels, count = scale.levels(ordered), len(ordered)
    if scale.top == first:
        return dict.fromkeys(family_tags("ivh"), math.nan)

    def volume_at(percent: int) -> float:
        level = first + math.ceil(percent * (scale.top - first) / 100)
        return 1 - int(levels.searchsorted(np.uint32(level))) / count

    def intensity_at(percent: int) -> float:
        level = int(levels[count - 1 - percent * count // 100]) + 1
        return float(level) if bins and bins.count else scale.origin + (level - 0.5) * scale.span

    found = {f"ivh_v{percent}": volume_at(percent) for percent in (10, 40, 90)}
    found |= {f"ivh_i{percent}": intensity_at(percent) for percent in (10, 30, 90)}
    found["ivh_diff_v10_v90"] = found["ivh_v10"] - found["ivh_v90"]
    found["ivh_diff_i10_i90"] = found["ivh_i10"] - found["ivh_i90"]
    # The volume fractions of all levels add up to the mean level; the trapezoid rule halves the two at the ends.
    total = int(levels.sum(dtype=np.int64)) / count - first + 1
    found["ivh_auc"] = (total - (1 + volume_at(100)) / 2) / (scale.top - first)
    return found


def _ivh_scale(bins: Bins | None, low: float, high: float, closed: bool) -> tuple[Scale, int]:
    """The bins of the intensity axis, and the level at which it starts."""
    scale = scale_for(bins or Bins.model_construct(width=1.0, origin=round(low) - 0.5), low, high, _MOST_IVH_LEVELS)
    if bins and bins.width and closed:
        scale = scale._replace(top=max(math.ceil((high - scale.origin) / scale.span), 1))
    return scale, int(scale.levels(np.array([low]))[0])


@kernel
def summarise(ordered: np.ndarray) -> tuple[float, ...]:
    """The `STATISTICS` of sorted values. Percentiles are interpolated linearly."""
    count = len(ordered)
    low, high = ordered[0], ordered[-1]
    p10, p25, median = _percentile(ordered, 10), _percentile(ordered, 25), _percentile(ordered, 50)
    p75, p90 = _percentile(ordered, 75), _percentile(ordered, 90)
    mean, mad = _mean_and_deviation(ordered)
    second = third = fourth = from_median = 0.0
    for value in ordered:
        square = (value - mean) * (value - mean)
        second += square
        third += square * (value - mean)
        fourth += square * square
        from_median += abs(value - median)
    variance = second / count
    sd = math.sqrt(variance)

    start, stop = (count - 1) // 10, (count - 1) * 9 // 10 + 1
    while start > 0 and ordered[start - 1] >= p10:
        start -= 1
    while stop < count and ordered[stop] <= p90:
        stop += 1
    robust_mad = _mean_and_deviation(ordered[start + (ordered[start] < p10) : stop])[1]

    mean_square = variance + mean * mean
    return (
        mean, variance, third / count / (variance * sd), fourth / count / (variance * variance) - 3,
        median, low, p10, p90, high, p75 - p25, high - low, mad, robust_mad, from_median / count,
        sd / mean, (p75 - p25) / (p75 + p25), mean_square * count, math.sqrt(mean_square), sd,
    )  # fmt: skip


@kernel
def _percentile(ordered: np.ndarray, percent: int) -> float:
    below, hundredths = (len(ordered) - 1) * percent // 100, (len(ordered) - 1) * percent % 100
    return ordered[below] + (ordered[below + (hundredths > 0)] - ordered[below]) * hundredths / 100


@kernel
def _mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    if len(values) == 0:
        return np.nan, np.nan
    # Summing from the middle value gives equal values their exact mean, and so a variance of exactly zero.
    middle, total, deviation = values[len(values) // 2], 0.0, 0.0
    for value in values:
        total += value - middle
    mean = middle + total / len(values)
    for value in values:
        deviation += abs(value - mean)
    return mean, deviation / len(values)


@kernel
def _histogram_shape(counts: np.ndarray, mean: float) -> tuple[float, ...]:
    """Mode, entropy, uniformity, and the steepest rise and fall with their levels. Of equal modes, the most central."""
    total, mode = 0, 0
    for n in range(len(counts)):
        total += counts[n]
        if counts[n] > counts[mode] or (counts[n] == counts[mode] and abs(n + 1 - mean) < abs(mode + 1 - mean)):
            mode = n
    entropy = uniformity = 0.0
    rise = rise_at = fall = fall_at = np.nan
    for n in range(len(counts)):
        if counts[n]:
            entropy -= counts[n] / total * math.log2(counts[n] / total)
            uniformity += counts[n] / total * counts[n] / total
        before, after = n - (n > 0), n + (n < len(counts) - 1)
        gradient = (counts[after] - counts[before]) / (after - before)
        if after > before and not gradient <= rise:
            rise, rise_at = gradient, n + 1.0
        if after > before and not gradient >= fall:
            fall, fall_at = gradient, n + 1.0
    return mode + 1.0, entropy, uniformity, rise, rise_at, fall, fall_at
