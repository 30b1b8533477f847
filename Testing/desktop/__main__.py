"""Install the engine with Slicer's headless entry, then run pytest inside Slicer's window."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULES = ("SemiAutoSeg", "RadiomicsRind", "RecurrenceTexture")
HOME = Path(os.environ.get("LUNGTEXTURE_HOME", ROOT / ".venv-desktop")).absolute()


def slicer_command(*arguments):
    """Slicer without the user's settings, on a virtual screen where there is no other."""
    if not (program := shutil.which(os.environ.get("SLICER", ""))):
        sys.exit("Set the environment variable SLICER to the path of Slicer's program.")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1920x1200x24"]
    needs_screen = sys.platform == "linux" and not os.environ.get("DISPLAY")
    return [*screen * needs_screen, program, "--no-splash", "--disable-settings", "--ignore-slicerrc", *arguments]


def run_in_window(script, *arguments):
    """Install the engine if need be, run a script with the modules loaded, and return its exit status."""
    environment = {**os.environ, "LUNGTEXTURE_HOME": str(HOME), "SLICER_BACKGROUND_THREAD_PRIORITY": "0"}
    headless = ("--no-main-window", "--python-script", ROOT / "lungtexture" / "bridge" / "headless.py", "--")
    modules = ("--additional-module-paths", *(ROOT / name for name in MODULES))
    return subprocess.call(slicer_command(*headless, "install"), env=environment) or subprocess.call(
        slicer_command(*modules, "--python-script", script, "--", *arguments), env=environment, cwd=ROOT
    )


if __name__ == "__main__":
    tools = HOME / "pytest"
    if not tools.is_dir():  # It is pure Python, so Slicer's own can import it.
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", tools, "pytest"], check=True)
    sys.exit(run_in_window(Path(__file__).with_name("inside.py"), tools, *sys.argv[1:]))
