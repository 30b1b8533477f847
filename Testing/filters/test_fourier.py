import numpy as np
import pytest
import SimpleITK
from scipy import fft, ndimage

from lungtexture import InputError, filters
from lungtexture.image import Grid, Volume
from Testing.phantoms import noise


def inside(volume, settings, box):
    return [values for _, values in filters.responses(volume, [settings], box)]


def wave(grid, per_mm):
    """The phase of a plane wave at each voxel."""
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) @ per_mm


MIDDLE = (slice(28, 32), slice(38, 43), slice(42, 48))


@pytest.mark.parametrize("spacing", [(1.0, 1.0, 1.0), (1.0, 1.2, 2.0)])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (0.48, 0.6, 0.64)])
def test_simoncelli_passes_a_wavelength_in_millimetres_alike_in_every_direction(spacing, direction):
    grid = Grid((60, 80, 90), spacing)
    ct = Volume(500 * np.cos(wave(grid, 2 * np.pi / 5.5 * np.array(direction))), grid)
    (response,) = inside(ct, {"type": "simoncelli"}, MIDDLE)
    np.testing.assert_allclose(response, np.cos(np.pi / 2 * np.log2(4 / 5.5)) * ct.array[MIDDLE], atol=5)


def test_riesz_components_weigh_a_wave_by_its_direction():
    grid, (x, y, z) = Grid((60, 80, 90), (1.0, 1.2, 1.5)), (0.48, 0.6, 0.64)
    phase = wave(grid, 0.6 * np.array([x, y, z]))
    ct, gain = Volume(500 * np.cos(phase), grid), -(0.6**2) * np.exp(-((0.6 * 2) ** 2) / 2)
    expected = {
        (0, 1, 0): y * np.sin(phase),
        (0, 0, 2): -(z**2) * np.cos(phase),
        (1, 0, 1): -np.sqrt(2) * x * z * np.cos(phase),
        (2, 1, 0): -np.sqrt(3) * x**2 * y * np.sin(phase),
    }
    for order, shape in expected.items():
        (response,) = inside(ct, {"type": "riesz", "sigma_mm": 2, "order": order}, MIDDLE)
        np.testing.assert_allclose(response, 500 * gain * shape[MIDDLE], atol=0.5)


def test_pooled_riesz_is_the_greatest_of_the_turned_components():
    ct, base = noise(spacing=(1, 1, 1)), {"type": "riesz", "sigma_mm": 1}
    first = inside(ct, {**base, "order": 1}, None)
    np.testing.assert_allclose(inside(ct, {**base, "order": 1, "pooling": "max"}, None), [np.abs(first).max(axis=0)])


def test_gabor_equals_a_dense_convolution_in_millimetres():
    ct = noise(shape=(2, 31, 37), spacing=(0.7, 0.9, 2.5))
    y, x = np.ogrid[-12:13, -15:16]
    x, y, angle = x * 0.7, y * 0.9, np.radians(30)
    u, v = x * np.cos(angle) + y * np.sin(angle), -x * np.sin(angle) + y * np.cos(angle)
    kernel = np.exp(-(u**2 + 1.5**2 * v**2) / (2 * 2.0**2) + 2j * np.pi * u / 3) * 0.9 / 0.7
    expected = np.abs(ndimage.convolve(ct.array.astype(float), kernel[None], mode="reflect"))
    (found,) = inside(ct, {"type": "gabor", "sigma_mm": 2, "lambda_mm": 3, "gamma": 1.5, "theta_deg": 30}, None)
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize(
    ("settings", "largest_error"),
    [
        ({"type": "simoncelli", "level": 1}, 0.01),
        ({"type": "simoncelli", "level": 2}, 0.01),
        ({"type": "simoncelli", "level": 1, "dimensions": 2}, 0.01),
        ({"type": "riesz", "level": 1, "order": (0, 2, 0)}, 0.01),
        ({"type": "riesz", "level": 1, "order": (1, 0, 0)}, 0.01),
        ({"type": "riesz", "sigma_mm": 2, "order": (0, 2, 0)}, 0.012),
        ({"type": "riesz", "sigma_mm": 3, "order": (0, 0, 1)}, 0.01),
    ],
)
def test_the_error_of_ending_an_endless_kernel_is_a_small_share_of_the_range(data, settings, largest_error):
    """The cosine transform of a whole scan is its Fourier transform when mirrored without end."""
    scan, mask = (
        Volume.from_sitk(SimpleITK.ReadImage(data / f"ibsi/ct_phantom/{n}.nii.gz")) for n in ("image", "mask")
    )
    ct, box = Volume(scan.array.astype(float), Grid(scan.shape, scan.spacing)), mask.bounding_box()
    unit = min(ct.spacing)
    z, y, x = np.ix_(*(np.pi * np.arange(n) / n / step for n, step in zip(ct.shape, ct.grid.spacing_kji, strict=True)))
    radius = np.maximum(np.sqrt(x**2 + y**2 + z**2 * (settings.get("dimensions") != 2)), 1e-12)
    if "level" in settings:
        octaves = np.log2(radius * unit * 2 ** settings["level"] / np.pi)
        gain = np.where(np.abs(octaves) < 1, np.cos(np.pi / 2 * octaves), 0)
    else:
        gain = -((radius * unit) ** 2) * np.exp(-((radius * settings["sigma_mm"]) ** 2) / 2)
    order = settings.get("order", (0, 0, 0))
    gain = gain * x ** order[0] * y ** order[1] * z ** order[2] / radius ** sum(order) * (-1) ** (sum(order) // 2)
    expected = fft.dctn(ct.array) * gain
    for axis, power in zip((2, 1, 0), order, strict=True):
        expected = fft.idst(np.roll(expected, -1, axis), axis=axis) if power % 2 else fft.idct(expected, axis=axis)
    (found,) = inside(ct, settings, box)
    assert np.abs(found - expected[box]).max() < largest_error * np.ptp(expected[box])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "gabor", "sigma_mm": 3, "lambda_mm": 3, "dimensions": 3}, "2.5 mm can't hold a Gabor wave of 3 mm"),
        ({"type": "riesz", "sigma_mm": 1, "order": 1}, "odd order along z needs voxels of at most 1 mm"),
        ({"type": "riesz", "level": 2, "order": (1, 0, 0), "pooling": "max"}, "along z needs voxels of at most 1.4 mm"),
    ],
)
def test_what_thick_slices_would_garble_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        filters.apply(noise(), settings)
