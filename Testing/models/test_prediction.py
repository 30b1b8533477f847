import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from lungtexture.errors import InputError
from lungtexture.models import Model, predict, score_lesions, train
from Testing.models.cohorts import SURVIVAL, cohort, own_table

QUICK = {"repeats": 1, "folds": 3, "inner_folds": 3}
NEW = own_table(seed=5)


@pytest.fixture(scope="module")
def model():
    return train(own_table(60), label="suspicious", settings={**QUICK, "strongest": 1}).model


def test_an_external_cohort_is_measured_against_its_outcomes_and_against_volume(model):
    outcomes = NEW[["case", "suspicious"]].drop_duplicates().rename(columns={"suspicious": "truth"})
    result = predict(model, NEW.drop(columns="suspicious"), outcomes=outcomes, label="truth")
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(outcomes["truth"], result.table["score"]))
    volume = NEW["volume_mm3"][NEW["region"] == "whole"]
    assert result.metrics["baseline"]["auc"] == pytest.approx(
        roc_auc_score(outcomes["truth"], model.volume_sign * volume)
    )
    assert result.metrics["accuracy"] == pytest.approx(
        np.mean(result.table["above_threshold"].to_numpy() == outcomes["truth"])
    )
    assert result.metrics["external"]
    assert predict(model, NEW.drop(columns="suspicious")).metrics is None


def test_training_cases_are_recognised_under_other_names(model):
    result = predict(model, own_table(60).assign(case=lambda table: "x" + table["case"]))
    assert not result.metrics["external"]
    assert "trained on 60 of these cases" in result.warnings[0]


def test_a_cohort_is_not_called_external_where_training_cases_could_not_be_recognised(model):
    result = predict(model, own_table(60).drop(columns="stat_mean"))
    assert result.metrics["external"] is None
    assert "could not be checked whether the model was trained on these" in result.warnings[-1]


@pytest.mark.parametrize(("label", "words"), [(1, "could not be measured"), (7, "was not measured")])
def test_unusable_outcomes_in_the_table_do_not_stop_the_scores(model, label, words):
    result = predict(model, NEW.assign(suspicious=label))
    assert (result.unscored, result.metrics) == (0, None)
    assert words in result.warnings[-1]


def test_a_probability_needs_a_stated_prevalence_and_follows_it(model):
    assert "probability" not in predict(model, NEW).table
    enriched, clinic = (predict(model, NEW, prevalence=share).table["probability"] for share in (0.5, 0.1))
    np.testing.assert_allclose(logit(clinic) - logit(enriched), logit(0.1))
    with pytest.raises(InputError, match=r"For 10%, give 0\.1"):
        predict(model, NEW, prevalence=10)


def test_what_the_model_has_not_seen_is_flagged(model):
    table = own_table(60)[:12].assign(stat_mean=0.0).drop(index=7)
    table.loc[1, "cm_joint_entr"] = 40
    table.loc[3:5, "kernel"] = "B30f"
    failed = pd.DataFrame([{"case": "C99", "lesion": "lesion-1", "status": "failed: no CT"}])
    result = predict(model, pd.concat([table, failed]))
    assert result.table["flags"].tolist() == [
        "Outside the training range in 1 of 1 features, most in outer/cm_joint_entr.",
        "The kernel 'B30f' was not seen in training.",
        "No score, since most features are missing: outer/cm_joint_entr (1 of 1 features).",
        "",
        "No score, since its extraction failed.",
    ]
    assert result.table["score"].notna().tolist() == result.table["above_threshold"].notna().tolist() == [1, 1, 0, 1, 0]


def test_a_model_of_given_masks_flags_a_lesion_that_was_outlined_from_a_line():
    model = train(own_table().assign(outline="mask"), label="suspicious", settings=QUICK).model
    flags = predict(model, NEW[:9].assign(outline=np.repeat(["mask", "graphcut", "corrected"], 3))).table["flags"]
    assert flags.str.contains("The outline '.*' was not seen").tolist() == [False, True, False]


def test_one_lesion_scores_as_it_does_in_a_cohort(model):
    (lesion,) = score_lesions(model, NEW[3:6].drop(columns=["stat_mean", "suspicious"]))
    assert lesion.score == predict(model, NEW).table["score"][1]
    assert (lesion.lesion, lesion.threshold, lesion.training_prevalence) == ("lesion-1", model.threshold, 0.5)
    assert lesion.above_threshold is (lesion.score > model.threshold)
    assert lesion.performance.startswith(f"Cross-validated AUC {model.validated.concordance} in 60 patients")
    assert json.loads(json.dumps(asdict(lesion), allow_nan=False))["probability"] is None
    (without_region,) = score_lesions(model, NEW[:1], prevalence=0.1)
    assert (without_region.score, without_region.above_threshold, without_region.probability) == (None, None, None)


def test_a_survival_model_flags_an_unseen_site_and_an_imputed_value():
    table = cohort(60, follow_up=True).assign(Centre=["A", "B"] * 30, sex=["f", "m", "m"] * 20)
    settings = {**QUICK, "combat": True, "strongest": "all", "include": ["sex"]}
    model = train(table, **SURVIVAL, settings=settings).model
    new = cohort(40, follow_up=True, seed=1).assign(Centre=["C"] + ["a"] * 39, sex=["M"] * 38 + ["male", None])
    result = predict(model, new.rename(columns=str.upper))
    assert "The site 'C' was unseen or rare in training, so it is not harmonised." in result.table["flags"][0]
    assert "Filled with training medians: sex=m" in result.table["flags"][39]
    assert result.table["flags"].str.contains("The sex 'male' was not seen").tolist() == [0] * 38 + [1, 0]
    assert result.table["flags"].str.contains("site").sum() == 1
    assert result.metrics["c_index"] > 0.7
    assert result.metrics["log_rank"]["p_value"] < 0.05
    with pytest.raises(InputError, match="survival model gives no probability"):
        predict(model, new, prevalence=0.1)
    with pytest.raises(InputError, match="several regions per lesion"):
        predict(model, pd.concat([new.assign(region="a"), new.assign(region="b")]))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (NEW.assign(settings_id="s9"), r"other settings \(s9\) than the model's \(s0123\)"),
        (NEW.drop(columns="cm_joint_entr"), "lacks features that the model needs: outer/cm_joint_entr"),
        (NEW.drop(columns="region"), "no column 'region'"),
    ],
)
def test_refusals(model, table, message):
    with pytest.raises(InputError, match=message):
        predict(model, table)


def test_unknown_settings_are_warned_of_and_pyradiomics_settings_are_checked(model):
    assert "does not record its extraction settings" in predict(model, NEW.drop(columns="settings_id")).warnings[0]
    table = cohort().rename(columns={"f0": "original_glcm_Idm"})
    theirs = train(table.assign(diagnostics_Configuration_Settings="{'binWidth': 25}"), label="label", settings=QUICK)
    with pytest.raises(InputError, match="other settings"):
        predict(theirs.model, table.assign(diagnostics_Configuration_Settings="{'binWidth': 5}"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.pop("format"), "not a LungTexture model"),
        (lambda file: file.update(version=3), "later LungTexture"),
        (lambda file: file.pop("scorer"), r"damaged \(scorer"),
        (lambda file: file["features"].pop(), "does not fit its numbers"),
        (lambda file: file["scorer"]["stages"].pop(), "do not end in one score"),
        (lambda file: file["scorer"]["stages"][-1]["weights"].append(1.0), "stage 'linear' does not fit"),
        (lambda file: file["scorer"]["stages"][-1].update(weights=[float("nan")]), "finite numbers"),
        (lambda file: file["scorer"]["stages"][-1].update(type="pickle"), "damaged"),
        (lambda file: file["scorer"]["stages"][-2].update(columns=[-1]), "stage 'keep' does not fit"),
    ],
)
def test_a_damaged_or_later_model_is_refused(model, damage, message):
    content = model.model_dump(mode="json")
    damage(content)
    with pytest.raises(InputError, match=message):
        Model.from_dict(content)
