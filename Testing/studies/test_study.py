import json

import pandas as pd
import pytest

import lungtexture as lt

pytestmark = pytest.mark.usefixtures("quick")


def run(cases, folder, **options):
    return lt.study("sabr-recurrence", cases, folder, **{"repeats": 10, "label": "recurrence", **options})


def test_failed_rows_and_a_second_table_leave_each_outcome_with_its_lesion(cohorts, edited, tmp_path):
    cases = edited(cohorts("halo"), lambda table: table.head(14).drop(index=[0, 5]))
    expected = run(cases, tmp_path / "plain")
    outcomes = lt.read_table(cohorts("halo"))[::-1]
    status = outcomes["recurrence"].map({1: "back", 0: "scar"})
    pd.DataFrame({"Patient ID": outcomes["patient"], "Status": status}).to_csv(tmp_path / "o.csv", sep=";", index=False)

    def broken(table):
        table.loc[[0, 5], "ct"] = "absent.nrrd"
        return table.head(14).drop(columns="recurrence")

    options = {"outcomes": tmp_path / "o.csv", "label": "status", "positive": "back"}
    result = run(edited(cohorts("halo"), broken), tmp_path / "joined", **options)
    assert len(result.failed) == 2
    pd.testing.assert_frame_equal(result.tables["classification"], expected.tables["classification"])


def test_a_named_outcome_and_kept_columns_ride_along_and_other_text_does_not(cohorts, edited, tmp_path, command):
    def in_german(table):
        return table.head(10).assign(Verlauf=["Rezidiv", "Narbe"] * 5, Klinik="Nord", Nachname="Meier")

    words = ["--label", "Verlauf", "--positive", "Rezidiv", "--keep", "Klinik", "--repeats", 5, "-o", tmp_path / "out"]
    assert command("study", "sabr-recurrence", edited(cohorts("halo"), in_german), *words).status == 0
    written = set(lt.read_table(tmp_path / "out/features/features.csv"))
    assert written & {"Verlauf", "Klinik", "Nachname"} == {"Verlauf", "Klinik"}


def test_a_rerun_reuses_cases_and_replaces_only_its_own_files(cohorts, edited, tmp_path):
    cases, out, steps = edited(cohorts("halo"), lambda table: table.head(10)), tmp_path / "out", []
    first = run(cases, out)
    assert json.loads((out / "metrics.json").read_bytes()) == first.metrics
    (out / "mine.csv").write_text("kept")
    assert run(cases, out, progress=lambda *step: steps.append(step)).metrics == first.metrics
    assert not any(" of 10 cases" in step for _, step in steps)
    assert [done for done, _ in steps] == sorted(done for done, _ in steps)
    assert (out / "mine.csv").read_text() == "kept"
    with pytest.raises(lt.InputError, match="of other work"):
        lt.study("nodule-signature", cases, out)
    (out / ".lungtexture.json").unlink()
    (out / "metrics.json").write_text(json.dumps(first.metrics | {"tables": []}))
    with pytest.raises(lt.InputError, match=r"classification\.csv of other work"):
        run(cases, out)
    (out / ".lungtexture.json").write_text('{"version": 2, "kind": "study sabr-recurrence"}')
    with pytest.raises(lt.InputError, match="later LungTexture"):
        run(cases, out)
    with pytest.raises(lt.InputError, match="is a file"):
        run(cases, cases)


@pytest.mark.parametrize(
    ("words", "columns", "message"),
    [
        ("survival", {}, "Choose one of: sabr-recurrence"),
        ("nodule-signature --label relapse", {}, "no column 'relapse'"),
        ("nodule-signature", {}, "Name it with --label."),
        ("nodule-signature --label recurrence", {"recurrence": [1, 2] * 12}, "--positive"),
        ("nodule-signature --time time", {}, "no use for --time"),
        ("nodule-signature --repeats 0", {}, "'repeats' is 0"),
        ("nodule-signature --preset lung", {}, "its own preset"),
        ("nodule-components --label recurrence --event event", {}, "time"),
        ("rind-survival --time days --event event", {"days": 900}, "--horizon 730"),
        ("reproducibility --outcomes cases.csv", {}, "no use for outcomes"),
    ],
)
def test_what_can_be_is_refused_before_any_case_is_run(cohorts, edited, tmp_path, command, words, columns, message):
    name, *options = words.split()
    cases = edited(cohorts("halo"), lambda table: table.assign(**columns))
    refusal = command("study", name, cases, "-o", tmp_path / "out", *options)
    assert (refusal.status, message in refusal.err) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["sabr-recurrence", "rind-survival", "nodule-components", "nodule-signature"])
def test_without_a_named_outcome_the_choices_are_listed(cohorts, edited, tmp_path, name):
    with pytest.raises(lt.InputError, match="The choices are: visit, recurrence, time, event"):
        lt.study(name, cohorts("halo"), tmp_path / "out")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"segmentation": {"pieces": "split"}}, "one lesion for each row"), ({"features": {"features": "stat"}}, "lacks")],
)
def test_settings_that_break_the_method_are_refused(cohorts, tmp_path, settings, message):
    with pytest.raises(lt.InputError, match=message):
        run(cohorts("halo"), tmp_path, settings=settings)


def test_failed_cases_give_status_1_and_all_failing_is_refused(cohorts, edited, tmp_path, command):
    def status(broken):
        cases = edited(cohorts("halo"), lambda table: table[:11].assign(ct=table["ct"].mask(table.index < broken, "x")))
        return command("study", "sabr-recurrence", cases, "-o", tmp_path / "out", "--repeats=5", "--label=recurrence")

    some, every = status(1), status(11)
    assert (some.status, "1 of 11 rows failed" in some.err, "cross-validated AUC" in some.out) == (1, True, True)
    assert (every.status, "No case could be measured" in every.err) == (2, True)
