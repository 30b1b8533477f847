import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import SVC

from lungtexture.models import (
    ForwardSelection,
    RankSumFilter,
    RedundancyFilter,
    StabilityFilter,
    rank_p_values,
    survival,
)
from lungtexture.models.evaluation.curves import log_rank
from lungtexture.models.learning.forward import HeldOutSvm
from lungtexture.models.learning.selection import rank_association

LABELS = np.arange(60) % 2


def planted(features, seed=0):
    values = np.random.default_rng(seed).normal(size=(60, features))
    values[:, 3] += 2 * LABELS
    return values


def test_the_rank_sum_filter_follows_scipys_test():
    values = planted(40).round(1)
    expected = stats.mannwhitneyu(values[LABELS == 1], values[LABELS == 0], use_continuity=False).pvalue
    np.testing.assert_allclose(rank_p_values(values, LABELS), expected)
    assert RankSumFilter().fit(values, LABELS).stage_.columns.tolist() == np.flatnonzero(expected < 0.05).tolist()
    assert RankSumFilter(1e-30).fit(values, LABELS).stage_.columns.tolist() == [3]


def test_for_survival_a_two_valued_feature_gives_about_the_log_rank_statistic():
    random, group = np.random.default_rng(0), np.arange(400) % 2
    follow_up = survival(random.exponential(1 - 0.3 * group), random.random(400) < 0.7)
    expected = log_rank(follow_up[group == 1], follow_up[group == 0]).z
    assert rank_association(group[:, None], follow_up)[0] == pytest.approx(expected, rel=0.05)


def test_of_redundant_features_the_stronger_stays_even_across_blocks():
    values = planted(300)
    values[:, 0] = -np.exp(values[:, 3] - 0.2 * LABELS)
    values = np.column_stack([values, values**3])
    assert RedundancyFilter(0.9).fit(values, LABELS).stage_.columns.tolist() == list(range(1, 300))


def test_stability_selection_keeps_the_real_feature_and_little_else():
    kept = StabilityFilter(0.8).fit(planted(200), LABELS).stage_.columns
    assert 3 in kept
    assert len(kept) <= 3


@pytest.mark.parametrize(("seed", "rows_per_patient", "effect"), [(0, 1, 0.8), (1, 1, 0), (2, 2, 0.6), (3, 1, 1.5)])
def test_forward_selection_picks_what_scikit_learns_selector_picks(seed, rows_per_patient, effect):
    labels, patients = (np.arange(26) < 16).astype(int), np.arange(26) // rows_per_patient
    values = np.random.default_rng(seed).normal(effect * labels[:, None], 1, (26, 7))
    cv = list(LeaveOneGroupOut().split(values, groups=patients))
    oracle = SequentialFeatureSelector(SVC(kernel="linear"), n_features_to_select=3, cv=cv).fit(values, labels)
    np.testing.assert_array_equal(
        ForwardSelection(3).fit_transform(values, labels, groups=patients), oracle.transform(values)
    )


@pytest.mark.parametrize("rows_per_patient", [1, 3])
def test_the_skipped_fits_change_no_rows_result(rows_per_patient):
    values = planted(4)
    cv = list(LeaveOneGroupOut().split(values, groups=np.arange(60) // rows_per_patient))
    expected = cross_val_predict(SVC(kernel="linear"), values, LABELS, cv=cv) != LABELS
    assert expected.any()
    np.testing.assert_array_equal(HeldOutSvm(LABELS, np.arange(60) // rows_per_patient).mistakes(values), expected)


def test_forward_selection_in_a_large_cohort_starts_with_the_real_feature():
    assert ForwardSelection(9).fit(np.vstack([planted(5), planted(5, 1)]), np.tile(LABELS, 2)).order_[0] == 3
