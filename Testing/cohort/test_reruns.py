"""A second run loses nothing, keeps nothing that no longer holds, and no run writes a patient's name."""

import os
import shutil
import zipfile

import pandas as pd
import pytest

from lungtexture import io
from lungtexture.cohort import batch, check_cases, list_run, resume, store_correction
from lungtexture.errors import InputError
from lungtexture.io.tables import read_table
from Testing.cohorts import GRID, QUICK, write_cohort, write_scan
from Testing.io.dicom_files import ct_slices, save_series
from Testing.phantoms import ball, restack

pytestmark = pytest.mark.usefixtures("no_processes")
SMALL = ball(GRID, (0, 0, 0), 4)
WIDER = {"shells": {**QUICK["shells"], "outer_mm": 8}}


@pytest.fixture
def cases(tmp_path):
    """The scans lie in a folder of their own, as on another drive."""
    lines = write_cohort(tmp_path / "drive").read_text()
    (tmp_path / "cases.csv").write_text(lines.replace(",c", ",drive/c").replace("drive/ct,", "ct,", 1))
    return tmp_path / "cases.csv"


@pytest.fixture
def folder(cases, tmp_path):
    return batch(cases, tmp_path / "run", settings=QUICK).folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def codes(result):
    return [note.code for note in result.notes]


def test_finished_rows_stay_while_their_drive_is_away(folder, cases, tmp_path):
    written = (folder / "features.csv").read_bytes()
    (tmp_path / "drive").rename(tmp_path / "away")
    (tmp_path / "drive").mkdir()
    result = resume(folder)
    assert (result.reused, result.failed, codes(result)) == (3, (), ["files-out-of-reach"])
    with pytest.raises(InputError, match="3 finished rows must be redone, but their scans were not found"):
        batch(cases, folder, settings=WIDER)
    assert (folder / "features.csv").read_bytes() == written
    assert {entry.status for entry in list_run(folder)} == {"ok"}
    (tmp_path / "drive").rmdir()
    (tmp_path / "away").rename(tmp_path / "drive")
    result = resume(folder)
    assert (result.reused, result.notes) == (3, ())


def test_a_row_that_changed_is_not_kept_for_its_absent_scan(folder, cases, tmp_path):
    written = (folder / "features.csv").read_bytes()
    edit(cases, "c0/ct.nrrd", "c0/other.nrrd")
    (tmp_path / "drive/c1/ct.nrrd").rename(tmp_path / "ct.nrrd")
    io.write(SMALL, tmp_path / "drive/c1/mask.nrrd")
    (tmp_path / "drive/c2/mask.nrrd").unlink()
    assert len(resume(folder).failed) == 3
    assert (folder / "earlier/1/features.csv").read_bytes() == written
    edit(cases, "c0/other.nrrd", "c0/ct.nrrd")
    assert (resume(folder).reused, list_run(folder)[0].status) == (1, "ok")


def test_other_settings_and_other_scans_set_the_earlier_results_aside(folder, cases, tmp_path):
    runs = []
    other = write_cohort(tmp_path / "other")
    write_scan(tmp_path / "other/c0", seed=9)
    for table, options in ((cases, {}), (cases, {"use_lines": True}), (other, {"use_lines": True})):
        outline = list_run(folder)[0].segmentation.relative_to(folder)
        names = ("features.csv", "settings.json", "report.html", outline)
        runs.append({name: (folder / name).read_bytes() for name in names})
        assert "earlier-results-kept" in codes(batch(table, folder, settings=WIDER, **options))
    for number, files in enumerate(runs, 1):
        assert files == {name: (folder / f"earlier/{number}" / name).read_bytes() for name in files}


def test_further_rows_and_corrections_set_nothing_aside(cases, tmp_path):
    lines = cases.read_text().splitlines()
    cases.write_text("\n".join(lines[:2]) + "\n")
    folder = batch(cases, tmp_path / "run", settings=QUICK).folder
    cases.write_text("\n".join(lines) + "\n")
    store_correction(folder, list_run(folder)[0].key, SMALL)
    assert resume(folder).done == 3 and not (folder / "earlier").exists()


def test_added_columns_follow_their_lesions_but_not_to_another_scan(folder, cases, tmp_path):
    table = pd.read_csv(folder / "features.csv").copy()
    table.insert(2, "Rezidiv", table["case"].map({"c0": "ja", "c1": "nein", "c2": "ja"}))
    table[::-1].assign(Tage=[3, 3, 2, 2, 1, 1], sabr_dose=54).to_csv(
        folder / "features.csv", sep=";", decimal=",", index=False
    )
    mine = (folder / "features.csv").read_bytes()
    store_correction(folder, list_run(folder)[0].key, SMALL)
    for _ in range(2):
        resume(folder)
        kept = read_table(folder / "features.csv")[::2]
        assert (kept["Rezidiv"].tolist(), kept["Tage"].tolist()) == (["ja", "nein", "ja"], [1, 2, 3])
        assert (kept["volume_mm3"][0], kept["sabr_dose"][0]) == (SMALL.volume_mm3(), 54)
    assert (folder / "features-edited-1.csv").read_bytes() == mine
    write_scan(tmp_path / "drive/c1", seed=9)
    assert resume(folder).table["Tage"].isna().tolist()[::2] == [False, True, False]
    fewer = batch(cases, folder, settings=QUICK | {"features": {"features": ["morph"]}}).table
    assert "sabr_dose" in fewer and "stat_mean" not in fewer


def test_added_columns_stay_where_a_spreadsheet_took_the_cases_for_numbers(cases, tmp_path):
    edit(cases, "\nc", "\n00")
    path = batch(cases, tmp_path / "run", settings=QUICK).folder / "features.csv"
    table = pd.read_csv(path).copy()
    table.assign(days=table["case"] + 10).to_csv(path, index=False)
    assert resume(path.parent).table["days"].tolist()[::2] == [10, 11, 12]


def test_a_table_that_excel_opens_meanwhile_leaves_the_earlier_run_whole(folder, cases, monkeypatch):
    files, replace = {path: path.read_bytes() for path in folder.glob("*.*") if "run.json" not in path.name}, os.replace

    def as_on_windows(source, target):
        if folder / "features.csv" in (source, target):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    with pytest.raises(InputError, match="open in another program"):
        batch(cases, folder, settings=WIDER, progress=lambda *_: monkeypatch.setattr(os, "replace", as_on_windows))
    assert files == {path: path.read_bytes() for path in files}
    monkeypatch.setattr(os, "replace", replace)
    assert resume(folder).reused == 3


@pytest.mark.parametrize("was_measured", [False, True])
def test_a_correction_holds_for_its_scan_in_any_format_and_for_no_other(folder, cases, tmp_path, was_measured):
    entry = list_run(folder)[0]
    io.write_segmentation({"lesion-1": SMALL}, entry.segmentation)
    if was_measured:
        io.write(restack(io.read_ct(entry.ct), (2, 0, 1), (True, False, True)), entry.ct.with_name("ct.nii.gz"))
        edit(cases, "c0/ct.nrrd", "c0/ct.nii.gz")
        assert resume(folder).table["outline"][0] == "corrected"
        edit(cases, "c0/ct.nii.gz", "c0/ct.nrrd")
    write_scan(tmp_path / "drive/c0", seed=9)
    for _ in range(2):
        assert "The scan has changed since the corrected mask" in resume(folder).failed[0]
    store_correction(folder, entry.key, SMALL)
    assert resume(folder).table["volume_mm3"][0] == SMALL.volume_mm3()


def test_an_outdated_correction_yields_once_it_is_moved_or_vouched_for(folder, tmp_path):
    paths = [store_correction(folder, entry.key, SMALL) for entry in list_run(folder)[:2]]
    for name in ("c0", "c1"):
        write_scan(tmp_path / "drive" / name, seed=9)
    scans = f"segmentations/.scans/{list_run(folder)[1].key}.json"
    assert scans in resume(folder).failed[1]
    paths[0].unlink()
    (folder / scans).unlink()
    assert resume(folder).table["outline"].tolist()[::2] == ["mask", "corrected", "mask"]


@pytest.mark.parametrize("removed", ["records", "newer correction"])
def test_a_correction_stays_with_its_scan_whatever_is_tidied_away(folder, tmp_path, removed):
    key = list_run(folder)[0].key
    store_correction(folder, key, SMALL)
    write_scan(tmp_path / "drive/c0", seed=9)
    if removed == "records":
        shutil.rmtree(folder / "records")
    else:
        newer = store_correction(folder, key, ball(GRID, (0, 0, 0), 3))
        assert resume(folder).failed == ()
        newer.unlink()
    assert "The scan has changed" in resume(folder).failed[0]
    write_scan(tmp_path / "drive/c0", 5, seed=0)
    assert resume(folder).table["volume_mm3"][0] == SMALL.volume_mm3()


def test_a_table_that_was_moved_is_asked_for(folder, cases):
    cases.rename(cases.with_name("other.csv"))
    with pytest.raises(InputError, match="moved or renamed"):
        resume(folder)


def test_an_entry_says_how_its_outline_was_made(cases, tmp_path):
    edit(cases, "-6.0,0,0,6.0,0,0", "-15,0,0,15,0,0")
    result = batch(cases, tmp_path / "run", settings={"shells": {"outer_mm": 20}}, use_lines=True)
    entry = list_run(result.folder)[2]
    assert (entry.outline, entry.line.length_mm, result.doubtful > 0) == ("graphcut", 30, True)
    assert set() < set(entry.outline_notes) < set(entry.warnings)
    assert not any(note.code.startswith("region-") for note in entry.outline_notes)
    store_correction(result.folder, entry.key, SMALL)
    assert list_run(result.folder)[2].outline == "corrected"


def dicom_cases(tmp_path, dates):
    write_scan(tmp_path)
    for number, day in enumerate(dates):
        slices = ct_slices(io.read_ct(tmp_path / "ct.nrrd"), number + 1, StudyDate=day, AcquisitionDate=day)
        save_series(slices, tmp_path / f"visit{number}")
    rows = [f"v{number},p,{3 + 9 * number},visit{number},mask.nrrd\n" for number in range(len(dates))]
    (tmp_path / "cases.csv").write_text("".join(["case,patient,months,ct,mask\n", *rows]))
    return tmp_path / "cases.csv"


def test_months_that_contradict_the_dates_are_flagged(tmp_path):
    cases = dicom_cases(tmp_path, ["20210101", "20200401"])
    result = batch(cases, tmp_path / "run", settings=QUICK)
    assert codes(result) == codes(check_cases(cases)) == ["months-contradict-dates"] * 2
    assert result.table["warnings"].str.contains("is dated 9.0 months").all()


def test_an_export_that_trips_costs_no_row_and_quotes_nothing(tmp_path, monkeypatch):
    def trip(*_):
        raise ValueError("1950-13-45 is no date")

    monkeypatch.setattr(io, "write_dicom_seg", trip)
    result = batch(dicom_cases(tmp_path, ["20210101"]), tmp_path / "run", settings=QUICK, dicom=True)
    assert result.failed == () and [path.suffixes[-2] for path in (result.folder / "dicom").iterdir()] == [".RTSTRUCT"]
    assert "No SEG was written" in result.table["warnings"][0] and "1950" not in result.table["warnings"][0]


def test_no_file_of_a_run_holds_a_name_or_a_birth_date(tmp_path):
    home = tmp_path / "Zyxwicz Jane"
    write_scan(home)
    shutil.copy(home / "ct.nrrd", home / "Zyxwicz_ct.nrrd")
    shutil.copy(home / "mask.nrrd", home / "Zyxwicz_gtv.nrrd")
    (home / "Zyxwicz_19500312.nrrd").write_bytes((home / "ct.nrrd").read_bytes()[:900])
    (home / "Zyxwicz.mrk.json").write_text("{")
    io.write_segmentation({"Zyxwicz_ct-label": SMALL, "jane 2": SMALL}, home / "two.seg.nrrd")
    header = (home / "ct.nrrd").read_bytes().partition(b"\n\n")[0]
    (home / "ct.nhdr").write_bytes(header + b"\ndata file: Zyxwicz.raw.gz\n\n")
    files = [
        ("Zyxwicz_ct.nrrd", "Zyxwicz_gtv.nrrd", None),
        ("Zyxwicz_19500312.nrrd", "mask.nrrd", None),
        ("ct.nrrd", "Zyxwicz_19500312.nrrd", None),
        ("ct.nhdr", "mask.nrrd", None),
        ("Zyxwicz.nii", "mask.nrrd", None),
        ("ct.nrrd", "two.seg.nrrd", None),
        ("", "mask.nrrd", None),
        ("ct.nrrd", None, "Zyxwicz.mrk.json"),
    ]
    table = pd.DataFrame(files, columns=["ct", "mask", "line"]).map(lambda n: f"{home}/{n}", na_action="ignore")
    table = table.assign(case=table.index, Nachname="Zyxwicz", geb=19500312, Arzt="Dr Roe")
    table.assign(Фамилия="Zyxwicz", 生年月日=19500312).to_csv(cases := home / "Zyxwicz.csv", index=False)
    result = batch(cases, tmp_path / "run", settings=QUICK, keep=["arzt"])
    assert len(result.failed) == 7 and list_run(result.folder)[0].ct == home / "Zyxwicz_ct.nrrd"
    assert set(resume(result.folder).table["Arzt"]) == {"Dr Roe"}
    written = [str((result.failed, result.notes, check_cases(cases)))]
    for path in filter(os.path.isfile, result.folder.rglob("*")):
        content = zipfile.ZipFile(path).read("json") if path.suffix == ".zip" else path.read_bytes()
        written.append(f"{path.name} {content}")
    assert [text[:40] for text in written if "Zyxw" in text or "jane 2" in text or "19500312" in text] == []
