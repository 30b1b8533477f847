"""Run any `lungtexture` command with Slicer's Python, and exit with its status.

Slicer --no-splash --no-main-window --python-script headless.py -- install [--wheels FOLDER]
Slicer --no-splash --no-main-window --python-script headless.py -- batch cases.csv -o results
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import traceback
from pathlib import Path

import slicer

REFUSED = 2


def run(arguments: list[str]) -> int:
    """The exit status of one command. `install` is the user's consent to install; no other command asks or installs."""
    from lungtexture.bridge import engine, installer
    from lungtexture.errors import InputError

    try:
        if arguments[:1] == ["install"]:
            return _install(arguments[1:])
        installer.require_installed()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return REFUSED
    command = [sys.executable, str(engine.LAUNCH_SCRIPT), str(installer.packages_folder()), "run", *arguments]
    return subprocess.call(command, stdin=subprocess.DEVNULL)


def _install(arguments: list[str]) -> int:
    from lungtexture.bridge.engine import install
    from lungtexture.bridge.steps import wait

    parser = argparse.ArgumentParser("install", description="Install the engine's packages into a private folder.")
    parser.add_argument("--wheels", metavar="FOLDER", help="Use only the wheels in this folder, and no network.")
    shown: set[str] = set()

    def show(done: float, step: str) -> None:
        if step not in shown:
            shown.add(step)
            print(f"{done:4.0%} {step}", file=sys.stderr)

    wait(install(parser.parse_args(arguments).wheels), show)
    return 0


if __name__ == "__main__":
    status = 1
    try:
        sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
        status = run(sys.argv[1:])
    except SystemExit as stop:
        status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
    finally:
        slicer.util.exit(status)  # Slicer would keep running, even after an exception.
