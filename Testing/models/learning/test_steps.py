import numpy as np
import pytest
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from lungtexture.models import ComBat, DropConstant, Impute, QuantileNormalise, Scale

RANDOM = np.random.default_rng(0)
TRAIN, TEST = RANDOM.normal([1, 50, -3], [1, 20, 0.1], (2, 41, 3))


def test_imputing_and_scaling_equal_scikit_learns():
    train, test = (np.where(RANDOM.random(each.shape) < 0.2, np.nan, each) for each in (TRAIN, TEST))
    np.testing.assert_allclose(
        Impute().fit(train).transform(test), SimpleImputer(strategy="median").fit(train).transform(test)
    )
    np.testing.assert_allclose(Scale().fit(TRAIN).transform(TEST), StandardScaler().fit(TRAIN).transform(TEST))


def test_empty_constant_and_wild_values_stay_finite():
    values = np.column_stack([TRAIN[:, 0], np.full(41, np.nan), np.full(41, 0.1), TRAIN[:, 1] * 1e200])
    filled = Impute().fit_transform(values)
    assert DropConstant().fit(filled).stage_.columns.tolist() == [0, 3]
    np.testing.assert_allclose(Scale().fit_transform(filled).std(axis=0), [1, 0, 0, 1], atol=1e-12)
    assert Scale().fit(TRAIN).transform([[1e9, -1e9, -3]])[0, :2].tolist() == [5, -5]


def test_features_become_normal_scores_with_ties_at_their_middle():
    values = np.column_stack([np.exp(TRAIN[:, 0]), TRAIN[:, 0].round()])
    expected = stats.norm.ppf((stats.rankdata(values, axis=0) - 0.5) / 41)
    np.testing.assert_allclose(QuantileNormalise().fit_transform(values), expected, atol=1e-12)


def test_cases_take_the_training_cases_mean_distribution():
    step = QuantileNormalise("cases").fit([[1, 5, 3], [8, 3, 4]])
    assert step.transform([[70, 90, 80], [0, 0, 1]]).tolist() == [[2, 6.5, 3.5], [2.75, 2.75, 6.5]]


def test_combat_removes_a_sites_shift_and_scale_from_new_cases_and_leaves_unseen_sites():
    random, site = np.random.default_rng(1), np.arange(1200) % 2
    values = random.normal(10 + 3 * site[:, None], 1 + site[:, None], (1200, 8))
    table = np.column_stack([values, site])
    step = ComBat().fit(table[:600])
    first, second = (step.transform(table[600:][site[600:] == each]) for each in (0, 1))
    assert first.mean() == pytest.approx(second.mean(), abs=0.15)
    assert first.std() == pytest.approx(second.std(), rel=0.07)
    for unseen in (-1, 2):
        np.testing.assert_array_equal(step.transform([[*values[0], unseen]])[0], values[0])


def test_combat_bears_constant_features_and_tiny_sites():
    table = np.column_stack([TRAIN, np.ones(41), [0] * 20 + [1] * 20 + [2]])
    result = ComBat().fit_transform(table)
    assert (result[:, 3] == 1).all()
    np.testing.assert_array_equal(result[-1], table[-1, :-1])


def test_combat_gives_the_values_of_neurocombat():
    random, site = np.random.default_rng(0), np.arange(30) % 3
    values = random.normal(site[:, None] * random.normal(size=6), 1 + site[:, None] * random.random(6), (30, 6))
    result = ComBat().fit_transform(np.column_stack([values, site]))
    np.testing.assert_allclose(result[:3, 0], [-2.38772, 1.30106, 1.24725], atol=1e-5)
