"""Tiny wheels, and a project file that asks for them."""

import os
import zipfile


def build_wheel(folder, name, source="", requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-1.0.dist-info"
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        "Version: 1.0",
        *(f"Requires-Dist: {each}" for each in requires),
    ]
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        wheel.writestr(f"{info}/METADATA", "\n".join(metadata))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr(f"{info}/RECORD", "")


def ask_for(monkeypatch, folder, needed, optional):
    """Give the installer an empty home, other requirements, and no wheels but the test's own."""
    from lungtexture.bridge import installer

    project = folder / "pyproject.toml"
    project.write_text(f"[project]\ndependencies = {needed}\n[project.optional-dependencies]\nsurvival = {optional}\n")
    monkeypatch.setattr(installer, "PROJECT_FILE", project)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    for source in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(source, raising=False)
    monkeypatch.setenv("LUNGTEXTURE_HOME", str(folder / "hôme"))
