"""Which samples belong to one patient, also where the IDs do not say so plainly."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom

from lungtexture.columns import RESERVED
from lungtexture.models.data import leaks
from lungtexture.models.data.outcomes import patient_numbers
from lungtexture.models.data.parsing import as_key, as_loose_key, listed
from lungtexture.models.data.samples import Samples
from lungtexture.notes import Note

_FEWEST_GROUPS, _MOST_ROWS_EACH = 10, 12
_AGREEING_SHARE = 0.8
_BY_CHANCE = 0.01
_NUMBER = re.compile(r"\d+(?=[\W_]|[a-z]?$)")


def find_patients(
    samples: Samples, features: pd.DataFrame, outcome: np.ndarray, *, named: bool, notes: list[Note]
) -> np.ndarray:
    """Each sample's patient, as a number. Joining two strangers costs little; splitting one patient flatters a model.

    `named` says that the user named the column of patients, so no other is looked for.
    """
    ids, cure = as_key(samples.keys["patient"]), "If that is wrong, give `patient=`."
    if samples.case_column is None and samples.patient_column is None:
        notes.append(Note("no-ids", f"There is no ID column, so each row counts as a patient. {cure}"))
    patients = patient_numbers(ids, len(ids))

    def join(groups: np.ndarray | pd.Series, which: str, cure: str = "") -> np.ndarray:
        first = pd.Series(patients).groupby(np.asarray(groups)).transform("first")
        links = coo_array((np.ones(len(ids)), (patients, first)), shape=(patients.max() + 1,) * 2)
        merged = connected_components(links)[1][patients]
        if joined := list(samples.names[pd.Series(patients).groupby(merged).transform("nunique").to_numpy() > 1]):
            notes.append(Note("patients-joined", f"{which} count as one patient: {listed(joined)}. {cure}".strip()))
        return merged

    patients = join(as_loose_key(ids), "IDs that differ only in punctuation or leading zeros")
    for which, groups in () if named else _possible_patients(samples, ids):
        if _share_outcomes(groups, patients, outcome):
            patients = join(groups, f"Rows that share their outcome and {which}", cure)
    return join(leaks.twins(features.to_numpy()), "Almost identical rows of different IDs")


def _possible_patients(samples: Samples, ids: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """Groups of rows: by the IDs and each other column of text, whole and up to each number, as `p7` of `p7_scan2`."""
    text = samples.other.select_dtypes(exclude=["number", "bool"]).drop(columns=list(RESERVED), errors="ignore")
    for title, column in {"ID": ids, **{f"'{name}'": as_key(text[name]) for name in text}}.items():
        cells = [cell or f"\n{place}" for place, cell in enumerate(column)]
        yield f"their {title}", np.array(cells)
        starts = [[cell[: number.end()] for number in _NUMBER.finditer(cell)] + [cell] for cell in cells]
        for depth in range(min(max(map(len, starts)) - 1, 6)):
            yield f"the start of their {title}", np.array([each[: depth + 1][-1] for each in starts])


def _share_outcomes(groups: np.ndarray, patients: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether most groups of several supposed patients have one outcome, and chance would hardly do that."""
    codes = np.unique(outcome, return_inverse=True)[1]
    counts = pd.DataFrame({"patients": patients, "outcomes": codes}).groupby(groups).nunique()
    several = counts[counts["patients"] > 1]
    if len(counts) < max(_FEWEST_GROUPS, counts["patients"].sum() / _MOST_ROWS_EACH) or several.empty:
        return False
    shares, agreeing = np.bincount(codes) / len(codes), (several["outcomes"] == 1).sum()
    chance = np.mean([(shares**size).sum() for size in several["patients"]])
    return agreeing >= _AGREEING_SHARE * len(several) and binom.sf(agreeing - 1, len(several), chance) < _BY_CHANCE
