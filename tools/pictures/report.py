"""Draw the manual's pictures of a synthetic case: `python -m tools.pictures.report`. It needs Chromium."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import lungtexture as lt
from lungtexture import synthetic
from lungtexture.report import planes

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync --hide-scrollbars"
)


def main(folder):
    chest = synthetic.chest(4, variegated=0.9, spacing=(0.7, 0.7, 2.5))
    result = lt.analyze(chest.ct, chest.line, case="synthetic", months=4)
    (lesion,) = result.lesions
    outlines = {name: lesion.regions[name] for name in ("whole", "periconsolidative")}
    planes.draw(chest.ct, outlines, chest.line).savefig(IMAGES / "planes.png", dpi=110)
    lt.write_results(result, folder)
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options = [f"--user-data-dir={folder}", f"--screenshot={IMAGES / 'report.png'}", "--window-size=980,1090"]
    page = (folder / "report.html").as_uri()
    subprocess.run([shutil.which("chromium") or "chrome", *QUIET.split(), *as_root, *options, page], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
