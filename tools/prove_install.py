"""Install for real, in an environment that holds only what Slicer bundles, and show that nothing there changes.

    python -m tools.prove_install PYTHON_3_12 SCRATCH_FOLDER

It needs pip's index and 2 GB of disk, so it is no part of the tests.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
API = ROOT.parent / "shared" / "slicer" / "api.json"


def digest(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def prove(python, scratch):
    bundled = scratch / "bundled"
    subprocess.run([python, "-m", "venv", bundled], check=True)
    interpreter = bundled / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    pins = [f"{name}=={version}" for name, version in json.loads(API.read_text())["bundled_packages"].items()]
    subprocess.run([interpreter, "-m", "pip", "install", "--quiet", "--no-deps", *pins], check=True)
    before = digest(bundled)

    private = {"LUNGTEXTURE_HOME": str(scratch / "home"), "NUMBA_CACHE_DIR": str(scratch / "kernels")}
    subprocess.run([interpreter, "-m", __spec__.name], cwd=ROOT, env=os.environ | private, check=True)

    assert digest(bundled) == before, "the install changed Slicer's packages"
    print(f"All {len(before)} files of the {len(pins)} bundled packages are unchanged.")


def install_and_analyse():
    """What Slicer does, in the bundled environment."""
    from lungtexture.bridge import engine, installer
    from lungtexture.bridge.steps import wait

    start = time.monotonic()
    wait(installer.install())
    installed = time.monotonic()
    wait(engine.interactive.warm_up())
    print(f"Installed in {installed - start:.0f} s, and compiled in {time.monotonic() - installed:.0f} s.")

    def call(task, **arguments):
        return wait(engine.interactive.call(task, task, **arguments))

    demo = call("demo.chest")
    drawing = {"line": demo["line"].points, "include": [], "exclude": [], "short_axis": [], "method": "graphcut"}
    target = {"name": "lesion", "mask": call("lesions.cut", crop=demo["ct"], drawing=drawing)["mask"]}
    options = {"settings": {}, "model": None, "folder": installer.home() / "results"}
    rows = call("cases.analyze", crop=demo["ct"], targets=[target], **options)["rows"]
    print(f"The demo has {len(rows)} regions, and an entropy of {rows[-1]['sabr_entropy']:.4f} bits.")

    packages = sorted(path.name.removesuffix(".dist-info") for path in installer.packages_folder().glob("*.dist-info"))
    size = sum(path.stat().st_size for path in installer.packages_folder().rglob("*"))
    print(f"{len(packages)} private packages, {size / 1e6:.0f} MB: {' '.join(packages)}")


if __name__ == "__main__":
    if sys.argv[1:]:
        prove(sys.argv[1], Path(sys.argv[2]).absolute())
    else:
        install_and_analyse()
