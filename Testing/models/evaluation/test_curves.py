import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator

from lungtexture.errors import InputError
from lungtexture.models import (
    Learner,
    cross_validate,
    kaplan_meier,
    log_rank,
    permutation_log_rank,
    risk_groups,
    survival,
)
from lungtexture.models.evaluation.curves import _shuffled_patients, calibration_bins, mean_roc

RANDOM = np.random.default_rng(0)
RISK = RANDOM.normal(size=(60, 1))
FOLLOW_UP = survival(RANDOM.exponential(20 * np.exp(-1.5 * RISK[:, 0])).round() + 1, RANDOM.random(60) < 0.7)


def test_kaplan_meier_and_log_rank_equal_scikit_survivals():
    curve = kaplan_meier(FOLLOW_UP)
    times, share, band = kaplan_meier_estimator(FOLLOW_UP["event"], FOLLOW_UP["time"], conf_type="log-log")
    np.testing.assert_allclose([curve.times[1:], curve.share[1:]], [times, share])
    np.testing.assert_allclose([curve.low[2:-1], curve.high[2:-1]], band[:, 1:-1])
    assert curve.at_risk([0, 10]).tolist() == [60, (FOLLOW_UP["time"] >= 10).sum()]
    high = RISK[:, 0] > 0
    test = log_rank(FOLLOW_UP[high], FOLLOW_UP[~high])
    assert test.z > 0
    assert (test.z**2, test.p_value) == pytest.approx(compare_survival(FOLLOW_UP, high))
    assert log_rank(FOLLOW_UP, FOLLOW_UP[:0]).p_value == 1


def test_a_patient_enters_the_risk_groups_once():
    follow_up, scores = survival([5, 5, 5, 9], [1, 1, 1, 0]), np.array([[2.0, -0.5, -0.5, -1]])
    high, low = risk_groups(follow_up, scores, np.array([0, 0, 0, 1]))
    assert (high["time"].tolist(), low["time"].tolist()) == ([5], [9])


def test_permutations_find_a_real_effect_and_not_a_shuffled_one():
    real, none = (permutation_log_rank(Learner(), X, FOLLOW_UP, FOLLOW_UP, permutations=19) for X in (RISK, RISK[::-1]))
    assert real.p_value == 1 / 20
    assert none.p_value > 0.1


def test_a_survival_model_without_a_cut_off_is_split_at_its_training_median():
    result = cross_validate(CoxPHSurvivalAnalysis(), RISK + 9, FOLLOW_UP, repeats=1)
    assert 25 <= (np.median(result.scores, axis=0) > 0).sum() <= 35
    assert result.concordance.value > 0.7


def test_a_permutation_moves_a_patients_rows_together():
    patients = np.array([0, 1, 2, 0, 1, 3, 4, 4, 5])
    moved = [patients[_shuffled_patients(patients, np.random.default_rng(seed))] for seed in range(5)]
    assert all(len(set(zip(patients, each, strict=True))) == 6 for each in moved)
    assert any((each != patients).any() for each in moved)


def test_the_roc_curves_area_is_the_auc_and_a_learners_probabilities_are_calibrated():
    random = np.random.default_rng(1)
    values = random.normal(size=(900, 1))
    labels = random.random(900) < 1 / (1 + np.exp(1 - 1.5 * values[:, 0]))
    result = cross_validate(Learner(), values, labels, repeats=1)
    across, up = mean_roc(result)
    assert np.trapezoid(up, across) == pytest.approx(result.concordance.value, abs=0.002)
    predicted, observed = calibration_bins(result)
    assert all(each.low < mean < each.high for mean, each in zip(predicted, observed, strict=True))
    truth = LogisticRegression().fit(values, labels).predict_proba(values)[:, 1]
    assert np.abs(result.probabilities[0] - truth).mean() < 0.03
    with pytest.raises(InputError, match="no probabilities"):
        calibration_bins(cross_validate(SVC(), RISK, RISK[:, 0] > 0, repeats=1))
