import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score
from sksurv.metrics import concordance_index_censored

from lungtexture.errors import InputError
from lungtexture.models import Performance, concordance, patient_folds, survival


@given(st.integers(0, 10_000), st.integers(8, 70))
def test_auc_and_c_index_equal_the_libraries_with_ties(seed, rows):
    random = np.random.default_rng(seed)
    scores, time, event = random.integers(0, 6, rows), random.integers(0, 9, rows), np.arange(rows) % 3 > 0
    assert concordance(event, scores) == pytest.approx(roc_auc_score(event, scores))
    assert concordance(survival(time, event), scores) == pytest.approx(
        concordance_index_censored(event, time, scores)[0]
    )


def test_a_shift_between_folds_does_not_move_the_auc():
    labels = np.arange(40) % 2
    folds = patient_folds(labels, repeats=3)
    scores = np.random.default_rng(0).normal(labels, 1, folds.shape)
    plain, shifted = (Performance(labels, np.arange(40), each, folds) for each in (scores, scores + 9 * folds))
    assert plain.concordance.value == shifted.concordance.value == pytest.approx(plain.per_fold.mean())
    assert plain.per_fold[1, 2] == pytest.approx(roc_auc_score(labels[folds[1] == 2], scores[1, folds[1] == 2]))


def test_the_difference_of_two_aucs_has_the_variance_of_a_plain_jackknife_over_patients():
    random = np.random.default_rng(1)
    patients = np.arange(90) // 3
    labels = patients % 2
    first, second = random.normal(labels, 1, (2, 90)) + random.normal(size=(2, 30))[:, patients]
    left = [patients != patient for patient in range(30)]
    values = [roc_auc_score(labels[rows], first[rows]) - roc_auc_score(labels[rows], second[rows]) for rows in left]
    ours = Performance.of_fixed_model(labels, first, patients).minus(
        Performance.of_fixed_model(labels, second, patients)
    )
    assert ours.high - ours.value == pytest.approx(1.959964 * np.sqrt(29 * np.var(values)))


def test_sensitivity_has_wilsons_interval_and_the_counts_add_up():
    labels = np.arange(400) < 200
    performance = Performance.of_fixed_model(labels, np.r_[[1] * 150, [-1] * 50, [1] * 20, [-1] * 180])
    wilson = binomtest(150, 200).proportion_ci(method="wilson")
    assert (performance.sensitivity.low, performance.sensitivity.high) == pytest.approx(wilson, abs=5e-4)
    assert (performance.specificity.value, performance.accuracy.value) == pytest.approx((0.9, 0.825))
    assert performance.confusion.tolist() == [[180, 20], [50, 150]]
    always = Performance.of_fixed_model(labels, np.ones(400))
    assert performance.error_minus(always, among=~labels).value == pytest.approx(-0.9)


def test_intervals_of_a_fixed_score_cover_the_true_auc():
    random, labels = np.random.default_rng(2), np.arange(40) % 2
    truth = 0.760250  # Phi(1 / sqrt(2))
    estimates = [Performance.of_fixed_model(labels, random.normal(labels)).concordance for _ in range(400)]
    assert 0.93 <= np.mean([each.low <= truth <= each.high for each in estimates]) <= 0.99


def test_an_interval_is_never_narrower_than_its_few_pairs_allow():
    labels = np.arange(10) % 2
    five_pairs = Performance(labels, np.arange(10), labels[np.newaxis] - 0.5, np.arange(10)[np.newaxis] // 2)
    assert five_pairs.concordance.low == pytest.approx(5 / (5 + 1.96**2 * five_pairs.inflation), abs=1e-4)


def test_intervals_widen_for_an_unstable_model_alone():
    labels = np.arange(60) % 2
    folds, random = patient_folds(labels, repeats=5), np.random.default_rng(3)
    stable = Performance(labels, np.arange(60), random.normal(size=60) + 0.3 * random.normal(size=5)[folds], folds)
    unstable = Performance(labels, np.arange(60), random.normal(size=folds.shape), folds)
    assert stable.inflation < 1.1
    assert unstable.inflation == 2


def test_refusals():
    with pytest.raises(InputError, match="missing or infinite"):
        concordance([0, 1], [0.5, np.nan])
    with pytest.raises(InputError, match="same rows"):
        Performance.of_fixed_model([0, 1], [0, 1]).minus(Performance.of_fixed_model([1, 0], [0, 1]))
