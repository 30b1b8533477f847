"""Repeated measurements of each lesion: from several scans, from several readers, or from perturbed masks."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lungtexture.analysis import CaseResult, Target, analyze
from lungtexture.cohort import Extra, Inputs
from lungtexture.errors import InputError
from lungtexture.features import feature_names
from lungtexture.image.masks import voxels_on
from lungtexture.io.tables import find_column
from lungtexture.models.agreement import MIN_SUBJECTS
from lungtexture.models.data.parsing import as_text, listed
from lungtexture.shells import PERTURBATIONS, perturb
from lungtexture.studies.run import Run, extra_values, patient_ids, region_values

VISIT_COLUMNS = ("visit", "scan", "timepoint", "session", "repeat")
_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Repeats:
    """`values[lesion, repeat, region, column]`. The columns are the features, then the region's volume."""

    kind: str
    names: Sequence[str]
    values: np.ndarray
    patients: np.ndarray

    def __str__(self) -> str:
        return f"{len(self.values)} lesions of {len(set(self.patients))} patients"


def measure_repeats(run: Run) -> Repeats:
    """A patient's rows are only paired as scans if the table or the user says so: they may be different lesions."""
    visits = next(filter(None, (find_column(run.cases.columns, name) for name in VISIT_COLUMNS)), None)
    has_readers = len({case.reader for case in run.cases}) > 1
    has_visits = visits and run.cases.columns[visits].nunique() > 1
    if has_readers and has_visits and not run.options.pairs:
        raise InputError(f"The table has both readers and '{visits}'. Give `pairs=readers` or `pairs=scans`.")
    kind = run.options.pairs or ("readers" if has_readers else "scans" if has_visits else "perturbed")
    if kind == "perturbed":
        if not run.options.pairs:
            text = "No column 'reader' or 'visit' marks repeats, so each mask is perturbed."
            run.note("repeats-perturbed", f"{text} If a patient's rows are scans of one lesion, give `pairs=scans`.")
        return _perturbed(run)
    places = _places(run, kind, visits)
    measured, columns = run.measure(_SHARE, regions=["whole"]), [*feature_names(run.settings.features), "volume_mm3"]
    values = np.stack([region_values(measured, region, columns) for region in run.settings.shells.names], axis=1)
    rows = places.to_numpy(int)
    return _complete(run, Repeats(kind, list(places.columns), values[rows], patient_ids(measured)[rows[:, 0]]))


def _places(run: Run, kind: str, visits: str | None) -> pd.DataFrame:
    """The table's rows as `[lesion, repeat]`, for the commonest repeats: as many as keep the most rows in use."""
    by_reader = [(f"{row.name}, {row.lesion}", row.reader or "") for row in run.cases]
    by_scan = [(", ".join(filter(None, (row.patient or row.name, row.lesion, row.reader))), "") for row in run.cases]
    table = pd.DataFrame(by_reader if kind == "readers" else by_scan, columns=["lesion", "repeat"])
    if kind == "scans":
        labels = as_text(run.cases.columns[visits]) if visits else pd.Series(table.index)
        if visits not in run.cases.carried:  # Dates and free text stay out of the results.
            ranks = pd.Series(pd.factorize(labels, sort=True)[0]).groupby(table["lesion"]).rank(method="dense")
            labels = ranks.astype(int).astype(str)
        table["repeat"] = f"{visits or 'scan'} " + labels
    if (twice := table.duplicated()).any():
        raise InputError(
            f"Several rows have the same patient, lesion and '{visits}': {listed(table['lesion'][twice].unique())}. "
            "Tell a patient's lesions apart in a column 'lesion', with the same name on each scan."
        )
    places = table.reset_index().pivot(index="lesion", columns="repeat", values="index")
    places = places[places.count().sort_values(ascending=False, kind="stable").index]
    complete = places.notna().cummin(axis=1).sum().to_numpy()
    if len(complete) < 2 or complete[1] < MIN_SUBJECTS:
        same = "'case' and 'lesion', and its own 'reader'" if kind == "readers" else "'patient' and 'lesion'"
        raise InputError(
            f"Fewer than {MIN_SUBJECTS} lesions have two {kind}. Give each of a lesion's rows the same {same}. "
            "Or give `pairs=perturbed`."
        )
    count = 2 + int((complete * (complete >= MIN_SUBJECTS) * np.arange(1, len(complete) + 1))[1:].argmax())
    used = places.iloc[:, :count].dropna().sort_index(axis=1)
    if unused := len(table) - used.size:
        run.note("rows-unused", f"{unused} rows are not used, since each lesion needs all of: {listed(used.columns)}.")
    return used


def _perturbed(run: Run) -> Repeats:
    amount_mm = run.options.perturb_mm
    measured = run.measure(_SHARE, regions=["whole"], extra=Extra(measure_perturbed, [amount_mm, run.options.seed]))
    overlap = extra_values(measured, "dice")
    for kind, dice in zip(PERTURBATIONS, overlap.T, strict=True):
        step = f"A {kind} of {amount_mm:g} mm"
        if same := int((dice == 1).sum()):
            text = f"{step} changes no voxel of {same} masks, which flatters their agreement. Raise `perturb_mm=`."
            run.note("perturbation-too-small", text)
        if erased := int((dice == 0).sum()):
            run.note("perturbation-too-large", f"{step} erases {erased} masks. Lower `perturb_mm=` to keep them.")
    names = ["as given", *(f"{kind} {amount_mm:g} mm" for kind in PERTURBATIONS)]
    return _complete(run, Repeats("perturbed", names, extra_values(measured, "values"), patient_ids(measured)))


def measure_perturbed(inputs: Inputs, result: CaseResult, parameters: Sequence[Any]) -> Mapping[str, Any]:
    """The `Extra` with the lesion's values, then those of each perturbation, and its Dice. An erased mask's is 0."""
    (amount_mm, seed), lesion, settings = parameters, result.lesions[0], result.settings
    seed = zlib.crc32(f"{seed} {inputs.case.key}".encode())
    columns = [*lesion.features["whole"], "volume_mm3"]
    values = np.full((1 + len(PERTURBATIONS), len(settings.shells.names), len(columns)), np.nan)
    values[0], dice = [[row[name] for name in columns] for row in result.rows()], np.zeros(len(PERTURBATIONS))
    for place, kind in enumerate(PERTURBATIONS):
        try:
            mask = perturb(lesion.mask, kind, amount_mm, seed)
        except InputError:
            continue
        target = Target(mask=mask, line=lesion.line)
        again = analyze(inputs.ct, target, settings, lung=inputs.lung, others=inputs.others, threads=1)
        values[1 + place] = [[row[name] for name in columns] for row in again.rows()]
        tight = mask.tight()
        shared = np.count_nonzero(tight.array & voxels_on(tight.grid, lesion.mask))
        dice[place] = 2 * shared / (mask.count() + lesion.mask.count())
    return {"values": values, "dice": dice}


def _complete(run: Run, repeats: Repeats) -> Repeats:
    whole = run.settings.shells.names.index("whole")
    complete = np.isfinite(repeats.values[:, :, whole, -1]).all(axis=1)
    if lacking := int((~complete).sum()):
        run.note("lesions-left-out", f"{lacking} lesions are left out, since a repeat could not be measured.")
    if len(set(repeats.patients[complete])) < MIN_SUBJECTS:
        raise InputError(f"Fewer than {MIN_SUBJECTS} patients have a lesion with all its repeats. Add patients.")
    return replace(repeats, values=repeats.values[complete], patients=repeats.patients[complete])
