"""Which samples belong to one patient, also where the IDs do not say so plainly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom

from lungtexture.models.data import leaks, roles
from lungtexture.models.data.outcomes import patient_numbers
from lungtexture.models.data.parsing import as_key, as_loose_key, listed
from lungtexture.models.data.samples import Samples

_FEWEST_GROUPS = 10
_AGREEING_SHARE = 0.8
_BY_CHANCE = 0.01
_NUMBER = re.compile(r"\d+(?=[\W_]|[a-z]?$)")


def find_patients(
    samples: Samples, features: pd.DataFrame, outcome: np.ndarray, *, named: bool, warnings: list[str]
) -> np.ndarray:
    """Each sample's patient, as a number. Joining two strangers costs little; splitting one patient flatters a model.

    `named` says that the user named the column of patients, so no other is looked for.
    """
    if samples.case_column is None and samples.patient_column is None:
        warnings.append("There is no ID column, so each row counts as a patient. If that is wrong, give --patient.")
    ids = as_key(samples.keys["patient"])
    patients = patient_numbers(ids, len(ids))

    def join(groups: np.ndarray, which: str, cure: str = "") -> np.ndarray:
        merged = _united(patients, groups)
        if merged.max() == patients.max():
            return patients
        joined = pd.Series(patients).groupby(merged).transform("nunique").to_numpy() > 1
        warnings.append(f"{which} count as one patient: {listed(samples.names[joined])}.{cure}")
        return merged

    patients = join(_numbered(as_loose_key(ids)), "IDs that differ only in punctuation or leading zeros")
    for which, groups in () if named else _possible_patients(samples, ids):
        if _share_outcomes(groups, patients, outcome):
            patients = join(groups, f"Rows that share their outcome and {which}", " If that is wrong, give --patient.")
    return join(leaks.twins(features.to_numpy()), "Almost identical rows of different IDs")


def _possible_patients(samples: Samples, ids: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """Groups of rows: by each further column of IDs, and by the IDs up to each number, as `p7` of `p7_scan2`."""
    for name in roles.other_id_columns(samples.other):
        yield f"their '{name}'", _numbered(as_key(samples.other[name]))
    ends = [[match.end() for match in _NUMBER.finditer(each)] for each in ids]
    for depth in range(max(map(len, ends))):
        starts = [each[: stops[depth]] if depth < len(stops) else each for each, stops in zip(ids, ends, strict=True)]
        yield "the start of their ID", _numbered(pd.Series(starts))


def _share_outcomes(groups: np.ndarray, patients: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether most groups of several supposed patients have one outcome, and chance would hardly do that."""
    codes = np.unique(outcome, return_inverse=True)[1]
    counts = pd.DataFrame({"patients": patients, "outcomes": codes}).groupby(groups).nunique()
    several = counts[counts["patients"] > 1]
    if len(counts) < _FEWEST_GROUPS or several.empty:
        return False
    shares = np.bincount(codes) / len(codes)
    chance = several["patients"].map({size: (shares**size).sum() for size in several["patients"].unique()}).mean()
    agreeing = (several["outcomes"] == 1).sum()
    return bool(
        agreeing >= _AGREEING_SHARE * len(several) and binom.sf(agreeing - 1, len(several), chance) < _BY_CHANCE
    )


def _numbered(keys: pd.Series) -> np.ndarray:
    """Equal keys get one number, and each empty key its own."""
    blanks = count()
    return pd.factorize(pd.Series([key or next(blanks) for key in keys], dtype=object))[0]


def _united(patients: np.ndarray, groups: np.ndarray) -> np.ndarray:
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(groups)), (patients, patients[first[groups]])), shape=(patients.max() + 1,) * 2)
    return connected_components(links)[1][patients]
