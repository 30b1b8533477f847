"""The script that Slicer runs. Its arguments are a folder that holds pytest, and pytest's options."""

import sys
from pathlib import Path

import slicer

if __name__ == "__main__":
    status, here = 1, Path(__file__).resolve().parent
    try:
        sys.path += [sys.argv[1], str(here.parents[1])]
        sys.stdout = open(1, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
        import pytest

        options = ["-o", "addopts=", "-o", f"testpaths={here}", f"--confcutdir={here}", "--import-mode=importlib"]
        plugins = ["-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", "no:logging", "--capture=no"]
        status = int(pytest.main([*options, *plugins, "-ra", "-v", "--tb=short", *sys.argv[2:]]))
    finally:
        slicer.util.exit(status)
