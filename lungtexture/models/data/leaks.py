"""Two ways in which a table makes a model look better than it is: give-away features, and unmarked repeats."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.neighbors import radius_neighbors_graph

from lungtexture.errors import InputError
from lungtexture.models.data.outcomes import events, is_survival
from lungtexture.models.data.parsing import listed
from lungtexture.models.evaluation.concordance import concordance
from lungtexture.models.learning.selection import strongest_first
from lungtexture.models.learning.steps import Impute
from lungtexture.notes import Note, Severity

LEAK = "possible-leak"
_EXAMINED = 25
_MOST_CODES = 10
_TWIN_FEATURES = (20, 200)
_TWIN_DISTANCE = 0.25
_MOST_TWINS = 12


def too_good(outcome: np.ndarray) -> float:
    """The AUC or C-index from which a leak is likelier than a discovery."""
    return 0.95 if is_survival(outcome) else 0.98


def without_give_aways(
    features: pd.DataFrame, outcome: np.ndarray, named: list[str], notes: list[Note]
) -> pd.DataFrame:
    """Drop what is the outcome in another coding, unless it is `named`, and warn of what almost predicts it."""
    values = Impute().fit_transform(features.to_numpy())
    suspects = {column for each in (outcome, events(outcome)) for column in strongest_first(values, each)[:_EXAMINED]}
    dropped, kept = [], []
    for column in sorted(suspects):
        name, recoded = features.columns[column], _is_recoding(features.iloc[:, column].to_numpy(), outcome)
        if recoded and name not in named:
            dropped.append(name)
        elif recoded or 0.5 + abs(concordance(outcome, values[:, column]) - 0.5) >= too_good(outcome):
            kept.append(name)
    if len(dropped) == features.shape[1]:
        raise InputError(f"The only features, {listed(dropped)}, are the outcome in another coding. Add real features.")
    if dropped:
        text = f"Not used, since it is the outcome in another coding: {listed(dropped)}."
        notes.append(Note("recoded-outcome", text))
    if kept:
        text = (
            f"Possible leak: the outcome is predicted almost perfectly by {listed(kept)} alone. If that was derived "
            "from the outcome, or was not known at the time of the scan, the figures mean nothing. Use `exclude=`."
        )
        notes.append(Note(LEAK, text, Severity.SERIOUS))
    return features.drop(columns=dropped)


def twins(values: np.ndarray) -> np.ndarray:
    """A number for each row, shared by those that are almost the same in many features.

    Rows are twins when their ranks lie within a quarter of the usual distance. Long chains of neighbours are what
    strongly correlated features give in a large cohort, and are left alone.
    """
    fewest, most = _TWIN_FEATURES
    if values.shape[1] < fewest:
        return np.arange(len(values))
    ranks = rankdata(Impute().fit_transform(values[:, :: -(-values.shape[1] // most)]), axis=0)
    covariance = np.cov(ranks, rowvar=False, bias=True)
    # The fewer the effective dimensions (the participation ratio), the nearer two strangers come by chance.
    dimensions = np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-300)
    radius = np.sqrt(2 * np.trace(covariance)) * _TWIN_DISTANCE * min(1.0, dimensions / fewest)
    count, group = connected_components(radius_neighbors_graph(ranks, radius))
    return np.where(np.bincount(group)[group] <= _MOST_TWINS, group, count + np.arange(len(group)))


def _is_recoding(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether a few codes each go with one class only, or the values are in the order of the follow-up times."""
    code = np.unique(values, return_inverse=True, equal_nan=True)[1]
    if is_survival(outcome) and code.max() >= _MOST_CODES:
        order = np.unique(outcome["time"], return_inverse=True)[1]
        return np.array_equal(code, order) or np.array_equal(code.max() - code, order)
    share = np.bincount(code, events(outcome)) / np.bincount(code)
    return len(share) <= min(_MOST_CODES, len(code) / 4) and set(share) == {0, 1}
