"""Joining samples to their outcomes by ID, and reading those outcomes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from lungtexture.errors import InputError
from lungtexture.io.tables import find_column
from lungtexture.io.tables_cells import plain_name
from lungtexture.models.data import roles
from lungtexture.models.data.outcomes import at_horizon, survival
from lungtexture.models.data.parsing import as_events, as_key, as_loose_key, as_numbers, as_text, listed
from lungtexture.models.data.samples import Samples, is_private, tidy
from lungtexture.options import Options

NO_OUTCOME_ROW = "it has no row in the outcomes table"
CONFLICTING = "its rows in the outcomes table disagree"
NO_OUTCOME = "its outcome is empty"
CENSORED_EARLY = "it was censored before the horizon"


class OutcomeColumns(Options):
    """The columns that hold the outcome, and how to read them."""

    label: str | None = None
    time: str | None = None
    event: str | None = None
    positive: str | None = None
    horizon: float | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (bool(self.time), bool(self.event)) != (not self.label,) * 2:
            raise ValueError("name either a label column, or both a time and an event column")
        if self.label and self.horizon:
            raise ValueError("a horizon needs a time and an event column, in place of the label")
        return self

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.label, self.time, self.event) if name]

    @property
    def title(self) -> str:
        if self.label:
            return self.label if self.positive is None else f"{self.label} = {self.positive}"
        return f"{self.event} by {self.time} {self.horizon:g}" if self.horizon else f"time to {self.event}"


@dataclass(frozen=True, eq=False)
class Labelled:
    """Samples with the outcomes table's columns among their `other` ones.

    `reason` is "" where a sample has an outcome, and otherwise says why not. `outcome` and `follow_up` have an entry
    for every sample, which means nothing where there is a reason. `orphans` are outcomes without features, and
    `duplicates` are IDs that the outcomes table repeats. `respelt` are its IDs that matched only loosely.
    """

    samples: Samples
    outcome: np.ndarray
    follow_up: np.ndarray | None
    reason: pd.Series
    coding: str
    orphans: tuple[str, ...]
    duplicates: tuple[str, ...]
    respelt: tuple[str, ...]

    def left_out(self, reason: pd.Series) -> dict[str, list[str]]:
        """The names of the samples under each reason."""
        return {str(why): list(names) for why, names in self.samples.names.groupby(reason) if why}


def label_samples(samples: Samples, target: OutcomeColumns, outcomes: pd.DataFrame | None = None) -> Labelled:
    """Find each sample's outcome, in `outcomes` if that has the column, and otherwise in the sample's own table."""
    reason = pd.Series("", samples.keys.index, dtype=object)
    lists: list[tuple[str, ...]] = [(), (), ()]
    if outcomes is not None:
        samples, reason, lists = _join(samples, tidy(outcomes), target)
    other = samples.other
    role = "label" if target.label else "event"
    happened, coding = as_events(
        other[roles.named_column(other, str(target.label or target.event), role)], target.positive
    )
    outcome, follow_up, empty = happened, None, np.isnan(happened)
    if target.time:
        time = _times(other[[roles.named_column(other, target.time, "time")]], samples)
        empty |= np.isnan(time)
        outcome = follow_up = survival(np.nan_to_num(time), np.nan_to_num(happened))
    reason = reason.mask((reason == "") & empty, NO_OUTCOME)
    if follow_up is not None and target.horizon:
        outcome = at_horizon(follow_up, target.horizon)
        reason = reason.mask((reason == "") & np.isnan(outcome), CENSORED_EARLY)
    if outcome is not follow_up:
        outcome = np.nan_to_num(outcome).astype(int)
    return Labelled(samples, outcome, follow_up, reason, coding, *lists)


def join_warnings(labelled: Labelled, left_out: dict[str, list[str]], duplicates: tuple[str, ...]) -> list[str]:
    failed = [name for why, names in left_out.items() if why.startswith("failed") for name in names]
    reasons = {why: names for why, names in left_out.items() if not why.startswith("failed")}
    reasons |= {"its extraction failed": failed} if failed else {}
    warnings = [f"Left out because {why} ({len(names)}): {listed(names)}." for why, names in reasons.items()]
    if respelt := labelled.respelt:
        warnings.append(
            f"Outcomes joined though their IDs differ in punctuation or leading zeros ({len(respelt)}): "
            f"{listed(respelt)}."
        )
    if orphans := labelled.orphans:
        warnings.append(f"Outcomes without features ({len(orphans)}): {listed(orphans)}.")
    if duplicates:
        warnings.append(f"Duplicate IDs ({len(duplicates)}): {listed(duplicates)}.")
    return warnings


def _times(column: pd.DataFrame, samples: Samples) -> np.ndarray:
    name = column.columns[0]
    if column[name].dtype.kind in "mM":
        raise InputError(f"'{name}' holds dates. Give the follow-up time as a number, such as days.")
    time = as_numbers(column)[name].to_numpy()
    if (time < 0).any():
        raise InputError(f"'{name}' is negative for {listed(samples.names[time < 0])}. Correct or clear those times.")
    return time


def _join(
    samples: Samples, outcomes: pd.DataFrame, target: OutcomeColumns
) -> tuple[Samples, pd.Series, list[tuple[str, ...]]]:
    """The samples with their outcomes, why some have none, and the orphaned, repeated and respelt IDs."""
    own_keys, columns = _join_keys(samples, outcomes)
    spelt = [_spelt_as(samples.keys[key], outcomes[column]) for key, column in zip(own_keys, columns, strict=True)]
    ours, theirs = _joined_key(samples.keys[own_keys]), _joined_key(pd.concat(spelt, axis=1))
    if not ours.isin(theirs).any():
        raise InputError(
            f"The IDs match, but {listed(map(repr, columns[1:]))} of the outcomes never does. The features have such "
            f"as {listed(samples.names, 3)}. Use their spelling, or remove that column to join by '{columns[0]}' alone."
        )
    stated = [found for name in target.columns if (found := find_column(outcomes, name))]
    versions = _joined_key(pd.concat([theirs, outcomes[stated]], axis=1)).groupby(theirs).nunique()
    joined = outcomes.set_axis(theirs)[~theirs.duplicated().to_numpy()].reindex(ours).set_axis(samples.keys.index)
    reason = pd.Series(np.where(ours.isin(theirs), "", NO_OUTCOME_ROW), samples.keys.index, dtype=object)
    reason = reason.mask(ours.isin(versions.index[versions > 1]), CONFLICTING)

    own = samples.other.drop(columns=[found for name in stated if (found := find_column(samples.other, name))])
    new = [name for name in joined.columns if find_column(own, name) is None]
    samples = replace(samples, other=pd.concat([own, joined[new]], axis=1))
    patient = roles.id_columns(outcomes)[1]
    if patient and patient not in columns and (samples.keys["patient"] == samples.keys["case"]).all():
        given = as_text(joined[patient])
        keys = samples.keys.assign(patient=given.where(given != "", samples.keys["patient"]))
        samples = replace(samples, keys=keys, patient_column=patient)

    ids = as_text(outcomes[columns[0]])
    if is_private(columns[0], ids):
        ids = pd.Series([f"row {place + 1}" for place in outcomes.index], outcomes.index)
    marks = (~theirs.isin(ours), theirs.duplicated(), spelt[0] != as_key(outcomes[columns[0]]))
    return samples, reason, [tuple(ids[marked].unique()) for marked in marks]


def _join_keys(samples: Samples, outcomes: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The samples' keys and the outcomes' columns to join on: the finest IDs that the tables share."""
    case, patient = roles.id_columns(outcomes)
    if samples.case_column is None and samples.patient_column is None:
        raise InputError("The feature table has no ID column to join the outcomes by. Name it with --id.")
    same_case, same_patient = (
        name and find_column(outcomes, name) for name in (samples.case_column, samples.patient_column)
    )
    pairs = [("case", same_case), ("patient", same_patient), ("case", case), ("patient", patient)]
    for key, column in [*pairs, ("case", patient), ("patient", case)]:
        if column and _matches(samples.keys[key], outcomes[column]).any():
            if key == "case" and column == case != same_case:
                _check_not_patients(samples.keys, outcomes[column])
            finer = {name: found for name in ("lesion", "reader") if (found := find_column(outcomes, name))}
            finer = {name: found for name, found in finer.items() if name in samples.keys}
            return [key, *finer], [column, *finer.values()]
    examples = listed(samples.shown_keys["patient"].unique(), 3)
    raise InputError(
        f"No ID of the outcomes matches one of the features, such as {examples}. "
        "Give the outcomes a column 'patient' or 'case' with the same IDs."
    )


def _check_not_patients(keys: pd.DataFrame, ids: pd.Series) -> None:
    """A column such as `ID` may number the cases or the patients."""
    unlike_case = as_loose_key(keys["patient"]) != as_loose_key(keys["case"])
    if "case" not in plain_name(str(ids.name)) and (_matches(keys["patient"], ids) & unlike_case).mean() > 0.5:
        raise InputError(
            f"'{ids.name}' of the outcomes matches both the cases and the patients of the features. "
            "Rename it to 'case' or to 'patient'."
        )


def _matches(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    return as_key(ours).isin(_spelt_as(ours, theirs))


def _spelt_as(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    """Their keys, in our spelling where that leaves no doubt. Spreadsheets turn `007` into `7`."""
    own, keys = as_key(ours).drop_duplicates(), as_key(theirs)
    loose = as_loose_key(own)
    free = ~loose.duplicated(keep=False) & ~own.isin(keys)
    spelling = dict(zip(loose[free], own[free], strict=True))
    return pd.Series(list(map(spelling.get, as_loose_key(keys), keys)), keys.index, dtype=object)


def _joined_key(columns: pd.DataFrame) -> pd.Series:
    parts = [as_key(column) for _, column in columns.items()]
    return pd.Series(["\n".join(row) for row in zip(*parts, strict=True)], columns.index, dtype=object)
