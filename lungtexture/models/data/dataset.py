"""From a feature table and its outcomes to the arrays that a model learns from, and a list of what is left out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lungtexture.errors import InputError
from lungtexture.io.tables import find_column
from lungtexture.models.data import leaks, roles
from lungtexture.models.data.joining import Labelled, OutcomeColumns, join_warnings, label_samples
from lungtexture.models.data.outcomes import is_survival, limiting_count, patient_numbers, patients_by_class
from lungtexture.models.data.parsing import as_key, listed
from lungtexture.models.data.patients import find_patients
from lungtexture.models.data.samples import Samples, read_samples, tidy
from lungtexture.models.learning.steps import MIN_ROWS_PER_SITE, varies
from lungtexture.models.settings import TrainSettings

MIN_PATIENTS = 5
FEW_PATIENTS = 20
MOST_CELLS = 300_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row per lesion that has both features and an outcome.

    `patients` numbers the patients. `follow_up` holds the survival records, also where a horizon made labels of them.
    `left_out` maps each reason to the samples that it concerns. `orphans` are outcomes without features.
    `levels` holds the values of each text column that became features, and the kinds of outline.
    """

    keys: pd.DataFrame
    features: pd.DataFrame
    outcome: np.ndarray
    follow_up: np.ndarray | None
    patients: np.ndarray
    volume: pd.Series | None
    acquisition: pd.DataFrame
    levels: dict[str, tuple[str, ...]]
    target: OutcomeColumns
    coding: str
    regions: tuple[str, ...]
    site_column: str | None
    settings_id: str | None
    left_out: dict[str, list[str]]
    orphans: tuple[str, ...]
    duplicates: tuple[str, ...]
    warnings: tuple[str, ...]


def read_dataset(
    table: pd.DataFrame,
    *,
    label: str | None = None,
    time: str | None = None,
    event: str | None = None,
    outcomes: pd.DataFrame | None = None,
    settings: TrainSettings | Mapping[str, Any] | None = None,
) -> Dataset:
    """Choose the features, set regions side by side, join the outcomes, and refuse what can't be learned from."""
    settings, table = TrainSettings.parse(settings), tidy(table)
    if table.size > MOST_CELLS:
        raise InputError(f"The table has {table.size:,} cells; at most {MOST_CELLS:,} can be modelled. Drop columns.")
    if not (label or time or event):
        raise InputError("Name the outcome: a yes-or-no column with --label, or survival with --time and --event.")
    target = OutcomeColumns.parse(
        {"label": label, "time": time, "event": event, "positive": settings.positive, "horizon": settings.horizon}
    )
    warnings: list[str] = []
    columns, volume = _measured_columns(table, target, settings, warnings)
    measured = list(dict.fromkeys([*columns, *filter(None, [volume])]))
    own_outcome = target.columns if outcomes is None else ()
    samples = read_samples(table, measured, case=settings.id, patient=settings.patient, outcome=own_outcome)
    labelled = label_samples(samples, target, outcomes)
    names, named = _feature_names(labelled.samples, columns, target, settings)
    features = labelled.samples.values(names)
    reason = _reasons(labelled, features)
    used = (reason == "").to_numpy()
    left_out = labelled.left_out(reason)

    samples, outcome = labelled.samples[used], labelled.outcome[used]
    patients = patient_numbers(as_key(samples.keys["patient"]), len(samples))
    _check_counts(outcome, patients, labelled.coding, left_out)
    features = _without_give_aways(_varying(features[used], warnings), outcome, named, warnings)
    patients = find_patients(samples, features, outcome, named=bool(settings.patient), warnings=warnings)
    _check_counts(outcome, patients, labelled.coding, left_out)
    site = roles.site_column(samples.other, settings.site)
    acquisition = samples.acquisition(site)
    duplicates = (*labelled.duplicates, *_repeated_cases(labelled.samples))
    warnings += join_warnings(labelled, left_out, duplicates)
    warnings += _cohort_warnings(outcome, patients, acquisition, settings)
    return Dataset(
        keys=samples.shown_keys,
        features=features,
        outcome=outcome,
        follow_up=None if labelled.follow_up is None else labelled.follow_up[used],
        patients=patients,
        volume=_volume(samples, volume, settings, warnings),
        acquisition=acquisition,
        levels=samples.levels(features.columns),
        target=target,
        coding=labelled.coding,
        regions=samples.regions,
        site_column=site,
        settings_id=roles.settings_id(table),
        left_out=left_out,
        orphans=labelled.orphans,
        duplicates=duplicates,
        warnings=tuple(warnings),
    )


def harmonisable_sites(acquisition: pd.DataFrame) -> pd.Series:
    """The number of samples at each site that has enough for ComBat."""
    sizes = as_key(acquisition.get("site", pd.Series())).value_counts().drop("", errors="ignore")
    return sizes[sizes >= MIN_ROWS_PER_SITE].sort_index()


def _measured_columns(
    table: pd.DataFrame, target: OutcomeColumns, settings: TrainSettings, warnings: list[str]
) -> tuple[list[str], str | None]:
    """The table's feature columns and its volume column."""
    given = [*target.columns, *settings.text_columns]
    taken = {*(find_column(table, name) for name in given), *roles.id_columns(table, settings.id, settings.patient)}
    columns, passed_over = roles.feature_columns(table)
    named = roles.matching(passed_over, settings.include)
    if passed_over := [name for name in passed_over if name not in taken and name not in named]:
        warnings.append(
            f"Not used, since they do not look like image features: {listed(passed_over, 12)}. "
            "To use one, name it with --include."
        )
    volume = find_column(table, settings.volume) if settings.volume else roles.volume_column(table)
    return [name for name in columns if name not in taken], None if volume in taken else volume


def _feature_names(
    samples: Samples, columns: list[str], target: OutcomeColumns, settings: TrainSettings
) -> tuple[list[str], list[str]]:
    """All features to learn from, and those of them that the user named."""
    if unknown := [name for name in settings.regions if name not in samples.regions]:
        raise InputError(f"The table has no region {listed(unknown)}. Its regions are: {listed(samples.regions, 20)}.")
    regions = settings.regions or samples.regions
    names = [f"{region}/{column}" for region in regions for column in columns] if regions else columns
    for pattern in settings.features:
        if not roles.matching(names, [pattern]):
            raise InputError(f"No feature matches '{pattern}'. The features include: {listed(names)}.")
    for wanted in filter(None, (settings.features, settings.stable)):
        names = roles.matching(names, wanted)
    named = [name for pattern in settings.include for name in _included(samples, pattern, target)]
    names = list(dict.fromkeys([*names, *named]))
    for pattern in settings.exclude:
        if not roles.matching([*samples.measured, *samples.other], [pattern]):
            raise InputError(f"No column matches '{pattern}', which is to be excluded. Check its spelling.")
    excluded = set(roles.matching(names, settings.exclude))
    if not (names := [name for name in names if name not in excluded]):
        raise InputError("No feature column is left to learn from. Check --features, or name columns with --include.")
    return names, named


def _included(samples: Samples, pattern: str, target: OutcomeColumns) -> list[str]:
    if measured := roles.matching(samples.measured, [pattern]):
        return measured
    columns = roles.matching(samples.other, [pattern]) or [roles.named_column(samples.other, pattern, "feature")]
    if outcome := {find_column(samples.other, name) for name in target.columns}.intersection(columns):
        raise InputError(f"{listed(outcome)} is the outcome, so it can't be a feature too. Remove it from --include.")
    return [name for column in columns for name in samples.encoded(column)]


def _reasons(labelled: Labelled, features: pd.DataFrame) -> pd.Series:
    """Why each sample is left out, or ""."""
    samples = labelled.samples
    reason = labelled.reason.mask(features.isna().all(axis=1), "it has no feature values")
    reason = reason.mask(samples.failure != "", samples.failure)
    contents = [
        hash(row.tobytes() + each.tobytes()) for row, each in zip(features.to_numpy(), labelled.outcome, strict=True)
    ]
    return reason.mask((reason == "") & samples.keys.assign(content=contents).duplicated(), "it repeats another row")


def _repeated_cases(samples: Samples) -> list[str]:
    """Case IDs on several samples. A table with patient IDs alone repeats them as a matter of course."""
    return list(samples.names[samples.keys.duplicated()].unique()) if samples.case_column else []


def _check_counts(outcome: np.ndarray, patients: np.ndarray, coding: str, left_out: dict[str, list[str]]) -> None:
    if limiting_count(outcome, patients) >= MIN_PATIENTS:
        return
    with_event, without = patients_by_class(outcome, patients)
    problem = "Too few events" if is_survival(outcome) or (with_event and without) else "There is only one class"
    need = "with an event" if is_survival(outcome) else "in each class"
    lost = "".join(f" {len(names)} rows were left out because {why}." for why, names in list(left_out.items())[:3])
    if 0 < 2 * (count := len(np.unique(patients))) < len(patients):
        lost += f" The {len(patients)} rows have {count} patient IDs."
    raise InputError(
        f"{problem}: {with_event} patients have the event and {without} do not ({coding}).{lost} "
        f"Validation needs at least {MIN_PATIENTS} patients {need}. Check the outcome column, or add patients."
    )


def _varying(features: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    if not (varying := varies(features.to_numpy())).any():
        raise InputError("Every feature is constant or empty, so there is nothing to learn from. Check the table.")
    if constant := list(features.columns[~varying]):
        warnings.append(f"Not used, since they are constant or empty ({len(constant)}): {listed(constant, 3)}.")
    return features.loc[:, varying]


def _without_give_aways(
    features: pd.DataFrame, outcome: np.ndarray, named: list[str], warnings: list[str]
) -> pd.DataFrame:
    recoded, near_perfect = leaks.give_aways(features, outcome)
    dropped = [name for name in recoded if name not in named]
    if len(dropped) == features.shape[1]:
        raise InputError(f"The only features, {listed(dropped)}, are the outcome in another coding. Add real features.")
    if dropped:
        warnings.append(f"Not used, since it is the outcome in another coding: {listed(dropped)}.")
    if kept := [name for name in (*recoded, *near_perfect) if name not in dropped]:
        warnings.append(
            f"Possible leak: the outcome is predicted almost perfectly by {listed(kept)} alone. If that was derived "
            "from the outcome, or was not known at the time of the scan, the figures mean nothing: use --exclude."
        )
    return features.drop(columns=dropped)


def _volume(samples: Samples, column: str | None, settings: TrainSettings, warnings: list[str]) -> pd.Series | None:
    """The whole lesion's volume if the table has it, and otherwise that of its first region."""
    name = column or settings.volume
    if column and samples.regions:
        name = f"{'whole' if 'whole' in samples.regions else samples.regions[0]}/{column}"
    if name and varies((volume := samples.values([name])).to_numpy())[0]:
        return volume[name]
    warnings.append(
        "There is no volume column, so the model is not compared with volume alone. Name one with --volume."
    )
    return None


def _cohort_warnings(
    outcome: np.ndarray, patients: np.ndarray, acquisition: pd.DataFrame, settings: TrainSettings
) -> list[str]:
    warnings = [
        f"The cases differ in {name}, which changes texture: {listed(fact.value_counts().index)}."
        for name, column in acquisition.items()
        if (fact := column[column != ""]).nunique() > 1 and not (name == "site" and settings.combat)
    ]
    if settings.combat:
        if len(sizes := harmonisable_sites(acquisition)) < 2:
            raise InputError(
                f"ComBat needs two sites of {MIN_ROWS_PER_SITE} or more cases. Name their column with --site."
            )
        if alone := len(outcome) - sizes.sum():
            warnings.append(f"{alone} rows are not harmonised, since their site is empty or has too few cases.")
    if (count := limiting_count(outcome, patients)) < FEW_PATIENTS:
        who = "have an event" if is_survival(outcome) else "are in the rarer class"
        warnings.append(f"Only {count} patients {who}. Go by the intervals, not by the figures alone.")
    return warnings
