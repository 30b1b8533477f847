"""Whether validation tells the truth: `noise`, `coverage`, `c_index`, or `tables` for the public ones in ../shared."""

import sys

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from lungtexture.io.tables import read_table
from lungtexture.models import Learner, RankSumFilter, cross_validate, survival, train
from Testing.conftest import SHARED
from Testing.models.cohorts import cohort


def noise():
    print("| Rows per patient | Mean AUC | SD between seeds | Intervals that hold 0.5 |\n| --- | --- | --- | --- |")
    for rows in (1, 3):
        tables = (cohort(60, 1000, effect=0, rows=rows, seed=seed) for seed in range(20))
        results = [train(table, label="label", features=["f*", "volume"]).validation.concordance for table in tables]
        values, held = [each.value for each in results], sum(each.low <= 0.5 <= each.high for each in results)
        print(f"| {rows} | {np.mean(values):.3f} | {np.std(values, ddof=1):.3f} | {held} of 20 |", flush=True)


def coverage(cohorts=200):
    """The truth is the procedure's mean AUC over all the simulated cohorts."""
    learner = make_pipeline(RankSumFilter(at_least=4), LinearDiscriminantAnalysis())
    _coverage(learner, ((60, 200, 0), (60, 200, 1.2), (24, 1, 1), (200, 4, 1)), cohorts)


def c_index(cohorts=200):
    _coverage(Learner({"strongest": 1}), ((60, 50, 0), (60, 50, 0.5)), cohorts, follow_up=True)


def _coverage(learner, designs, cohorts, follow_up=False):
    print("| Patients | Features | Effect (SD) | Mean | Coverage | Without widening |\n" + "| --- " * 6 + "|")
    for patients, features, effect in designs:
        results = []
        for seed in range(cohorts):
            table = cohort(patients, features, effect=effect, seed=seed, follow_up=follow_up)
            outcome = survival(table["days"], table["died"]) if follow_up else table["label"]
            results.append(cross_validate(learner, table.filter(regex=r"^f\d"), outcome))
        truth = np.mean([result.concordance.value for result in results])
        widened, plain = (
            np.mean([each.low <= truth <= each.high for each in estimates])
            for estimates in ([r.concordance for r in results], [r._concordance.estimate() for r in results])
        )
        print(f"| {patients} | {features} | {effect} | {truth:.2f} | {widened:.0%} | {plain:.0%} |", flush=True)


def tables():
    folder = SHARED / "data" / "tables"
    lung1 = {
        "time": "Survival.time",
        "event": "deadstatus.event",
        "outcomes": read_table(folder / "lung1_clinical.csv"),
    }
    runs = [
        ("lung1_pyradiomics_99.csv", lung1, {"horizon": 730}),
        ("lung1_pyradiomics_99.csv", lung1, {"horizon": 730, "model": "lasso"}),
        ("lung1_pyradiomics_99.csv", lung1, {}),
        ("lung1_pyradiomics_99.csv", lung1, {"model": "cox_lasso"}),
        ("lung1_pyradiomics_99.csv", lung1, {"model": "survival_svm"}),
        ("radmlbench_Hosny2018B.csv.gz", {"label": "Target"}, {}),
        ("radmlbench_NSCLC-Radiogenomics.csv.gz", {"label": "Target"}, {}),
    ]
    print("| Table | Settings | Events / patients | Features | Model | Volume | Difference |\n" + "| --- " * 7 + "|")
    for name, outcome, settings in runs:
        run = train(read_table(folder / name), **outcome, settings=settings)
        counts = "{events} / {patients} | {features}".format(**run.metrics)
        figures = f"{run.validation.concordance} | {run.baseline.concordance} | {run.validation.minus(run.baseline)}"
        print(f"| {name} | {settings} | {counts} | {figures} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        {"noise": noise, "coverage": coverage, "c_index": c_index, "tables": tables}[
            sys.argv[1] if sys.argv[1:] else "tables"
        ]()
