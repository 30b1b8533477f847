from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lungtexture as lt
from lungtexture.studies import demo, sabr_recurrence
from lungtexture.studies.run import Run

pytestmark = pytest.mark.usefixtures("quick")


def run(cases, folder, **options):
    return lt.study("sabr-recurrence", cases, folder / "out", **{"repeats": 50, "label": "recurrence", **options})


def test_an_effect_in_the_halo_is_found_and_one_in_the_lesion_is_not(cohorts, tmp_path):
    found, none = (run(cohorts(where), tmp_path / where).metrics for where in ("halo", "lesion"))
    assert found["auc_interval"][0] > 0.5 > found["baseline"]["auc_interval"][0]
    assert none["auc_interval"][0] < 0.5
    assert "not shown to be better than chance" in none["summary"]


def test_periods_are_classified_apart_and_groups_are_scipys(cohorts, edited, tmp_path):
    cases = edited(cohorts("halo"), lambda table: table.assign(months=[3] * 10 + [5] * 12 + [9, np.nan]))
    result = run(cases, tmp_path)
    entropy = result.tables["groups"].query("feature == 'Entropy (bits)'")
    assert entropy[["period", "lesions"]].to_numpy().tolist() == [["2–5 months", 10], ["5–8 months", 12]]
    assert any(text.startswith("2 rows are left out") for text in result.warnings)
    early = lt.read_table(tmp_path / "out/features/features.csv").query("region != 'whole' and months_since_sabr == 3")
    recurrence, injury = (early.loc[early["recurrence"] == label, "sabr_entropy"] for label in (1, 0))
    welch = stats.ttest_ind(recurrence, injury, equal_var=False).pvalue
    assert list(entropy.iloc[0][["recurrence", "injury_sd", "p"]]) == pytest.approx(
        [recurrence.mean(), injury.std(), welch]
    )
    assert entropy.iloc[0]["p_holm"] > welch


def test_months_that_the_scans_dates_contradict_place_no_scan_in_a_period():
    months, dates = [3, 6, 3, 6], ["2020-04-01", "2020-07-03", "2020-07-03", "2020-04-01"]
    rows = pd.DataFrame({"patient": [*"aabb"], "lesion": "x", "months_since_sabr": months, "scan_date": dates})
    cases = [SimpleNamespace(months=each, label=f"case {place}") for place, each in enumerate(months)]
    study = Run(cases, None, None, None, None, None)
    assert list(sabr_recurrence._periods(study, rows)) == ["2–5 months", "5–8 months", "neither", "neither"]
    assert [(note.code, "case 2" in note) for note in study.notes] == [("months-contradict-dates", True)]


def test_operators_are_compared_with_each_other_and_with_drawn_ground_glass(cohorts, edited, tmp_path):
    def some(table):
        table = table[table["reader"] != "operator 3"].head(36).drop(index=1)
        return pd.concat([table, table[table["reader"] == "operator 1"].assign(reader="twin")])

    result = run(edited(cohorts("halo", demo.operator_rows), some), tmp_path)
    dice = result.tables["operators"].query("measure == 'Dice'").set_index("operators")
    assert dice.loc["operator 1 and twin", "median"] == 1
    assert dice.loc["operator 1 and operator 2", "lesions"] == 11
    assert len(dice) == 3
    tests = result.tables["comparisons"].set_index(["operator", "less", "figure"]).sort_index()
    assert (tests.loc["operator 1", "twin"][["difference", "p"]] == [0, 1]).all(axis=None)
    auc = result.tables["classification"].query("feature == 'Entropy (bits)'").set_index("operator")["auc"]
    drawn = tests.loc["operator 1", "ground glass", "AUC"]
    assert drawn["difference"] == pytest.approx(auc["operator 1"] - auc["ground glass"])
    assert drawn["noninferior"] == (drawn["difference_low"] > -0.05)


def test_without_an_outcome_only_outlines_are_compared(cohorts, edited, tmp_path):
    def swap_masks(table):
        table = table.drop(columns="recurrence").head(3)
        halos = [path.replace(str(cohorts("halo").parent), str(whole.parent)) for path in table["mask"]]
        return pd.concat([table.assign(reader="<a>"), table.assign(reader="b", mask=halos)])

    whole = cohorts("halo", demo.part_solid_row)
    result = run(edited(cohorts("halo"), swap_masks), tmp_path, label=None)
    first = result.tables["overlaps"].iloc[0]
    ct = lt.read_ct(whole.parent / "scans/synthetic-001.nrrd")
    small, large = (lt.read_mask(each.parent / "masks/synthetic-001.nrrd", ct) for each in (cohorts("halo"), whole))
    assert (first["recall"], first["precision"]) == pytest.approx((1, small.count() / large.count()))
    assert first["volume_difference_cm3"] == pytest.approx((large.volume_mm3() - small.volume_mm3()) / 1000)
    assert "auc" not in result.metrics
    assert "&lt;a&gt; and b" in result.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.head(10).assign(months=12), "must be 2 to 8"),
        (lambda table: table.assign(reader=table["case"]), "at most 10"),
        (lambda table: table.assign(reader="GGO", mask=None, line="0,0,0,9,9,0"), "the mask alone"),
        (lambda table: table.head(2).drop(columns="recurrence").assign(reader=["a", "b"]), "outlined by two"),
        (
            lambda table: pd.concat(
                [table[:6].assign(reader="a"), table[:6].assign(reader="b", recurrence=[0, 1] * 3)]
            ),
            "different outcomes",
        ),
    ],
)
def test_refusals(cohorts, edited, tmp_path, change, message):
    with pytest.raises(lt.InputError, match=message):
        run(edited(cohorts("halo"), change), tmp_path, label=None if message == "outlined by two" else "recurrence")
