"""A feature table as samples: one row per lesion, with its regions side by side."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lungtexture.errors import InputError
from lungtexture.io.tables import find_column
from lungtexture.models.data import roles
from lungtexture.models.data.parsing import as_key, as_numbers, as_text, is_mostly_numbers, listed

ACQUISITION = ("manufacturer", "kernel", "slice_thickness_mm", "contrast")
MOST_LEVELS = 20
_PATH = re.compile(r"\\|/.*/|\.(?:nii|nrrd|nhdr|mh[ad]|dcm)", re.IGNORECASE)
_NAME = re.compile(r"[^\W\d](?:\^|, ?)[^\W\d]|^\D*[^\W\d]{2} [^\W\d]{2}\D*$")


@dataclass(frozen=True, eq=False)
class Samples:
    """Tables with one row per sample.

    `keys` holds the IDs as text: `case` and `patient` always, `lesion` and `reader` where the table has them.
    `measured` holds the features and the volume, named `region/column` where there are regions, and `other` the rest.
    `failure` says why a sample's extraction failed, in whole or in part.
    """

    keys: pd.DataFrame
    measured: pd.DataFrame
    other: pd.DataFrame
    failure: pd.Series
    regions: tuple[str, ...]
    case_column: str | None
    patient_column: str | None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray) -> Samples:
        parts = {name: getattr(self, name)[rows] for name in ("keys", "measured", "other", "failure")}
        return replace(self, **parts)

    @property
    def shown_keys(self) -> pd.DataFrame:
        """The keys for tables and reports. IDs that are names or paths give way to numbers."""
        shown = self.keys.copy()
        for key, column in (("case", self.case_column), ("patient", self.patient_column)):
            source = column or self.case_column or self.patient_column or ""
            if is_private(source, shown[key]):
                shown[key] = f"{key} " + (pd.Series(pd.factorize(shown[key])[0], shown.index) + 1).astype(str)
        return shown

    @property
    def names(self) -> pd.Series:
        """What to call each sample in a message."""
        parts = self.shown_keys.drop(columns="patient").to_numpy()
        return pd.Series([" ".join(filter(None, row)) for row in parts], index=self.keys.index, dtype=object)

    def values(self, names: Sequence[str]) -> pd.DataFrame:
        """These measured or other columns as numbers. `column=level` is 1 where a text column holds that level."""
        extra = {name: self._other_values(name) for name in names if name not in self.measured}
        return pd.concat([self.measured, pd.DataFrame(extra, self.keys.index)], axis=1)[list(names)]

    def encoded(self, column: str) -> list[str]:
        """The names under which one of the other columns becomes features."""
        if is_mostly_numbers(self.other[column]):
            return [column]
        levels = sorted(set(as_key(self.other[column])) - {""})
        if len(levels) > MOST_LEVELS:
            raise InputError(f"'{column}' is text with {len(levels)} values. A feature may have at most {MOST_LEVELS}.")
        return [f"{column}={level}" for level in (levels[1:] if len(levels) == 2 else levels)]

    def levels(self, features: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """The values of each text column that these features encode, and the kinds of outline that were measured."""
        columns = {name.partition("=")[0] for name in features if name not in self.measured and name not in self.other}
        levels = {name: set(as_key(self.other[name])) - {""} for name in sorted(columns)}
        if {"outline", "settings_id"}.issubset(self.other.columns):
            levels["outline"] = {*as_key(self.other["outline"]), "corrected"}
        return {name: tuple(sorted(values)) for name, values in levels.items()}

    def acquisition(self, site: str | None) -> pd.DataFrame:
        """The site and the facts of the scan that change texture, as text, for those that the table gives."""
        found = {"site": site, **{name: find_column(self.other, name) for name in ACQUISITION}}
        facts = {name: as_text(self.other[column]) for name, column in found.items() if column}
        return pd.DataFrame({name: fact for name, fact in facts.items() if (fact != "").any()}, index=self.keys.index)

    def _other_values(self, name: str) -> pd.Series:
        if "=" in name and name not in self.other:
            column, _, level = name.partition("=")
            cells = as_key(self.other[roles.named_column(self.other, column, "model")])
            return (cells == level).astype(float).where(cells != "")
        return as_numbers(self.other[[roles.named_column(self.other, name, "model")]]).iloc[:, 0]


def is_private(column: str, ids: pd.Series) -> bool:
    """Whether IDs may hold a patient's name: their column says so, they are paths, or they read as names do."""
    return "name" in column.casefold() or any(_PATH.search(each) or _NAME.search(each) for each in ids)


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """With text for headers, a named index as a column, and no empty rows."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Give the table as a pandas DataFrame, not {type(table).__name__}. `read_table` reads a file."
        )
    named_index = any(table.index.names) and table.columns.intersection(table.index.names).empty
    table = table.reset_index(drop=not named_index).rename(columns=lambda name: str(name).strip())
    table = roles.own_spelling(table)
    if table.columns.has_duplicates:
        raise InputError(f"Several columns are named {listed(table.columns[table.columns.duplicated()])}. Rename them.")
    table = table.dropna(how="all").copy()
    if table.empty:
        raise InputError("The table has no rows. Give one with a row for each case.")
    return table


def read_samples(
    table: pd.DataFrame,
    measured: Sequence[str],
    *,
    case: str | None = None,
    patient: str | None = None,
    by_region: bool = False,
    outcome: Sequence[str] = (),
) -> Samples:
    """Gather a tidy table's rows into samples. The `measured` columns are those that differ between regions.

    Regions become columns in our own tables, wherever a lesion has several, and with `by_region`.
    A sample's regions must then agree in those of the `outcome` columns that the table has.
    """
    case, patient = roles.id_columns(table, case, patient)
    keys = _keys(table, case, patient)
    ours = roles.kind_of(table) == "lungtexture"
    status = as_text(table["status"]) if ours and "status" in table else pd.Series("", table.index, dtype=object)
    failure = status.where(status.str.casefold().str.startswith("failed"), "")
    numbers = as_numbers(table[list(measured)].loc[failure == ""]).reindex(table.index)
    other = table.drop(columns=list(measured))
    region_column = find_column(table, "region")
    region = as_text(table[region_column]) if region_column else pd.Series("", table.index, dtype=object)
    lesion = keys.apply(as_key).groupby(list(keys), sort=False).ngroup()
    by_region = by_region or ours or region.groupby(lesion).nunique().max() > 1
    regions = tuple(name for name in region.unique() if name) if by_region else ()
    if not regions:
        return Samples(keys, numbers, other, failure, (), case, patient)

    sample = _sample_numbers(lesion, region, keys["case"])
    for name in filter(None, (find_column(other, name) for name in outcome)):
        cells = as_key(other[name])
        if (cells.where(cells != "").groupby(sample).nunique() > 1).any():
            raise InputError(
                f"'{name}' differs between the regions of one lesion. If '{region_column}' tells lesions apart, "
                "rename it to 'lesion'; otherwise correct the outcomes."
            )
    wide = [numbers[region == name].set_axis(sample[region == name]).add_prefix(f"{name}/") for name in regions]
    failure = failure.groupby(sample).max()
    side_by_side = pd.concat([part.reindex(failure.index) for part in wide], axis=1)
    keys, other = keys.groupby(sample).first(), other.groupby(sample).first()
    return Samples(keys, side_by_side, other, failure, regions, case, patient)


def _keys(table: pd.DataFrame, case: str | None, patient: str | None) -> pd.DataFrame:
    """A row without a case ID takes its patient's or its place; one without a patient's takes that of its case."""
    blank = pd.Series("", table.index, dtype=object)
    cases, patients = (as_text(table[name]) if name else blank for name in (case, patient))
    cases = cases.where(cases != "", patients)
    cases = cases.where(cases != "", [f"row {place + 1}" for place in table.index])
    of_case = patients.groupby(as_key(cases)).transform("max")
    patients = patients.where(patients != "", of_case.where(of_case != "", cases))
    more = {key: as_text(table[name]) for key in ("lesion", "reader") if (name := find_column(table, key))}
    return pd.DataFrame({"case": cases, "patient": patients, **more})


def _sample_numbers(lesion: pd.Series, region: pd.Series, cases: pd.Series) -> pd.Series:
    """The nth row of each region of a lesion belongs to its nth sample, as when two tables are stacked."""
    rows = pd.DataFrame({"lesion": lesion, "region": region})
    sizes = rows[region != ""].groupby(["lesion", "region"]).size().groupby("lesion").nunique()
    if (uneven := lesion.isin(sizes.index[sizes > 1])).any():
        raise InputError(
            f"Some regions appear more often than others for {listed(cases[uneven].unique())}, so it is not clear "
            "which rows belong together. Remove the repeated rows, or give each lesion, reader or visit its own ID."
        )
    rows["turn"] = rows.groupby(["lesion", "region"]).cumcount()
    return rows.groupby(["lesion", "turn"], sort=False).ngroup()
