"""Run any `lungtexture` command with Slicer's Python, and exit with its status.

Slicer --no-splash --no-main-window --python-script headless.py -- install [--wheels FOLDER]
Slicer --no-splash --no-main-window --python-script headless.py -- download --wheels FOLDER
Slicer --no-splash --no-main-window --python-script headless.py -- batch cases.csv -o results
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import slicer

REFUSED = 2
OWN_COMMANDS = ("install", "download")


def run(arguments: list[str]) -> int:
    """The exit status of one command. `install` is the user's consent to install; no other command asks or installs."""
    from lungtexture.bridge import engine, installer
    from lungtexture.errors import InputError

    try:
        if arguments and arguments[0] in OWN_COMMANDS:
            return _fetch_packages(arguments)
        installer.require_installed()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return REFUSED
    command = [sys.executable, str(engine.LAUNCH_SCRIPT), str(installer.packages_folder()), "run", *arguments]
    return _relayed(command)


def _relayed(command: list[str]) -> int:
    """Output goes through Slicer's Python. A child's own would be garbled beyond ASCII, and on Windows be lost."""
    from lungtexture.bridge.child import NO_CONSOLE, PROMPT_UTF8

    with tempfile.TemporaryFile("w+", encoding="utf-8") as results:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=results,
            stderr=subprocess.PIPE,
            env={**os.environ, **PROMPT_UTF8},
            creationflags=NO_CONSOLE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stderr or ():
                sys.stderr.write(line)
        results.seek(0)
        sys.stdout.write(results.read())
    return process.returncode


def _fetch_packages(arguments: list[str]) -> int:
    from lungtexture.bridge import engine, installer
    from lungtexture.bridge.steps import wait

    parser = argparse.ArgumentParser("headless.py", description="Install the engine's packages, or download them.")
    parser.add_argument("command", choices=OWN_COMMANDS)
    parser.add_argument("--wheels", metavar="FOLDER", required=arguments[0] == "download", help="A folder of wheels.")
    given, shown = parser.parse_args(arguments), set()

    def show(done: float, step: str) -> None:
        if step not in shown:
            shown.add(step)
            print(f"{done:4.0%} {step}", file=sys.stderr)

    wait((engine.install if given.command == "install" else installer.download)(given.wheels), show)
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
