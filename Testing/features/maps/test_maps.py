import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

import lungtexture as lt
from lungtexture.features.maps import engine
from lungtexture.features.maps.engine import MAP_FEATURES, feature_map
from lungtexture.image import Grid, Volume
from Testing.phantoms import OBLIQUE, noise, restack

AGGREGATIONS = ["2D_comb", "2D_avg", "3D_comb", "3D_avg"]


def ragged(ct, share=0.75, seed=1):
    return ct.with_array(np.random.default_rng(seed).random(ct.shape) < share)


def window(array, centre, radius, aggregation):
    radii = (radius if "3D" in aggregation else 0, radius, radius)
    return array[tuple(slice(max(at - reach, 0), at + reach + 1) for at, reach in zip(centre, radii, strict=True))]


def levels_of(ct, mask, width):
    return np.where(mask.array, (ct.array + 1000) // width + 1, 0)


def dense_entropy(levels, aggregation):
    matrices = []
    for step in product((-1, 0, 1), repeat=3):
        if step > (0, 0, 0):
            others = np.roll(np.pad(levels, 1), step, (0, 1, 2))[1:-1, 1:-1, 1:-1]
            counts = np.zeros((60, 60))
            np.add.at(counts, (levels, others), 1)
            matrices.append((counts + counts.T)[1:, 1:])
    matrices = [sum(matrices)] if "comb" in aggregation else matrices
    entropies = [stats.entropy(matrix.ravel(), base=2) for matrix in matrices if matrix.any()]
    return np.mean(entropies) if entropies else np.nan


@given(st.sampled_from(AGGREGATIONS), st.integers(1, 3), st.sampled_from([0.15, 0.6, 1.0]), st.integers(0, 99))
def test_entropy_equals_that_of_dense_matrices(aggregation, radius, share, seed):
    ct = noise((4, 5, 9), seed=seed)
    mask, width = ragged(ct, share, seed + 100), (25, 300)[seed % 2]
    found = feature_map(ct, mask, radius=radius, aggregation=aggregation, bin_width=width).array
    levels = levels_of(ct, mask, width)
    centres = np.argwhere(mask.array)[::3]
    expected = [dense_entropy(window(levels, centre, radius, aggregation), aggregation) for centre in centres]
    np.testing.assert_allclose(found[tuple(centres.T)], expected, atol=1e-5)
    assert found.dtype == np.float32 and not found[~mask.array].any()


@pytest.mark.parametrize(
    ("feature", "prop"),
    [("cm_contrast", "contrast"), ("cm_energy", "ASM"), ("cm_inv_diff_mom", "homogeneity"), ("cm_corr", "correlation")],
)
def test_cooccurrence_maps_equal_scikit_image(feature, prop):
    ct = noise((2, 7, 8))
    mask = ragged(ct)
    found, levels = feature_map(ct, mask, feature, bin_width=100).array, levels_of(ct, mask, 100)
    for centre in np.argwhere(mask.array):
        counts = graycomatrix(window(levels, centre, 2, "2D")[0], [1], np.arange(4) * np.pi / 4, 15, symmetric=True)
        expected = graycoprops(counts[1:, 1:].sum(axis=3, keepdims=True), prop).item()
        assert found[tuple(centre)] == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("feature", "function"),
    [
        ("stat_mean", np.mean),
        ("stat_sd", np.std),
        ("stat_p90", lambda values: np.percentile(values, 90)),
        ("stat_kurt", stats.kurtosis),
        ("ih_entropy", lambda values: stats.entropy(np.bincount((values + 1000) // 25), base=2)),
    ],
)
def test_first_order_maps_equal_numpy_and_scipy(feature, function):
    ct = noise((3, 4, 5))
    mask = ragged(ct)
    found = feature_map(ct, mask, feature, radius=1, aggregation="3D_comb").array
    for centre in np.argwhere(mask.array):
        values = window(ct.array, centre, 1, "3D")[window(mask.array, centre, 1, "3D")]
        assert found[tuple(centre)] == pytest.approx(function(values), rel=1e-5)


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
@pytest.mark.parametrize("bins", [{"width": 50}, {"count": 8}])
def test_a_window_that_holds_the_whole_region_gives_the_regions_features(aggregation, bins):
    ct = noise((3 if "3D" in aggregation else 1, 4, 5))
    mask, (kind, size) = ragged(ct), *bins.items()
    names = [f"{tag}_{aggregation}" if tag.startswith("cm_") else tag for tag in MAP_FEATURES]
    expected = lt.extract(ct, mask, settings={"resample_mm": None, "features": names, "bins": bins})
    for name in names:
        found = feature_map(ct, mask, name, radius=4, aggregation=aggregation, **{f"bin_{kind}": size})
        np.testing.assert_allclose(found.array[mask.array], expected[name], rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("feature", ["cm_joint_entr_3D_avg", "cm_contrast_3D_comb", "stat_median_3D_comb", "ih_mode"])
def test_slabs_threads_and_the_files_axis_order_change_nothing(feature, monkeypatch):
    ct = noise(direction=OBLIQUE)
    mask = ragged(ct)
    mask.array[2:5] = False
    expected = feature_map(ct, mask, feature, bin_count=12).array
    monkeypatch.setattr(engine, "_SLAB_VOXELS", 1)
    monkeypatch.setattr(engine, "_FEWEST_PER_THREAD", 10)
    stored, steps = restack(ct, (1, 2, 0), (True, True, False)), []
    found = feature_map(stored, mask, feature, bin_count=12, threads=3, progress=lambda done, _: steps.append(done))
    assert found.grid == stored.grid and len(steps) > 3
    np.testing.assert_allclose(found.on_grid(ct.grid).array, expected, rtol=1e-6)


def test_padding_enters_no_window_and_is_undefined():
    ct = noise()
    ct.array[:, :, :3] = -3024
    whole, measured = ct.with_array(np.ones(ct.shape, bool)), ct.with_array(ct.array > -3000)
    for feature in ("cm_joint_entr", "stat_min"):
        found, expected = (feature_map(ct, mask, feature).array for mask in (whole, measured))
        assert np.isnan(found[:, :, :3]).all()
        np.testing.assert_array_equal(found[:, :, 3:], expected[:, :, 3:])


def test_what_is_undefined_is_nan():
    ct = Volume(np.full((3, 7, 9), -500, np.int16))
    mask = ct.with_array(np.zeros(ct.shape, bool))
    mask.array[1, :3, :3] = mask.array[1, 6, 8] = True
    entropy, correlation, skewness = (feature_map(ct, mask, f).array for f in ("cm_joint_entr", "cm_corr", "stat_skew"))
    assert entropy[1, 1, 1] == 0 and np.isnan(entropy[1, 6, 8])
    assert np.isnan(correlation[mask.array]).all() and np.isnan(skewness[mask.array]).all()


@pytest.mark.parametrize("feature", ["cm_joint_entr", "stat_mean"])
def test_memory_beyond_the_map_itself_does_not_grow_with_the_region(feature, monkeypatch):
    monkeypatch.setattr(engine, "_SLAB_VOXELS", 2**14)
    feature_map(noise(), ragged(noise()), feature)

    def working_bytes(slices):
        ct = noise((slices, 100, 120))
        mask = ct.with_array(np.ones(ct.shape, bool))
        tracemalloc.start()
        result = feature_map(ct, mask, feature, radius=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - result.array.nbytes

    assert working_bytes(40) < 1.1 * working_bytes(4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature": "cm_joint_entropy"}, "Did you mean 'cm_joint_entr'"),
        ({"feature": "volume"}, "Choose one of: cm_"),
        ({"feature": "cm_contrast_3D_avg", "aggregation": "2D_avg"}, "not of the aggregation"),
        ({"aggregation": "2_5D_avg"}, "'2D_comb'"),
        ({"radius": 0}, "'radius' is 0"),
        ({"radius": 11}, "'radius' is 11"),
        ({"bin_width": 25, "bin_count": 8}, "not both"),
        ({"bin_width": 0}, "greater than 0"),
        ({"bin_width": 0.01}, "Choose wider bins"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(lt.InputError, match=message):
        feature_map(noise(), ragged(noise()), **options)


def test_a_mask_without_measured_voxels_is_refused():
    ct = noise()
    with pytest.raises(lt.InputError, match="empty"):
        feature_map(ct, Volume.empty_mask(ct.grid))
    with pytest.raises(lt.InputError, match="outside the scan"):
        feature_map(ct, Volume(np.ones((2, 2, 2), bool), Grid((2, 2, 2), origin=(900, 0, 0))))
    with pytest.raises(lt.InputError, match="field of view"):
        feature_map(ct.with_array(np.where(ragged(ct).array, -2000, ct.array)), ragged(ct))
