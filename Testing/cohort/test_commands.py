import pytest

from lungtexture.cli import main
from Testing.cohorts import write_cohort


def test_exit_status_tells_done_from_failed_from_refused(tmp_path, capsys, no_processes):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, words)])
        return stop.value.code, *capsys.readouterr()

    write_cohort(tmp_path / "scans", 2)
    cases, folder = tmp_path / "cases.csv", tmp_path / "run"
    code, _, messages = run("draft", tmp_path / "scans", "-o", cases)
    assert code == run("check", cases)[0] == 0 and "to_do" not in messages
    code, output, _ = run("batch", cases, "-o", folder, "--preset", "ibsi-c")
    assert (code, output.strip()) == (0, str(folder / "features.csv"))

    (tmp_path / "scans/c1/mask.nrrd").unlink()
    assert "Complete 1 of them" in run("draft", tmp_path / "scans", "-o", tmp_path / "again.csv")[2]
    assert run("check", cases)[:2] == (1, "case-002: The mask was not found. Paths start from the table's folder.\n")
    code, _, messages = run("batch", cases, "-o", folder, "--preset", "ibsi-c")
    assert code == 1 and "0 measured, 1 reused, 1 failed" in messages and str(tmp_path) not in messages
    assert run("batch", cases, "-o", folder, "--preset", "none")[0] == 2
