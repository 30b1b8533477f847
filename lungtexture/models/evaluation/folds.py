"""Cross-validation folds that keep each patient's rows together."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from lungtexture.errors import InputError
from lungtexture.models.data.outcomes import as_outcome, events, patient_numbers, require_patients


def patient_folds(
    outcome: ArrayLike, patients: ArrayLike | None = None, *, folds: int = 5, repeats: int = 1, seed: int = 0
) -> np.ndarray:
    """The fold in which each row is tested, as `[repeat, row]`.

    Patients are shuffled and dealt out class by class, so folds are stratified. There are fewer folds than asked for
    where some would lack a class or an event. The deal depends on the patients' IDs, not on the order of the rows.
    """
    outcome = as_outcome(outcome)
    patients = patient_numbers(patients, len(outcome))
    if folds < 2 or repeats < 1:
        raise InputError(f"Cross-validation needs 2 or more folds and 1 or more repeats, not {folds} and {repeats}.")
    folds = min(folds, require_patients(outcome, patients, 2))
    share_of_events = np.bincount(patients, events(outcome)) / np.bincount(patients)
    stratum = (share_of_events > 0).astype(int) + (share_of_events == 1)
    order = np.argsort(stratum + np.random.default_rng(seed).random((repeats, len(stratum))), axis=1)
    dealt = np.empty_like(order)
    np.put_along_axis(dealt, order, np.arange(len(stratum)) % folds, axis=1)
    return dealt[:, patients]


def leave_one_out(patients: ArrayLike) -> np.ndarray:
    """One repeat with a fold for each patient. It has accuracies but no AUC, which needs both classes in a fold."""
    return patient_numbers(patients, np.size(patients))[np.newaxis]


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and test rows of each fold, repeat by repeat. A list of them is a `cv` for scikit-learn."""
    for repeat in folds:
        for fold in range(repeat.max() + 1):
            yield np.flatnonzero(repeat != fold), np.flatnonzero(repeat == fold)
