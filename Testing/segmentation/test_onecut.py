import math
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture.errors import InputError
from lungtexture.image import Grid, RecistLine, Volume
from lungtexture.segmentation import compare
from lungtexture.segmentation.onecut import clean_up, onecut, reach_mm, seeds
from lungtexture.segmentation.onecut_slice import cut_slice
from lungtexture.shells import build_shells
from Testing import bodies
from Testing.phantoms import ball, restack
from tools.benchmarks.anatomy_accuracy import real_lesions

GRID = bodies.centred_grid((100, 96, 90), (0.9, 1.0, 2.5), (0.2, 0.4, 0))
X = bodies.positions(GRID)[..., 0]
LESION = ball(GRID, (0, 0, 0), 12)
LINE = RecistLine((0, -12, 0), (0, 12, 0))


def energies(labellings, grey):
    """The published energy: boundary, less beta / 2 times the L1 distance between the two histograms."""
    pairs = [(a, b) for a, b in combinations(np.ndindex(grey.shape), 2) if math.dist(a, b) < 1.5]
    squares = np.array([(int(grey[a]) - int(grey[b])) ** 2 for a, b in pairs])
    total = np.zeros(len(labellings))
    for (a, b), square in zip(pairs, squares, strict=True):
        weight = (0.95 * math.exp(-square / (2 * squares.mean())) + 0.05) / math.dist(a, b)
        total += weight * (labellings[:, *a] != labellings[:, *b])
    for level in np.unique(grey // 4):
        members = labellings[:, grey // 4 == level]
        total -= 0.05 / 2 * abs(members.sum(axis=1) - (~members).sum(axis=1))
    return total


@given(st.integers(0, 10_000), st.sampled_from([(3, 4), (4, 3), (2, 6), (1, 9)]), st.sampled_from([8, 24, 256]))
def test_the_cut_has_the_least_energy_of_all_labellings(seed, shape, levels):
    random = np.random.default_rng(seed)
    grey = random.integers(0, levels, shape).astype(np.uint8)
    order = random.permutation(grey.size).reshape(shape)
    foreground, background = order < 2, order >= grey.size - 2
    every = np.array(list(product((False, True), repeat=grey.size))).reshape(-1, *shape)
    allowed = every[every[:, foreground].all(axis=1) & ~every[:, background].any(axis=1)]
    cut = cut_slice(grey, foreground, background)
    assert cut[foreground].all() and not cut[background].any()
    assert energies(cut[None], grey)[0] == pytest.approx(energies(allowed, grey).min())


def test_the_histogram_term_decides_between_equal_boundaries():
    grey = np.array([[0, 0, 100, 200, 200, 200, 100]], np.uint8)
    foreground = np.array([[1, 0, 0, 0, 0, 0, 0]], bool)
    background = np.array([[0, 0, 0, 0, 1, 1, 0]], bool)
    for last_is_object in (False, True):
        foreground[0, -1], background[0, -1] = last_is_object, not last_is_object
        assert cut_slice(grey, foreground, background)[0, 2] == last_is_object


def test_seeds_lie_in_the_published_spheres():
    radius = GRID.distance_mm((0, 0, 0))
    ct = Volume(np.where(X > 0, -200, -201), GRID)
    foreground, background = seeds(ct, LINE, X < -3)
    assert np.array_equal(foreground, (radius <= 17.001) & (X > 0))
    assert np.array_equal(background, (radius > 17.001) & (radius <= 22.001) & (X < -3))


def test_clean_up_keeps_the_piece_on_the_line_without_its_vessels():
    mask = np.zeros((5, 12, 20), bool)
    mask[1:4, 2:6, 2:6] = True
    lesion = mask.copy()
    mask[3, 3, 6:9] = lesion[3, 3, 6:9] = True
    mask[:3, 3, 8] = True
    mask[:, :, 12:] = True
    found = clean_up(Volume(mask, Grid(mask.shape)), RecistLine((2, 3, 2), (5, 3, 2)))
    assert np.array_equal(found.array, lesion)


def test_a_lesion_amid_lung_is_found_exactly():
    mask, warnings = onecut(bodies.in_lung(LESION), LINE)
    assert np.array_equal(mask.array, LESION.array) and warnings == ()


@pytest.mark.parametrize("parenchyma_given", [False, True])
def test_a_lesion_on_the_wall_stays_out_of_it(parenchyma_given):
    ct = bodies.in_lung(Volume(LESION.array | (X > 3), GRID))
    mask, warnings = onecut(ct, LINE, lung=ct.with_array(ct.array < 0) if parenchyma_given else None)
    assert compare(mask, Volume(LESION.array & (X <= 3), GRID)).dice > 0.95 and X[mask.array].max() < 4.5
    assert any("closed over the lesion" in warning for warning in warnings) == parenchyma_given


def test_a_given_whole_lung_is_obeyed():
    assert np.array_equal(
        onecut(bodies.in_lung(LESION), LINE, lung=Volume(X < 5, GRID))[0].array, LESION.array & (X < 5)
    )


def test_ends_axes_and_cropping_change_nothing():
    ct, _ = bodies.Chest().with_lesion((-102, 10, 18), 15)
    line = RecistLine((-102, -5, 18), (-102, 25, 18))
    crop = ct.crop(ct.grid.box_around(line.midpoint, reach_mm(line) + 6))
    found, _ = onecut(restack(crop, (2, 0, 1), (True, True, False)), RecistLine(line.end, line.start))
    assert np.array_equal(found.on_grid(ct.grid).array, onecut(ct, line)[0].array)


def test_a_part_solid_lesion_gets_a_warning():
    hu = np.select([ball(GRID, (0, 0, 0), 4).array, LESION.array], [30, -600], -850)
    assert "not on solid tissue" in onecut(Volume(hu, GRID), LINE)[1][0]


@pytest.mark.parametrize(
    ("hu", "line", "cause"),
    [
        (np.where(LESION.array, -500, -850), LINE, "ground glass.*graphcut"),
        (np.select([X > 14, LESION.array], [30, -500], -850), LINE, "ground glass.*graphcut"),
        (np.full(GRID.shape, 30), LINE, "aerated lung"),
        (np.where(X > -15, 30, -850), LINE, "outside the lung"),
        (np.full(GRID.shape, 30), RecistLine((0, 0, 0), (0, 90, 0)), "outside the scan"),
    ],
    ids=["ground glass", "ground glass by the wall", "no lung", "in the wall", "line outside"],
)
def test_refusals(hu, line, cause):
    with pytest.raises(InputError, match=cause):
        onecut(Volume(hu, GRID), line)


def test_the_ten_real_lesions(data):
    dices = []
    for row, ct, truth, line in real_lesions(data / "lesions"):
        if row["kind"] == "ggo":
            with pytest.raises(InputError, match="ground glass"):
                onecut(ct, line)
            continue
        mask, _ = onecut(ct, line)
        dices.append(compare(mask, truth).dice)
        region = build_shells(ct, mask, {"regions": ["periconsolidative"]}, solid=mask, line=line)["periconsolidative"]
        assert np.percentile(ct.array[region.array], 95) < -300 and not (region.array & mask.array).any()
    assert len(dices) == 9 and min(dices) > 0.5 and np.mean(dices) > 0.7
