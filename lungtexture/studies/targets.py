"""Which columns hold the outcome: those that the user names, or else the obvious ones."""

from __future__ import annotations

import pandas as pd

from lungtexture.cohort import Cases
from lungtexture.errors import InputError
from lungtexture.io.tables import find_column
from lungtexture.models.data.joining import OutcomeColumns, label_samples
from lungtexture.models.data.parsing import listed
from lungtexture.models.data.samples import read_samples, tidy
from lungtexture.studies.options import StudyOptions

OBVIOUS = {
    "label": ("recurrence", "local_recurrence", "suspicious", "malignant", "label"),
    "time": ("time", "survival_time", "time_days", "time_months", "time_years"),
    "event": ("event", "deadstatus_event", "death", "dead"),
}


class Outcomes:
    """The outcome columns of a cases table, or of a second table that is joined to it.

    A target is checked as soon as it is asked for, so that a wrong name or coding is refused before any case is run.
    """

    def __init__(self, cases: Cases, table: pd.DataFrame | None, options: StudyOptions, notes: list[str]) -> None:
        self._cases, self._table, self._options, self._notes = cases, table, options, notes
        self._columns = cases.carried if table is None else table
        self._any_named = bool(options.label or options.time or options.event)

    def label(self) -> OutcomeColumns | None:
        return self._target("label")

    def survival(self) -> OutcomeColumns | None:
        return self._target("time", "event")

    def lacking(self, cure: str) -> InputError:
        """The refusal for a study that found no outcome."""
        return InputError(
            f"The study needs an outcome, and no column is obviously it. Name it with {cure}, or give a second table "
            f"with --outcomes. The choices are: {listed(self._columns.columns, 30)}."
        )

    def _target(self, *roles: str) -> OutcomeColumns | None:
        columns = {role: getattr(self._options, role) for role in roles}
        if self._any_named and not any(columns.values()):
            return None
        found = {role: self._obvious(role) for role, name in columns.items() if not name}
        if not all(found.values()):
            if self._any_named:
                raise self.lacking(" and ".join(f"--{role}" for role in roles))
            return None
        self._notes += [f"No {role} column was named, so '{name}' is used." for role, name in found.items()]
        target = OutcomeColumns.parse({**columns, **found, "positive": self._options.positive})
        label_samples(read_samples(tidy(self._keys()), []), target, self._table)
        return target

    def _obvious(self, role: str) -> str | None:
        found = [column for name in OBVIOUS[role] if (column := find_column(self._columns, name))]
        if len(found) > 1:
            raise InputError(f"The {role} could be any of {listed(found)}. Name one with --{role}.")
        return found[0] if found else None

    def _keys(self) -> pd.DataFrame:
        """Without a column of patients, a DICOM scan's patient is only known once it is read."""
        keys = [
            {"case": case.name, "patient": case.patient or case.name, "lesion": case.lesion} for case in self._cases
        ]
        return pd.concat([pd.DataFrame(keys), self._cases.carried], axis=1)
