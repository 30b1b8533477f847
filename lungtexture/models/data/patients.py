"""Which samples belong to one patient, also where the IDs do not say so plainly."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom

from lungtexture.columns import RESERVED
from lungtexture.errors import InputError
from lungtexture.io.tables import find_column, is_identifier
from lungtexture.models.data import leaks
from lungtexture.models.data.outcomes import patient_numbers
from lungtexture.models.data.parsing import as_key, as_loose_key, listed
from lungtexture.models.data.privacy import STAND_IN
from lungtexture.models.data.samples import Samples
from lungtexture.notes import Note

_FEWEST_GROUPS, _MOST_ROWS_EACH = 10, 12
_AGREEING_SHARE = 0.8
_ALIKE = 0.8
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
    ids = ids.where(ids.str.contains(r"\w"), [f"row {place + 1}" for place in ids.index])
    patients = patient_numbers(ids, len(ids))

    def join(groups: np.ndarray | pd.Series, which: str, cure: str = "") -> np.ndarray:
        first = pd.Series(patients).groupby(np.asarray(groups)).transform("first")
        links = coo_array((np.ones(len(ids)), (patients, first)), shape=(patients.max() + 1,) * 2)
        merged = connected_components(links)[1][patients]
        if joined := list(samples.names[pd.Series(patients).groupby(merged).transform("nunique").to_numpy() > 1]):
            notes.append(Note("patients-joined", f"{which} count as one patient: {listed(joined)}. {cure}".strip()))
        return merged

    if 1 < (blank := _without_id(samples)).sum() < len(ids):
        patients = join(_runs(samples, blank), "Rows without an ID and the row above, as under a merged cell,")
    patients = join(as_loose_key(ids), "IDs that differ only in punctuation or leading zeros")
    if image := find_column(samples.other, "diagnostics_Image-original_Hash"):
        patients = join(_cells(samples.other[image]), "Rows of one image")
    for which, groups, is_id in () if named else _possible_patients(samples, ids):
        if _share_outcomes(groups, patients, outcome) and (is_id or _look_alike(groups, features)):
            patients = join(groups, f"Rows that share their outcome and {which}", cure)
    return join(leaks.twins(features.to_numpy()), "Almost identical rows of different IDs")


def find_trained(samples: Samples, trained: Sequence[tuple[str, str]]) -> tuple[np.ndarray, str]:
    """Which samples are of the `trained` cases and patients by their IDs; and why the rest might be too, or ""."""
    stored = pd.DataFrame(list(trained), columns=["case", "patient"], dtype=object)
    old, new = (pd.DataFrame({key: as_loose_key(keys[key]) for key in stored}) for keys in (stored, samples.keys))
    known = (new.patient.isin([*old.patient, *old.case]) | new.case.isin(old.patient)) & ~_without_id(samples)
    # A start that many IDs share is the study's, and one that few share may be a patient's.
    shared = Counter(start for each in set(old.patient) for start in set(_starts(each)))
    telling = {start for start, count in shared.items() if count <= max(1, old.patient.nunique() / 10)}
    similar = new.case.isin(old.case) | new.patient.map(lambda each: not telling.isdisjoint(_starts(each)))
    # Where the IDs of the training cases don't tell their patients, that of a new case doesn't either.
    untold = bool(samples.case_column) and not all(map(str.__contains__, old.case, old.patient))
    nameless = (new.patient == new.case) & untold
    stand_ins = any(map(STAND_IN.fullmatch, [*stored.patient, *samples.shown_keys.patient]))
    doubts = {
        "the model is not in the folder that it was trained into, which holds their IDs": not trained,
        "one of the tables has no IDs, or names or paths in their place": stand_ins,
        f"some cases name no patient ({listed(samples.names[nameless])})": nameless.any(),
        f"some IDs resemble theirs ({listed(samples.names[similar])})": similar.any(),
    }
    return known.to_numpy(), next(filter(doubts.get, doubts), "")


def _without_id(samples: Samples) -> pd.Series:
    """Where the patient is empty or a ditto mark, and no other row of the case gives one."""
    if not (column := samples.patient_column or samples.case_column):
        return pd.Series(True, samples.keys.index)
    given, keys = as_key(samples.other[column]), samples.keys
    return ~keys["patient"].str.contains(r"\w") | ((given == "") & (keys["patient"] == keys["case"]))


def _runs(samples: Samples, blank: pd.Series) -> pd.Series:
    """One number for each row with an ID and the `blank` ones below it."""
    if (runs := (~blank).cumsum()).value_counts().max() > _MOST_ROWS_EACH:
        raise InputError(
            f"'{samples.patient_column or samples.case_column}' is empty for {listed(samples.names[blank])}, so it is "
            "not known whose rows these are. Give every row its patient's ID."
        )
    return runs


def _cells(column: pd.Series) -> np.ndarray:
    """Keys, of which no two empty ones are equal."""
    return np.array([cell or f"\n{place}" for place, cell in enumerate(as_key(column))], object)


def _starts(text: str) -> list[str]:
    """An ID up to each of its numbers, as `p7` of `p7_scan2`, and whole."""
    return [text[: number.end()] for number in _NUMBER.finditer(text)] + [text]


def _possible_patients(samples: Samples, ids: pd.Series) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Groups of rows, by the IDs and each other column, and whether that is a column of IDs."""
    others = samples.other.drop(columns=list(RESERVED), errors="ignore")
    for name, column in [("ID", ids), *others.items()]:
        if column.dtype.kind == "O":
            starts = list(map(_starts, _cells(column)))
            for depth in range(min(max(map(len, starts)), 6)):
                groups = np.array([each[: depth + 1][-1] for each in starts], object)
                yield f"their '{name}' or its start", groups, is_identifier(name)
        elif samples.patient_column is None and _FEWEST_GROUPS <= column.nunique() < len(column):
            yield f"their '{name}'", _cells(column), is_identifier(name)


def _look_alike(groups: np.ndarray, features: pd.DataFrame) -> bool:
    """Whether the features vary less within the groups than among all rows, as one patient's do."""
    ranks = features.iloc[:, :: -(-features.shape[1] // 200)].rank()
    return (ranks.groupby(groups).var().mean() / ranks.var()).mean() < _ALIKE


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
