import numpy as np
import pytest
from scipy import ndimage

from lungtexture import networks
from lungtexture.image import Grid, Volume
from lungtexture.networks.lattice import centred_lattice, facing_tissue, fold, resampled, unfold
from Testing.phantoms import OBLIQUE

GRID = Grid((7, 11, 13), (0.9, 1.3, 2.5), (4, -7, 30), OBLIQUE)
NOISE = Volume(np.random.default_rng(0).normal(0, 100, GRID.shape), GRID)


def test_a_lattice_covers_the_grid_and_shares_its_middle():
    lattice = centred_lattice(GRID, (2, 2, 2), 8)
    assert lattice.shape == (16, 8, 8) and lattice.contains(GRID.corners())
    assert lattice.corners().mean(axis=0) == pytest.approx(GRID.corners().mean(axis=0))


def test_finer_samples_are_interpolated_and_repeat_the_last_voxels_beyond_the_bounds():
    lattice = centred_lattice(GRID, (1.1, 0.7, 0.6), 16)
    expected = ndimage.affine_transform(
        NOISE.array, lattice.index_map(GRID), output_shape=lattice.shape, order=1, mode="nearest"
    )
    assert resampled(NOISE, lattice) == pytest.approx(expected, abs=1e-3)


def test_coarser_samples_average_what_lies_between_them():
    stripes = Volume(np.resize([0.0, 100.0], (5, 6, 40)), Grid((5, 6, 40), (0.5, 1, 2)))
    assert resampled(stripes, centred_lattice(stripes.grid, (2, 1, 3)))[..., 1:-1] == pytest.approx(50, abs=0.1)


def test_folding_puts_each_block_in_the_channels():
    samples = NOISE.array[:4, :6, :8]
    assert np.array_equal(fold(samples)[:, 1, 2, 3], samples[2:, 4:, 6:].ravel())
    assert np.array_equal(unfold(fold(samples)), samples)


@pytest.mark.parametrize("flips", [(0,), (1, 2), (0, 1, 2)])
def test_mirror_images_face_the_same_way(flips):
    first, second = (np.flip(each, facing_tissue(each)) for each in (NOISE.array, np.flip(NOISE.array, flips)))
    assert np.array_equal(first, second)


def test_the_weights_are_small():
    sizes = {path.stem: path.stat().st_size for path in networks.FOLDER.glob("*.onnx")}
    assert sizes.keys() == {"lung", "lesion", "voxels"} and sum(sizes.values()) < 15e6
