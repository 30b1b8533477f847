#!/usr/bin/env python3
"""Set up `.venv` in this checkout, then run the demo, the tests or the linters. It needs only Python and pip.

python run.py demo [options of `lungtexture demo`]
python run.py test [options of pytest]
python run.py lint
SLICER=path/to/Slicer python run.py desktop [options of pytest]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

TASKS = {
    "demo": (".", [["lungtexture", "demo"]]),
    "test": (".[test]", [["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]]),
    "lint": (".[test,lint]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
}


def install(requirement: str) -> None:
    """Install the project, unless the same requirement was installed from the same pyproject.toml."""
    stamp = ENVIRONMENT / hashlib.sha256(requirement.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists():
        return
    print(f"Installing {requirement} into .venv. This takes a few minutes, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run(["python", "-m", "pip", "install", "--quiet", "--editable", requirement])
    stamp.touch()


def run(command: list[str]) -> None:
    if status := subprocess.call([PROGRAMS / command[0], *command[1:]], cwd=ROOT):
        sys.exit(status)


def main(task: str = "", *options: str) -> None:
    if task == "desktop":  # It runs on Slicer's own Python.
        sys.exit(subprocess.call([sys.executable, "-m", "Testing.desktop", *options], cwd=ROOT))
    if task not in TASKS:
        sys.exit(__doc__)
    requirement, commands = TASKS[task]
    install(requirement)
    for command in commands:
        run([*command, *options])


if __name__ == "__main__":
    main(*sys.argv[1:])
