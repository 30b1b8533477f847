import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from lungtexture import InputError, filters
from lungtexture.image import Volume
from Testing.phantoms import OBLIQUE, noise, restack

EVERY_KIND = [
    {"type": "mean", "support": 5},
    {"type": "mean", "support_mm": 4.2, "dimensions": 2},
    {"type": "log", "sigma_mm": [0.8, 1.5]},
    {"type": "laws", "kernels": ["E5L5S5", "E3W5R5"]},
    {"type": "laws", "kernels": "L5E5", "dimensions": 2, "pooling": "max", "energy_delta": 3},
    {"type": "wavelet", "wavelet": "db2", "level": [1, 2], "bands": ["LHH", "HLL"]},
    {"type": "gabor", "sigma_mm": 1.5, "lambda_mm": 3, "theta_step_deg": 60, "dimensions": 3},
    {"type": "simoncelli"},
    {"type": "riesz", "sigma_mm": 1, "order": 2, "dimensions": 2},
    {"type": "riesz", "level": 1, "order": [0, 1, 0]},
]
SPACING = (0.7, 0.7, 1.4)


@st.composite
def boxes(draw, shape):
    starts = [draw(st.integers(0, size - 1)) for size in shape]
    return tuple(slice(a, draw(st.integers(a + 1, min(a + 9, size)))) for a, size in zip(starts, shape, strict=True))


@pytest.mark.parametrize("padding", ["mirror", "nearest", "zero", "periodic"])
@pytest.mark.parametrize("settings", EVERY_KIND, ids=lambda settings: settings["type"])
def test_a_crop_gives_what_the_scan_gives(settings, padding):
    ct, bank = noise((19, 37, 59), SPACING), [{**settings, "padding": padding}]
    whole = dict(filters.responses(ct, bank))

    @given(boxes(ct.shape))
    def check(box):
        reach = ct.grid.grow(box, filters.reach_mm(bank, ct.spacing))
        inner = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, reach, strict=True))
        for name, values in filters.responses(ct.crop(reach), bank, inner):
            slack = 1e-9 if settings["type"] in ("gabor", "simoncelli", "riesz") else 0
            assert np.abs(values - whole[name][box]).max() <= slack

    check()


def test_responses_come_in_the_order_of_their_names_and_share_no_memory():
    ct = noise(spacing=SPACING)
    found = list(filters.responses(ct, EVERY_KIND))
    assert [name for name, _ in found] == filters.response_names(EVERY_KIND)
    for (_, kept), (_, values) in zip(found, filters.responses(ct, EVERY_KIND), strict=True):
        assert values.shape == ct.shape and values.dtype == np.float64 and values.flags.c_contiguous
        np.testing.assert_allclose(values, kept, atol=1e-9)
        values[:] = np.nan


def test_no_response_depends_on_how_a_file_orders_its_axes():
    ct = noise(spacing=SPACING, direction=OBLIQUE)
    stored = restack(ct, (2, 0, 1), (True, False, True))
    for settings in EVERY_KIND:
        expected = filters.apply(ct, settings)
        for name, response in filters.apply(stored, settings).items():
            assert response.grid == stored.grid
            np.testing.assert_allclose(response.on_grid(ct.grid).array, expected[name].array, atol=1e-6)


@pytest.mark.parametrize("filling", [-2000, -3024, np.nan])
def test_the_filling_outside_the_field_of_view_counts_as_air(filling):
    ct = noise(spacing=SPACING)
    air, filled = (ct.with_array(np.where(np.arange(11) < 4, value, ct.array)) for value in (-1000, filling))
    for (_, expected), (_, found) in zip(*(filters.responses(v, EVERY_KIND) for v in (air, filled)), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 1, 1), (1, 4, 2)])
def test_a_uniform_image_gets_no_texture_from_rounding(shape):
    for name, values in filters.responses(Volume(np.full(shape, -837, np.int16)), EVERY_KIND):
        assert np.ptp(values) == 0, name


def test_names_tell_every_setting_apart():
    assert filters.response_names(EVERY_KIND) == [
        *("mean_5vox", "mean_4.2mm_2D", "log_0.8mm", "log_1.5mm", "laws_E5L5S5", "laws_E3W5R5"),
        *("laws_L5E5_rotmax_energy3", "wavelet_db2_LHH", "wavelet_db2_HLL", "wavelet_db2_LHH_level2"),
        *("wavelet_db2_HLL_level2", "gabor_1.5mm_lambda3mm_0deg_rotmean60_3D", "simoncelli_level1"),
        *("riesz_02_log_1mm_2D", "riesz_11_log_1mm_2D", "riesz_20_log_1mm_2D", "riesz_010_simoncelli_level1"),
    ]
    pooled = filters.response_names([{"type": "wavelet", "pooling": "mean"}])
    assert pooled == [f"wavelet_coif1_{band}_rotmean" for band in ("LLL", "LLH", "LHH", "HHH")]


def test_settings_survive_being_saved():
    adapter = TypeAdapter(list[filters.Filter])
    parsed = adapter.validate_python(EVERY_KIND)
    assert adapter.validate_json(adapter.dump_json(parsed)) == parsed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "sobel"}, "'sobel'.*'mean', 'log'"),
        ({"sigma_mm": 2}, "'type'"),
        ({"type": "log"}, "sigma_mm' is missing"),
        ({"type": "log", "sigma_mm": 2, "sigma": 2}, "no setting .*sigma'"),
        ({"type": "log", "sigma_mm": 0}, "greater than or equal to 0.1"),
        ({"type": "log", "sigma_mm": [2, 2.0]}, "'log_2mm' 2 times"),
        ({"type": "log", "sigma_mm": 90}, "would reach 514 voxels"),
        ({"type": "mean"}, "either 'support' or 'support_mm'"),
        ({"type": "mean", "support": 4}, "must be odd"),
        ({"type": "mean", "support": 10**12 + 1}, "less than or equal"),
        ({"type": "laws", "kernels": "L5E5"}, "dimensions = 3, 'L5E5' must be 3 of"),
        ({"type": "wavelet", "bands": "LHX"}, "'LHX' must be 3 of L, H"),
        ({"type": "wavelet", "wavelet": "morl"}, "discrete wavelet"),
        ({"type": "gabor", "sigma_mm": 2, "lambda_mm": 4, "pooling": "max"}, "needs the 'theta_step_deg'"),
        ({"type": "riesz"}, "either 'sigma_mm'"),
        ({"type": "riesz", "level": 1, "order": [1, 1]}, "one number or 3"),
        ({"type": "riesz", "level": 1, "order": [2, -1, 0]}, "no negative part"),
        ({"type": "riesz", "level": 1, "order": 1, "pooling": "mean"}, "zero everywhere"),
        ({"type": "laws", "kernels": "L5E5S5", "pooling": "mean"}, "zero everywhere"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        filters.apply(noise(), settings)


def test_a_bank_that_would_fill_the_memory_is_refused_at_once():
    with pytest.raises(InputError, match="Crop the volume"):
        filters.apply(Volume(np.broadcast_to(0, (300, 512, 512))), {"type": "laws"})


def test_importing_the_filters_loads_no_heavy_library():
    code = "import sys, lungtexture.filters; print({'numba', 'scipy', 'pywt'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
