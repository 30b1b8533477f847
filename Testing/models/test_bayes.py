import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_validate

from lungtexture.errors import InputError
from lungtexture.models.bayes import repeated_twofold
from lungtexture.models.evaluation.folds import splits

LABELS = np.array([1] * 11 + [0] * 13)
ENTROPY = np.random.default_rng(0).normal(8.05 + 0.63 * LABELS, 0.86 - 0.55 * LABELS)


def test_scores_and_figures_equal_scikit_learns():
    result = repeated_twofold(ENTROPY, LABELS, repeats=15)
    cv = list(splits(result.performance.folds))
    oracle = cross_validate(
        LinearDiscriminantAnalysis("lsqr"), ENTROPY[:, None], LABELS, cv=cv, scoring="roc_auc", return_estimator=True
    )
    scores = np.empty((15, 24))
    for number, ((_, test), fitted) in enumerate(zip(cv, oracle["estimator"], strict=True)):
        scores[number // 2, test] = fitted.decision_function(ENTROPY[test, None])
    np.testing.assert_allclose(result.performance.scores, scores, atol=1e-9)
    np.testing.assert_allclose(result.performance.per_fold.ravel(), oracle["test_score"])
    wrong = (scores > 0) != LABELS
    for figure, rows in ((result.error, slice(None)), (result.fnr, slice(11)), (result.fpr, slice(11, None))):
        assert figure.mean == pytest.approx(wrong[:, rows].mean())
        assert figure.sd == pytest.approx(wrong[:, rows].mean(axis=1).std(ddof=1))
        assert figure.low < figure.mean < figure.high
    assert result.auc.mean == pytest.approx(oracle["test_score"].mean(), abs=0.005)


def test_the_features_unit_changes_nothing():
    plain, scaled = (repeated_twofold(values, LABELS, repeats=20) for values in (ENTROPY, 1e3 - ENTROPY * 1e-4))
    np.testing.assert_allclose(plain.performance.scores, scaled.performance.scores, atol=1e-5)


def test_copies_of_a_patients_row_do_not_narrow_the_interval():
    once = repeated_twofold(ENTROPY, LABELS, repeats=50)
    thrice = repeated_twofold(np.tile(ENTROPY, 3), np.tile(LABELS, 3), np.tile(np.arange(24), 3), repeats=50)
    assert (thrice.auc.low, thrice.auc.high) == pytest.approx((once.auc.low, once.auc.high), abs=0.01)


def test_a_constant_feature_scores_as_chance_and_a_perfect_one_keeps_an_open_interval():
    assert repeated_twofold(np.full(24, 0.1), LABELS, repeats=5).auc.mean == 0.5
    perfect = repeated_twofold(LABELS, LABELS, repeats=5)
    assert (perfect.auc.mean, perfect.error.mean) == (1, 0)
    assert perfect.auc.low < 0.9


@pytest.mark.parametrize(
    ("values", "labels", "options", "message"),
    [
        (ENTROPY[:-1], LABELS, {}, "one value for each"),
        (np.where(np.arange(24) == 3, np.nan, ENTROPY), LABELS, {}, "missing in 1 of 24"),
        (ENTROPY, LABELS + 1, {}, "must be 0 or 1"),
        (ENTROPY, np.arange(24) < 2, {}, "2 patients have the event and 22 do not"),
        (ENTROPY, LABELS, {"patients": ["a", "b"]}, "24 rows but 2 patient IDs"),
        (ENTROPY, LABELS, {"repeats": 0}, "1 or more repeats"),
    ],
)
def test_refusals(values, labels, options, message):
    with pytest.raises(InputError, match=message):
        repeated_twofold(values, labels, **options)
