"""The kernels against matrices that are counted voxel by voxel."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lungtexture.features import PER_VOLUME, SLICE_RULES, extract
from lungtexture.features.catalogue import TEXTURE_FAMILIES
from lungtexture.image import Grid, Volume

NEIGHBOURS = [step for step in product((-1, 0, 1), repeat=3) if any(step)]


def measure(levels, aggregations, **more):
    ct = Volume(levels.astype(np.int16), Grid(levels.shape, (0.7, 0.9, 2.5)))
    settings = {"features": TEXTURE_FAMILIES, "aggregations": aggregations, **more}
    return extract(ct, ct.with_array(levels > 0), "ibsi-digital", settings)


def random_levels(seed, top, filled, shape=(4, 6, 7)):
    rng = np.random.default_rng(seed)
    levels = rng.integers(1, top + 1, shape) * (rng.random(shape) < filled)
    levels[1, 2, 2:5] = 1, top, top
    return levels


def slow_matrices(levels):
    at = {place: int(level) for place, level in np.ndenumerate(levels) if level}
    depths = ndimage.distance_transform_cdt(np.pad(levels, 1), "taxicab")[1:-1, 1:-1, 1:-1]
    matrices = {family: Counter() for family in ("cm", "rlm", "szm", "dzm", "ngl")}
    tones = Counter()
    for place, level in at.items():
        around = [at[other] for step in NEIGHBOURS if (other := tuple(np.add(place, step))) in at]
        matrices["cm"].update((level, other) for other in around)
        matrices["ngl"][level, 1 + around.count(level)] += 1
        if around:
            tones[level, "n"] += 1
            tones[level, "s"] += abs(level - np.mean(around))
        for step in NEIGHBOURS[13:]:
            length = 1
            while at.get(tuple(np.add(place, np.multiply(step, length)))) == level:
                length += 1
            if at.get(tuple(np.subtract(place, step))) != level:
                matrices["rlm"][level, length] += 1
    for level in set(at.values()):
        zones, count = ndimage.label(levels == level, np.ones((3, 3, 3)))
        for zone in range(1, count + 1):
            matrices["szm"][level, np.sum(zones == zone)] += 1
            matrices["dzm"][level, depths[zones == zone].min()] += 1
    return matrices, tones


@given(st.integers(0, 10_000), st.sampled_from([2, 3, 9, 40, 4096]), st.sampled_from([0.2, 0.7, 1.0]), st.booleans())
def test_3d_features_equal_those_of_slowly_counted_matrices(seed, top, filled, by_direction):
    levels = random_levels(seed, top, filled)
    features = measure(levels, ("3D_comb", "3D_avg") if by_direction else "3D_comb")
    matrices, tones = slow_matrices(levels)
    tags = {
        "cm": ("joint_entr_3D_comb", "auto_corr_3D_comb", 1),
        "rlm": ("rl_entr_3D_comb", "lrhge_3D_comb", 2),
        "szm": ("zs_entr_3D", "lzhge_3D", 2),
        "dzm": ("zd_entr_3D", "ldhge_3D", 2),
        "ngl": ("dc_entr_3D", "hdhge_3D", 2),
    }
    for family, (entropy, joint, power) in tags.items():
        shares = np.array(list(matrices[family].values())) / matrices[family].total()
        assert features[f"{family}_{entropy}"] == pytest.approx(-shares @ np.log2(shares))
        products = np.prod(list(matrices[family]), axis=1, dtype=float)
        assert features[f"{family}_{joint}"] == pytest.approx(shares @ products**power)
    assert features["rlm_r_perc_3D_comb"] == pytest.approx(matrices["rlm"].total() / 13 / np.count_nonzero(levels))
    counts, distances = np.array([[tones[level, part] for level in np.unique(levels)] for part in "ns"])
    assert features["ngt_coarseness_3D"] == pytest.approx(counts.sum() / (counts @ distances))


def test_the_five_ways_to_combine_slices():
    levels = random_levels(3, 6, 0.8, (5, 9, 11))
    levels[2] = 0
    levels[3] = np.maximum(levels[3], 1)
    levels[:, 0, 0] = 6, 6, 0, 6, 6
    features = measure(levels, tuple(SLICE_RULES.values()), per_volume=True)
    slices = {k: measure(levels[k : k + 1], "2D_comb") for k in (0, 1, 3, 4)}
    side_by_side = measure(np.pad(levels, ((0, 0), (0, 1), (0, 0))).reshape(1, -1, 11), "2D_comb")
    for name in side_by_side:
        tag, values = name.partition("_2D")[0], [one[name] for one in slices.values()]
        assert features[f"{tag}_2D_largest"] == pytest.approx(slices[3][name])
        assert features[f"{tag}_2D_max"] == pytest.approx(max(values))
        assert features[f"{tag}_2D_min"] == pytest.approx(min(values))
        assert features[name] == pytest.approx(np.mean(values))
        assert features[name.replace("_2D", "_2_5D")] == pytest.approx(side_by_side[name])
        volume = np.count_nonzero(levels) * 0.7 * 0.9 * 2.5
        assert features[name + PER_VOLUME] == pytest.approx(features[name] / volume)


def test_a_slice_in_which_a_feature_is_undefined_has_no_say():
    levels = random_levels(1, 5, 1.0, (3, 6, 7))
    levels[0], levels[2] = 4, 0
    levels[2, 3, 3] = 2
    features, middle = measure(levels, ("2D_comb", "2D_max")), measure(levels[1:2], "2D_comb")
    assert features["cm_corr_2D_comb"] == features["cm_corr_2D_max"] == pytest.approx(middle["cm_corr_2D_comb"])
    assert features["cm_contrast_2D_comb"] == pytest.approx(middle["cm_contrast_2D_comb"] / 2)
