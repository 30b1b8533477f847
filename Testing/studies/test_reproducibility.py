import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lungtexture as lt
from lungtexture import synthetic
from lungtexture.cohort.training import train_files
from lungtexture.studies import demo

pytestmark = pytest.mark.usefixtures("quick")

FEW = {"features": {"filters": []}}


def run(cases, folder, **options):
    return lt.study("reproducibility", cases, folder / "out", **{"settings": FEW, **options})


def test_scans_are_paired_by_patient_and_visit(edited, tmp_path):
    members = synthetic.cohort(6, planted="lesion", visits=2, spacing=(2.2, 2.3, 5))
    cases = demo.write_cohort(members, tmp_path / "scans", demo.lesion_row)
    result = run(
        edited(cases, lambda table: table.drop(index=3).sample(frac=1, random_state=0)), tmp_path, settings=None
    )
    assert (result.metrics["pairs"], result.metrics["lesions"], result.metrics["features"]) == ("scans", 5, 3694)
    name = "log_1.5mm_2D_cm_contrast_2D_comb_per_mm3"
    measured = pd.read_csv(tmp_path / "out/features/features.csv")
    both = measured.pivot(index="patient", columns="visit", values=[name, "volume_mm3"]).dropna()
    between, within = 2 * both[name].mean(axis=1).var(), both[name].var(axis=1).mean()
    row = result.tables["agreement"].set_index("feature").loc[name]
    assert row["icc"] == pytest.approx((between - within) / (between + within))
    assert row["volume_correlation"] == pytest.approx(stats.spearmanr(both[name].sum(axis=1), both["volume_mm3"][1])[0])
    assert list(row[["scaling", "slice_rule", "filter", "family"]]) == ["per volume", "mean", "log_1.5mm_2D", "cm"]
    assert (result.tables["by_slice_rule"]["features"] == 369).all()


def test_a_patients_nodules_are_not_taken_for_scans_and_stable_features_feed_a_model(cohorts, edited, tmp_path):
    cases = edited(cohorts("lesion"), lambda table: table.head(12).assign(patient=[*"abcdefghij", "a", "b"]))
    result = run(cases, tmp_path, preset="lung", settings={"shells": {"regions": ["whole"]}}, perturb_mm=2)
    assert result.metrics["pairs"] == "perturbed"
    table = result.tables["agreement"].set_index("feature")
    assert table.loc["morph_volume", "icc_3_1"] > 0.8 > table.loc["morph_volume", "icc"]
    out = tmp_path / "out"
    short = {"repeats": 1, "folds": 2}
    model = train_files(
        out / "features/features.csv",
        tmp_path / "model",
        label="recurrence",
        stable=out / "agreement.csv",
        settings=short,
    ).model
    assert {name.removeprefix("whole/") for name in model.features} == set(table.index[table["icc"] >= 0.8])


def test_dates_pair_scans_in_their_order_and_stay_out_of_the_results(cohorts, edited, tmp_path):
    def dated(table):
        table = table.head(3).drop(columns="visit")
        visits = [
            table.assign(case=table["case"] + m, scan=[f"2021-{m}-1{day}" for day in "123"]) for m in ("09", "03")
        ]
        return pd.concat(visits)

    result = run(edited(cohorts("lesion"), dated), tmp_path)
    assert (result.metrics["pairs"], result.metrics["repeats"]) == ("scans", ["scan 1", "scan 2"])
    assert (
        "2021-" not in result.report.read_text(encoding="utf-8") + (tmp_path / "out/features/features.csv").read_text()
    )


def test_a_perturbation_below_the_voxel_size_is_flagged(cohorts, edited, tmp_path):
    result = run(edited(cohorts("lesion"), lambda table: table.head(3)), tmp_path, perturb_mm=0.05)
    assert any("changes no voxel of 3 masks" in text for text in result.warnings)


def test_readers_are_kept_while_they_add_rows(cohorts, edited, tmp_path):
    def readers(table):
        return pd.concat([table.head(count).assign(reader=name) for name, count in (("c", 3), ("a", 5), ("b", 5))])

    result = run(edited(cohorts("lesion"), readers), tmp_path)
    assert (result.metrics["repeats"], result.metrics["lesions"]) == (["a", "b"], 5)
    assert np.allclose(result.tables["agreement"]["ccc"].dropna(), 1)


@pytest.mark.parametrize(
    ("change", "pairs", "message"),
    [
        (lambda table: table, "readers", "have two readers"),
        (lambda table: table.assign(patient="a"), "scans", "same patient, lesion and 'visit'"),
        (lambda table: pd.concat([table.assign(reader=n, visit=n) for n in (1, 2)]), None, "`pairs=scans`"),
        (lambda table: table.head(2), None, "Fewer than 3 patients"),
    ],
)
def test_refusals(cohorts, edited, tmp_path, change, pairs, message):
    with pytest.raises(lt.InputError, match=message):
        run(edited(cohorts("lesion"), change), tmp_path, pairs=pairs)
