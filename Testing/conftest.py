import os
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The reference material beside the checkout."""
    if not (SHARED / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def dicom(data, tmp_path_factory):
    """A function from a patient's ID to the unpacked folder of their series. Test processes share the folders."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def unpack(patient):
        folder = root / "dicom" / patient
        with FileLock(root / f"{patient}.lock"):
            if not folder.exists():
                with tarfile.open(data / "dicom" / f"{patient}.tar.xz") as archive:
                    archive.extractall(folder, filter="data")
        return folder

    return unpack


@pytest.fixture(scope="session")
def chest():
    """A synthetic chest with variegated ground glass. Tests share it, so don't change it."""
    from lungtexture import synthetic

    return synthetic.chest(1, variegated=0.8)


@pytest.fixture
def command(capsys):
    """A function that runs `lungtexture` in this process, and returns its `status`, `out` and `err`."""
    from lungtexture.cli import main

    def run(*words):
        with pytest.raises(SystemExit) as stopped:
            main([str(word) for word in words])
        printed = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=printed.out, err=printed.err)

    return run
