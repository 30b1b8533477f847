"""Two ways in which a table makes a model look better than it is: give-away features, and unmarked repeats."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.neighbors import radius_neighbors_graph

from lungtexture.models.data.outcomes import events, is_survival
from lungtexture.models.evaluation.concordance import concordance
from lungtexture.models.learning.selection import strongest_first
from lungtexture.models.learning.steps import Impute

_EXAMINED = 25
_MOST_CODES = 10
_TWIN_FEATURES = (20, 200)
_TWIN_DISTANCE = 0.25
_MOST_TWINS = 12


def too_good(outcome: np.ndarray) -> float:
    """The AUC or C-index from which a leak is likelier than a discovery."""
    return 0.95 if is_survival(outcome) else 0.98


def give_aways(features: pd.DataFrame, outcome: np.ndarray) -> tuple[list[str], list[str]]:
    """The features that are the outcome in another coding, and those that alone predict it almost perfectly."""
    values = Impute().fit_transform(features.to_numpy())
    happened = events(outcome).astype(int)
    suspects = {column for each in (outcome, happened) for column in strongest_first(values, each)[:_EXAMINED]}
    recoded, near_perfect = [], []
    for column in sorted(suspects):
        if _is_recoding(features.iloc[:, column].to_numpy(), outcome):
            recoded.append(features.columns[column])
        elif 0.5 + abs(concordance(outcome, values[:, column]) - 0.5) >= too_good(outcome):
            near_perfect.append(features.columns[column])
    return recoded, near_perfect


def twins(values: np.ndarray) -> np.ndarray:
    """A number for each row, shared by those that are almost the same in many features.

    Rows are twins when their ranks lie within a quarter of the usual distance. Long chains of neighbours are what
    strongly correlated features give in a large cohort, and are left alone.
    """
    fewest, most = _TWIN_FEATURES
    if values.shape[1] < fewest:
        return np.arange(len(values))
    ranks = rankdata(Impute().fit_transform(values[:, :: -(-values.shape[1] // most)]), axis=0)
    usual = np.sqrt(2 * ranks.var(axis=0).sum())
    radius = usual * _TWIN_DISTANCE * min(1.0, _effective_dimensions(ranks) / fewest)
    count, group = connected_components(radius_neighbors_graph(ranks, radius))
    return np.where(np.bincount(group)[group] <= _MOST_TWINS, group, count + np.arange(len(group)))


def _effective_dimensions(values: np.ndarray) -> float:
    """The participation ratio of the covariance. The fewer the dimensions, the nearer two strangers come by chance."""
    covariance = np.cov(values, rowvar=False)
    return float(np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-300))


def _is_recoding(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether a few codes each go with one class only, or the values are in the order of the follow-up times."""
    code = np.unique(values, return_inverse=True, equal_nan=True)[1]
    if is_survival(outcome) and code.max() >= _MOST_CODES:
        order = np.unique(outcome["time"], return_inverse=True)[1]
        return np.array_equal(code, order) or np.array_equal(code.max() - code, order)
    share = np.bincount(code, events(outcome)) / np.bincount(code)
    return len(share) <= min(_MOST_CODES, len(code) / 4) and set(share) == {0, 1}
