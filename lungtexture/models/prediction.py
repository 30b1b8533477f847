"""`predict`: apply a saved model, flag what it has not seen, and score an external cohort."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lungtexture.columns import LIST_SEPARATOR
from lungtexture.errors import InputError
from lungtexture.io.tables import find_column
from lungtexture.models.data import roles
from lungtexture.models.data.joining import Labelled, OutcomeColumns, join_warnings, label_samples
from lungtexture.models.data.parsing import as_key, as_loose_key, as_text, listed
from lungtexture.models.data.samples import Samples, read_samples, tidy
from lungtexture.models.evaluation.concordance import concordance
from lungtexture.models.evaluation.curves import log_rank, risk_groups
from lungtexture.models.evaluation.metrics import performance_as_json
from lungtexture.models.evaluation.performance import Performance
from lungtexture.models.model import FINGERPRINT_FEATURES, Model, fingerprints, learner_inputs

TRAINED_ON = "The model was trained on this case, so its score is optimistic."
_SHARE_OUTSIDE = 0.1
_FAR_OUTSIDE = 0.5


@dataclass(frozen=True, eq=False)
class Prediction:
    """`table` has a row per lesion: its IDs, `score`, `threshold`, `above_threshold`, `flags`, perhaps `probability`.

    `performance` and `metrics` are there when the outcomes are known.
    """

    table: pd.DataFrame
    performance: Performance | None
    metrics: dict[str, Any] | None
    warnings: tuple[str, ...]

    @property
    def unscored(self) -> int:
        return int(self.table["score"].isna().sum())


@dataclass(frozen=True)
class LesionScore:
    """One lesion's result, with what a reader needs to weigh it. `dataclasses.asdict` makes it fit for JSON.

    `score` is None where the flags say why. `probability` is given only at a stated `prevalence`.
    """

    lesion: str
    outcome: str
    score: float | None
    threshold: float
    above_threshold: bool | None
    training_prevalence: float
    performance: str
    prevalence: float | None
    probability: float | None
    flags: tuple[str, ...]


def predict(
    model: Model,
    table: pd.DataFrame,
    *,
    outcomes: pd.DataFrame | None = None,
    target: Mapping[str, str | None] | None = None,
    prevalence: float | None = None,
) -> Prediction:
    """Score each lesion of a feature table. If it or `outcomes` holds the model's outcome, measure the model on it.

    `target` gives other names for `label`, or `time` and `event`, or another `positive` value. A probability is
    added only for a stated `prevalence`, the share of events among patients like these.
    """
    table = tidy(table)
    _check_prevalence(model, prevalence)
    warnings = [*model.warnings, *_check_settings(model, table)]
    samples = _samples(model, table)
    changes = {key: value for key, value in (target or {}).items() if value}
    labelled = _labelled(samples, model.target.changed(changes), outcomes, wanted=bool(changes), warnings=warnings)
    samples = labelled.samples if labelled else samples
    features = _features(model, samples)
    site = model.site_column and find_column(samples.other, model.site_column)
    acquisition = samples.acquisition(site or roles.site_column(samples.other, None))
    scores = model.scorer.score(learner_inputs(features, acquisition, model.harmonised_sites))
    flags, scored = _flags(model, samples, features, acquisition)
    scores = np.where(scored, scores, np.nan)

    result = samples.shown_keys.assign(score=scores, threshold=model.threshold)
    result["above_threshold"] = pd.Series(scores > model.threshold, result.index, dtype="Int64").where(scored)
    if prevalence is not None and model.scorer.calibration:
        result = result.assign(
            probability=model.scorer.calibration.probability(scores, prevalence), prevalence=prevalence
        )
    result["flags"] = [LIST_SEPARATOR.join(row) for row in flags]
    if flagged := [name for name, row in zip(samples.names, flags, strict=True) if set(row) - {TRAINED_ON}]:
        warnings.append(
            f"{len(flagged)} of {len(flags)} cases are flagged (see the column 'flags'): {listed(flagged)}."
        )
    if trained_on := sum(TRAINED_ON in row for row in flags):
        warnings.append(f"The model was trained on {trained_on} of these cases, so this is no external validation.")
    performance, metrics = _evaluate(model, labelled, scores, warnings) if labelled else (None, None)
    if metrics:
        external = False if trained_on else _knows_training_cases(model, features) or None
        if external is None:
            warnings.append("It could not be checked whether the model was trained on these cases. Make sure of that.")
        metrics |= {"external": external, "warnings": warnings}
    return Prediction(result.reset_index(drop=True), performance, metrics, tuple(warnings))


def score_lesions(model: Model, table: pd.DataFrame, *, prevalence: float | None = None) -> list[LesionScore]:
    """The results for the rows of one analysed case (`CaseResult.table()`), which used `model.extraction`."""
    general = (*model.warnings, *_check_settings(model, tidy(table)))
    rows = predict(model, table, prevalence=prevalence).table
    return [
        LesionScore(
            lesion=row.get("lesion") or row["case"],
            outcome=model.target.title,
            score=row["score"],
            threshold=model.threshold,
            above_threshold=None if row["score"] is None else bool(row["above_threshold"]),
            training_prevalence=model.validated.prevalence,
            performance=str(model.validated),
            prevalence=prevalence,
            probability=row.get("probability"),
            flags=(*filter(None, row["flags"].split(LIST_SEPARATOR)), *general),
        )
        for row in rows.astype(object).where(rows.notna(), None).to_dict("records")
    ]


def _knows_training_cases(model: Model, features: pd.DataFrame) -> bool:
    return bool(model.training_rows and features.iloc[:, :FINGERPRINT_FEATURES].notna().any().all())


def _check_prevalence(model: Model, prevalence: float | None) -> None:
    if prevalence is None:
        return
    if not 0 < prevalence < 1:
        raise InputError(f"The prevalence is {prevalence:g}, but must lie between 0 and 1. For 10%, give 0.1.")
    if model.scorer.calibration is None or model.validated.brier is None:
        raise InputError("A survival model gives no probability. Leave out the prevalence, or train with a horizon.")


def _check_settings(model: Model, table: pd.DataFrame) -> list[str]:
    found = roles.settings_id(table)
    if found and model.settings_id and found != model.settings_id:
        raise InputError(
            f"The features were extracted with other settings ({found}) than the model's ({model.settings_id}), so "
            "its scores would mean nothing. Extract them again with the extraction.json that lies beside the model."
        )
    if found == model.settings_id:
        return []
    return [
        f"The {'model' if found else 'table'} does not record its extraction settings, so they could not be checked."
    ]


def _column_of(model: Model, feature: str) -> str:
    return next((feature[len(region) + 1 :] for region in model.regions if feature.startswith(f"{region}/")), feature)


def _samples(model: Model, table: pd.DataFrame) -> Samples:
    """The table's samples, with its feature columns spelt as the model spells them."""
    names = [name for name in (*model.features, model.volume) if name]
    own = [name for name in names if not model.regions or _column_of(model, name) != name]
    wanted = dict.fromkeys(_column_of(model, name) for name in own)
    spelling = {name.casefold(): name for name in wanted if name not in table}
    table = table.rename(columns=lambda name: name if name in wanted else spelling.get(name.casefold(), name))
    case, patient = (
        name and find_column(table, name) for name in (model.training_settings.id, model.training_settings.patient)
    )
    region = find_column(table, "region")
    if model.regions and region is None:
        raise InputError(f"The model needs the regions {listed(model.regions)}, but the table has no column 'region'.")
    measured = [name for name in wanted if name in table]
    if not model.regions and region and table[region].nunique() == 1:
        table = table.drop(columns=region)
    samples = read_samples(table, measured, case=case, patient=patient, by_region=bool(model.regions))
    if samples.regions and not model.regions:
        raise InputError("The table has several regions per lesion, but the model knows of none. Keep one region.")
    return samples


def _features(model: Model, samples: Samples) -> pd.DataFrame:
    """All the model's features. Those that it does not use, and those of a region that no lesion has, may be absent."""
    present = {name.partition("/")[0] for name in samples.measured}
    others = {name.casefold() for name in samples.other}
    known = [name for name in model.features if name in samples.measured or name.partition("=")[0].casefold() in others]
    lacking = [
        name
        for name in sorted(set(model.used_features).difference(known))
        if _column_of(model, name) == name or name.partition("/")[0] in present or samples.measured.empty
    ]
    if lacking and (samples.failure == "").any():
        raise InputError(
            f"The table lacks features that the model needs: {listed(lacking)}. Extract them as in training."
        )
    return samples.values(known).reindex(columns=list(model.features))


def _flags(
    model: Model, samples: Samples, features: pd.DataFrame, acquisition: pd.DataFrame
) -> tuple[list[list[str]], np.ndarray]:
    """Each sample's flags, and whether it gets a score.

    With many features, a new case lies a little beyond the training range in a few as a matter of course. So it is
    flagged when it does so in more than a tenth of them, or in any by more than half the range.
    """
    used = model.scorer.used_columns()
    names, values, low, high = features.columns[used], features.to_numpy()[:, used], model.low[used], model.high[used]
    missing, beyond = np.isnan(values), np.fmax(low - values, values - high) / np.where(high > low, high - low, 1)
    scored = (2 * missing.sum(axis=1) <= len(used)) & (samples.failure == "").to_numpy()
    training_rows = set(model.training_rows)
    flags: list[list[str]] = [[TRAINED_ON] * (each in training_rows) for each in fingerprints(features)]
    for row, (failure, absent, excess) in enumerate(zip(samples.failure, missing, beyond, strict=True)):
        outside = excess > 1e-9
        if failure:
            flags[row] = [f"No score, since extraction {failure}"]
        elif absent.any():
            cure = "Filled with training medians" if scored[row] else "No score, since most features are missing"
            flags[row].append(f"{cure}: {listed(names[absent][:4], 3)} ({absent.sum()} of {len(used)} features).")
        if outside.sum() > _SHARE_OUTSIDE * len(used) or (excess > _FAR_OUTSIDE).any():
            worst = names[np.nanargmax(excess)]
            flags[row].append(
                f"Outside the training range in {outside.sum()} of {len(used)} features, most in {worst}."
            )
    for row, flag in _unseen(model, samples, acquisition):
        flags[row].append(flag)
    return flags, scored


def _unseen(model: Model, samples: Samples, acquisition: pd.DataFrame) -> Iterator[tuple[int, str]]:
    for name, seen in model.acquisition.items():
        column = find_column(samples.other, name)
        facts = acquisition.get(name, as_text(samples.other[column]) if column else pd.Series("", acquisition.index))
        harmonised = name == "site" and bool(model.harmonised_sites)
        for row, (fact, key) in enumerate(zip(facts, as_key(facts), strict=True)):
            if harmonised and key not in model.harmonised_sites:
                yield row, f"The site '{fact or 'unknown'}' was unseen or rare in training, so it is not harmonised."
            elif key and key not in seen:
                yield row, f"The {name} '{fact}' was not seen in training."


def _labelled(
    samples: Samples, target: OutcomeColumns, outcomes: pd.DataFrame | None, *, wanted: bool, warnings: list[str]
) -> Labelled | None:
    """Outcomes that merely ride along in the table are no reason to refuse the scores."""
    if outcomes is not None or wanted:
        return label_samples(samples, target, outcomes)
    if not all(find_column(samples.other, name) for name in target.columns):
        return None
    try:
        return label_samples(samples, target)
    except InputError as error:
        warnings.append(f"The model was not measured against the table's outcomes. {error}")
        return None


def _evaluate(
    model: Model, labelled: Labelled, scores: np.ndarray, warnings: list[str]
) -> tuple[Performance | None, dict[str, Any] | None]:
    reason = labelled.reason.mask(np.isnan(scores), "it has no score")
    used = (reason == "").to_numpy()
    samples, outcome = labelled.samples[used], labelled.outcome[used]
    left_out = labelled.left_out(reason)
    warnings += join_warnings(labelled, left_out, labelled.duplicates)
    if not used.any() or np.isnan(concordance(outcome, scores[used])):
        warnings.append("The model could not be measured: that needs scored cases with and without the event.")
        return None, None
    patients = as_loose_key(samples.keys["patient"])
    performance = Performance.of_fixed_model(outcome, scores[used] - model.threshold, patients)
    baseline = test = None
    if model.volume in samples.measured and (volume := samples.measured[model.volume]).notna().any():
        centred = (volume - volume.median()).fillna(0)
        baseline = Performance.of_fixed_model(outcome, model.volume_sign * centred, patients)
    if labelled.follow_up is not None:
        test = log_rank(*risk_groups(labelled.follow_up[used], performance.scores, performance.patients))
    lists = {"left_out": left_out, "orphans": list(labelled.orphans), "duplicates": list(labelled.duplicates)}
    return performance, performance_as_json(performance, baseline, model.volume, test) | {
        "coding": labelled.coding,
        **lists,
    }
