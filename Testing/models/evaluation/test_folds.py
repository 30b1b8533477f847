import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture.errors import InputError
from lungtexture.models import at_horizon, leave_one_out, patient_folds, splits, survival


@given(st.integers(0, 10_000), st.integers(2, 10))
def test_a_patient_stays_in_one_fold_and_every_fold_has_both_classes(seed, count):
    random = np.random.default_rng(seed)
    patients = random.integers(0, 40, 90)
    labels = (patients % 4 == 0) | (random.random(90) < 0.1)
    folds = patient_folds(labels, patients, folds=count, repeats=3, seed=seed)
    for train, test in splits(folds):
        assert set(patients[train]).isdisjoint(patients[test])
        assert set(labels[test]) == {0, 1}


def test_folds_are_stratified_differ_between_repeats_and_ignore_the_order_of_rows():
    labels, patients = np.arange(50) < 15, np.array([f"P{number}" for number in range(50)])
    folds = patient_folds(labels, patients, repeats=2)
    assert [(labels[test].sum(), len(test)) for _, test in splits(folds)] == [(3, 10)] * 10
    assert (folds[0] != folds[1]).any()
    np.testing.assert_array_equal(patient_folds(labels[::-1], patients[::-1], repeats=2), folds[:, ::-1])


def test_a_rare_class_lowers_the_number_of_folds_or_is_refused():
    assert patient_folds(np.arange(30) < 3, folds=10).max() == 2
    with pytest.raises(InputError, match="1 patients have the event and 29 do not"):
        patient_folds(np.arange(30) < 1)


def test_leave_one_out_leaves_out_whole_patients():
    assert [test.tolist() for _, test in splits(leave_one_out(["b", "a", "b"]))] == [[1], [0, 2]]


def test_a_horizon_gives_no_label_to_those_censored_before_it():
    follow_up = survival([100, 730, 900, 100, 730, 900], [1, 1, 1, 0, 0, 0])
    np.testing.assert_array_equal(at_horizon(follow_up, 730), [1, 1, 0, np.nan, 0, 0])
    with pytest.raises(InputError, match="zero or more"):
        survival([3, -1], [1, 0])
