"""`predict`: apply a saved model, flag what it has not seen, and score an external cohort."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lungtexture import identity
from lungtexture.columns import LIST_SEPARATOR
from lungtexture.errors import InputError
from lungtexture.io.tables import find_column, plain_name
from lungtexture.models.data import roles, timing
from lungtexture.models.data.joining import Labelled, OutcomeColumns, label_samples
from lungtexture.models.data.missing import without_codes
from lungtexture.models.data.parsing import as_key, as_levels, as_loose_key, listed
from lungtexture.models.data.patients import find_trained
from lungtexture.models.data.samples import FAILED, Samples, read_samples, table_notes, tidy
from lungtexture.models.evaluation.concordance import concordance
from lungtexture.models.evaluation.curves import log_rank, risk_groups
from lungtexture.models.evaluation.metrics import performance_as_json
from lungtexture.models.evaluation.performance import Performance
from lungtexture.models.model import FINGERPRINT_FEATURES, Model, fingerprints, learner_inputs
from lungtexture.models.settings import window
from lungtexture.notes import Note, Severity, ranked

TRAINED_ON = Note("trained-on", "The model was trained on this patient, so its score is optimistic.")
_SHARE_OUTSIDE = 0.1
_FAR_OUTSIDE = 0.5


@dataclass(frozen=True, eq=False)
class Prediction:
    """`table` has a row per lesion: its IDs, `score`, `threshold`, `above_threshold`, `flags`, perhaps `probability`.

    `performance` and `metrics` are there when the outcomes are known. `flags` holds each row's flags as notes.
    """

    table: pd.DataFrame
    performance: Performance | None
    metrics: dict[str, Any] | None
    warnings: tuple[Note, ...]
    flags: list[list[Note]]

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
    flags: tuple[Note, ...]


def predict(
    model: Model,
    table: pd.DataFrame,
    *,
    outcomes: pd.DataFrame | None = None,
    label: str | None = None,
    time: str | None = None,
    event: str | None = None,
    positive: str | None = None,
    prevalence: float | None = None,
    months: str | tuple[float, float] | None = None,
    extraction: identity.Content | None = None,
) -> Prediction:
    """Score each lesion of a feature table. If it or `outcomes` holds the model's outcome, measure the model on it.

    `label`, `time`, `event` and `positive` are for outcomes that are named or coded otherwise than in training.
    A probability is added only for a stated `prevalence`, the share of events among patients like these.
    Scans far from the months since SABR of the training scans get no score; `months` gives another window.
    With `extraction`, the content of the table's `settings.json`, the model also applies under other settings,
    as long as its features mean the same.
    """
    notes, table = table_notes(table, outcomes), tidy(table)
    if prevalence is not None and not 0 < prevalence < 1:
        raise InputError(f"The prevalence is {prevalence:g}, but must lie between 0 and 1. For 10%, give 0.1.")
    if prevalence is not None and model.scorer.calibration is None:
        raise InputError("A survival model gives no probability. Leave out the prevalence, or train with a horizon.")
    notes += [*model.warnings, *_check_settings(model, table, extraction)]
    samples = _samples(model, table)
    named = {"label": label, "time": time, "event": event, "positive": positive}
    named = {key: str(value) for key, value in named.items() if value is not None}
    labelled = _labelled(samples, model.target, named, outcomes, notes)
    samples = labelled.samples if labelled else samples
    features = without_codes(_features(model, samples), notes, np.stack([model.low, model.high]))
    by_id, unchecked = find_trained(samples, model.training_ids)
    site = model.site_column and find_column(samples.other, model.site_column)
    facts = samples.facts(site or roles.role_column(samples.other, "site"), model.acquisition.keys() - {"site"})
    flags = [[TRAINED_ON] if known else [] for known in by_id | np.isin(fingerprints(features), model.training_rows)]
    for row, flag in (*_doubts(model, samples, features), *_unseen(model, facts), *_timing(model, samples, months)):
        flags[row].append(flag)
    scored = np.array([all(flag.severity < Severity.SERIOUS for flag in row) for row in flags])
    scores = np.where(scored, model.scorer.score(learner_inputs(features, facts, model.harmonised_sites)), np.nan)

    result = samples.shown_keys.reset_index(drop=True).assign(score=scores, threshold=model.threshold)
    result["above_threshold"] = pd.Series(scores > model.threshold, dtype="Int64").where(scored)
    if prevalence is not None and (calibration := model.scorer.calibration):
        result["probability"], result["prevalence"] = calibration.probability(scores, prevalence), prevalence
    result["flags"] = [LIST_SEPARATOR.join(row) for row in flags]
    if flagged := [name for name, row in zip(samples.names, flags, strict=True) if set(row) - {TRAINED_ON}]:
        text = f"{len(flagged)} of {len(flags)} cases are flagged (see the column 'flags'): {listed(flagged)}."
        notes.append(Note("flagged-cases", text))
    if trained_on := sum(TRAINED_ON in row for row in flags):
        text = f"The model was trained on {trained_on} of these cases, so this is no external validation."
        text += " If other patients have the same IDs, rename them." * bool(by_id.any())
        notes.append(Note("not-external", text))
    performance, metrics = _evaluate(model, labelled, scores, notes) if labelled else (None, None)
    if metrics:
        if not (model.training_rows and features.iloc[:, :FINGERPRINT_FEATURES].notna().any().all()):
            unchecked = unchecked or "there are too few features to know them under other IDs"
        if unchecked and not trained_on:
            text = f"It could not be checked whether the model was trained on these patients, since {unchecked}."
            notes.append(Note("external-unknown", text))
        metrics |= {"external": False if trained_on else None if unchecked else True, "warnings": notes}
    return Prediction(result, performance, metrics, tuple(notes), flags)


def score_lesions(
    model: Model, table: pd.DataFrame, *, prevalence: float | None = None, extraction: identity.Content | None = None
) -> list[LesionScore]:
    """The results for the rows of one analysed case (`CaseResult.table()`). The options are those of `predict`."""
    prediction = predict(model, table, prevalence=prevalence, extraction=extraction)
    general = [*model.warnings, *_check_settings(model, tidy(table), extraction)]
    rows = prediction.table.astype(object).where(prediction.table.notna(), None).to_dict("records")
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
            flags=ranked([*flags, *general]),
        )
        for row, flags in zip(rows, prediction.flags, strict=True)
    ]


def _check_settings(model: Model, table: pd.DataFrame, extraction: identity.Content | None) -> list[Note]:
    """Refuse features that mean something else than the model's, and say how those differ that only scatter."""
    found, cure = roles.settings_id(table), "Extract them again with the extraction.json that lies beside the model."
    older = identity.older_outlines(model.extraction, model.acquisition.get("outline", ()), "The model's training")
    if model.extraction and extraction:
        differences = identity.differences(
            identity.upgraded(model.extraction, model.acquisition.get("outline", ())),
            identity.upgraded(extraction, set(table.get("outline", ()))),
            {name.partition("/")[0] for name in model.used_features if model.column_of(name) != name},
            set(map(model.column_of, model.used_features)),
        )
        if grave := [str(each) for each in differences if each.changes_meaning]:
            raise InputError(f"These features do not mean what the model's did: {'; '.join(grave)}. {cure}")
        text = "The features may scatter more than in training"
        return [*older, *(Note("other-settings", f"{text}: {each}.") for each in differences)]
    if model.settings_id in (found, roles.settings_id(table, with_label=True)):
        return [*older]
    if found and model.settings_id:
        raise InputError(
            f"The features were extracted with other settings ({found}) than the model's ({model.settings_id}), and "
            f"without the settings.json of both it is not known what differs. {cure}"
        )
    text = f"The {'model' if found else 'table'} does not record its extraction settings, so they could not be checked."
    return [Note("settings-unchecked", text)]


def _samples(model: Model, table: pd.DataFrame) -> Samples:
    """The table's samples, with its feature columns spelt as the model spells them."""
    names = [name for name in (*model.features, model.volume) if name]
    wanted = dict.fromkeys(column for name in names if (column := model.column_of(name)) != name or not model.regions)
    spelling = {plain_name(name): name for name in wanted if name not in table}
    table = table.rename(columns=lambda name: name if name in wanted else spelling.get(plain_name(name), name))
    settings = model.training_settings
    case, patient, region = (name and find_column(table, name) for name in (settings.id, settings.patient, "region"))
    if model.regions and region is None:
        raise InputError(f"The model needs the regions {listed(model.regions)}, but the table has no column 'region'.")
    if not model.regions and region and table[region].nunique() == 1:
        table = table.drop(columns=region)
    if not (measured := [name for name in wanted if name in table]):
        roles.check_upright(table)
    samples = read_samples(table, measured, case=case, patient=patient, by_region=bool(model.regions))
    if samples.regions and not model.regions:
        raise InputError("The table has several regions per lesion, but the model knows of none. Keep one region.")
    return samples


def _features(model: Model, samples: Samples) -> pd.DataFrame:
    """All the model's features. Those that it does not use, and those of a region that no lesion has, may be absent."""
    others = {name.casefold() for name in samples.other}
    known = [name for name in model.features if name in samples.measured or name.partition("=")[0].casefold() in others]
    absent = tuple(f"{name}/" for name in model.regions if name not in samples.regions and not samples.measured.empty)
    lacking = sorted(name for name in set(model.used_features).difference(known) if not name.startswith(absent))
    if lacking and (samples.reason != FAILED).any():
        raise InputError(f"The table lacks features that the model needs: {listed(lacking)}. Extract them as before.")
    return samples.values(known, model.acquisition).reindex(columns=list(model.features))


def _doubts(model: Model, samples: Samples, features: pd.DataFrame) -> Iterator[tuple[int, Note]]:
    """Flags on the samples' values. A serious one withholds the score.

    With many features, a new case lies a little beyond the training range in a few as a matter of course. So it is
    flagged when it does so in more than a tenth of them, or in any by more than half the range.
    """
    used = model.scorer.used_columns()
    names, values, low, high = features.columns[used], features.to_numpy()[:, used], model.low[used], model.high[used]
    beyond = np.fmax(low - values, values - high) / np.where(high > low, high - low, 1)
    for row, (reason, excess) in enumerate(zip(samples.reason, beyond, strict=True)):
        if reason == FAILED:
            yield row, Note("extraction-failed", f"No score, since {FAILED}.", Severity.SERIOUS)
            continue
        if len(absent := names[np.isnan(excess)]):
            which = f"{listed(absent, 3)} ({len(absent)} of {len(used)} features)."
            few = Note("imputed", f"Filled with training medians: {which}")
            most = Note("mostly-missing", f"No score, since most features are missing: {which}", Severity.SERIOUS)
            yield row, most if 2 * len(absent) > len(used) else few
        if (outside := (excess > 1e-9).sum()) > _SHARE_OUTSIDE * len(used) or (excess > _FAR_OUTSIDE).any():
            worst = names[np.nanargmax(excess)]
            text = f"Outside the training range in {outside} of {len(used)} features, most in {worst}."
            yield row, Note("outside-range", text)


def _unseen(model: Model, facts: pd.DataFrame) -> Iterator[tuple[int, Note]]:
    for name, seen in model.acquisition.items():
        column = facts.get(name, pd.Series("", facts.index))
        keys = as_key(column) if name == "site" else as_levels(column, seen)
        for row, (fact, key) in enumerate(zip(column, keys, strict=True)):
            if name == "site" and model.harmonised_sites and key not in model.harmonised_sites:
                text = f"The site '{fact or 'unknown'}' was unseen or rare in training, so it is not harmonised."
                yield row, Note("not-harmonised", text)
            elif key and key not in seen:
                yield row, Note("unseen-value", f"The {name} '{fact}' was not seen in training.")


def _timing(model: Model, samples: Samples, stated: str | tuple[float, float] | None) -> Iterator[tuple[int, Note]]:
    yield from timing.contradictions(samples).items()
    if not (span := window(stated) if stated is not None else model.months):
        return
    low, high = span if stated is not None else timing.widened(span)
    holds = f"model is for scans at {timing.in_words(span)}"
    for row, (months, reason) in enumerate(zip(timing.months_of(samples), samples.reason, strict=True)):
        if np.isnan(months) and reason != FAILED:
            yield row, Note("months-unknown", f"The {holds}, and this scan's months are not given.")
        elif months < low or months > high:
            text = f"No score, since the {holds}, and this one is at {months:g}."
            yield row, Note("outside-months", text, Severity.SERIOUS)


def _labelled(
    samples: Samples, target: OutcomeColumns, named: dict[str, Any], outcomes: pd.DataFrame | None, notes: list[Note]
) -> Labelled | None:
    """Outcomes that merely ride along in the table are no reason to refuse the scores."""
    if outcomes is not None or named:
        # The value that meant the event in one column may mean the opposite in another.
        renamed = plain_name(named.get("label") or named.get("event") or "") not in ("", plain_name(target.columns[-1]))
        return label_samples(samples, target.changed({"positive": None} | named if renamed else named), outcomes)
    if not all(find_column(samples.other, name) for name in target.columns):
        return None
    try:
        return label_samples(samples, target)
    except InputError as error:
        notes.append(Note("not-measured", f"The model was not measured against the table's outcomes. {error}"))
        return None


def _evaluate(
    model: Model, labelled: Labelled, scores: np.ndarray, notes: list[Note]
) -> tuple[Performance | None, dict[str, Any] | None]:
    samples = labelled.samples.leaving_out(np.isnan(scores), "it has no score")
    labelled, scores = labelled.only(samples), scores[samples.usable]
    samples, outcome = labelled.samples, labelled.outcome
    notes += [*labelled.warnings, *labelled.accounts()]
    if not len(scores) or np.isnan(concordance(outcome, scores)):
        text = "The model could not be measured: that needs scored cases with and without the event."
        notes.append(Note("not-measured", text))
        return None, None
    patients = as_loose_key(samples.keys["patient"])
    performance, baseline, test = Performance.of_fixed_model(outcome, scores - model.threshold, patients), None, None
    volume = without_codes(samples.measured.reindex(columns=[model.volume]), []).iloc[:, 0]
    if volume.notna().any():
        sizes = model.volume_sign * (volume - volume.median()).fillna(0)
        baseline = Performance.of_fixed_model(outcome, sizes, patients)
    if labelled.follow_up is not None:
        test = log_rank(*risk_groups(labelled.follow_up, performance.scores, performance.patients))
    return performance, performance_as_json(performance, baseline, model.volume, test) | labelled.as_json()
