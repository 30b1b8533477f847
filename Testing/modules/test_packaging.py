"""The extension as CMake lays it out. Slicer's own macros are replaced by ones that only copy the files."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import slicer

from Testing.host.application import MODULES, ROOT

SLICER_CONFIG = """
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${name} ${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake)
endforeach()
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(given "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(path ${given_SCRIPTS} ${given_RESOURCES})
    configure_file(${path} ${CMAKE_BINARY_DIR}/qt-scripted-modules/${path} COPYONLY)
  endforeach()
endfunction()
"""
FIRST_RUN = """
import json, sys
from pathlib import Path
from Testing.host import application, scene, views
built, scratch = map(Path, sys.argv[1:])
sys.path[:] = [entry for entry in sys.path if entry and Path(entry) != application.ROOT]
logic = scene.start_scene(scratch)
views.add_views(logic)
before = set(sys.modules)
app = application.Application(logic, lambda name: built)
for name in application.MODULES:
    app.window(name)
sys.modules["RecurrenceTexture"].RecurrenceTextureTest().runTest()
print(json.dumps({name: getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - before}))
"""
SHIPPED_CODE = [path for folder in (*MODULES, "lungtexture/bridge") for path in (ROOT / folder).rglob("*.py")]


def files_under(folder):
    return {path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not shutil.which("cmake"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs cmake")
    folder = tmp_path_factory.mktemp("extension")
    source = folder / "source"
    for name in (*MODULES, "lungtexture"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "LICENSE.txt"):
        shutil.copy(ROOT / name, source)
    # Any CMake of recent years will do, and no compiler is needed.
    text = (ROOT / "CMakeLists.txt").read_text().replace("VERSION 3.28", "VERSION 3.16")
    (source / "CMakeLists.txt").write_text(text.replace("project(LungTexture)", "project(LungTexture NONE)"))
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "Nothing.cmake").touch()
    subprocess.run(["cmake", "-S", source, "-B", folder / "build", f"-DSlicer_DIR={folder}"], check=True)
    return folder / "build" / "qt-scripted-modules"


def test_every_file_is_shipped_once_and_nothing_else(built):
    source = built.parents[1] / "source"
    wanted = [path.relative_to(source / name) for name in MODULES for path in files_under(source / name)]
    wanted = [path for path in wanted if path.name != "CMakeLists.txt"]
    wanted += [path.relative_to(source) for path in files_under(source / "lungtexture")]
    shipped = {path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()}
    assert sorted(shipped) == sorted([*(path.as_posix() for path in wanted), "pyproject.toml", "LICENSE.txt"])
    assert {"lungtexture/py.typed", *(f"Resources/Icons/{name}.svg" for name in MODULES)} <= shipped
    assert sorted(path.stem for path in built.glob("*.py")) == sorted(MODULES)


def test_the_built_extension_works_and_imports_only_what_slicer_bundles(built, installed, tmp_path):
    layout = shutil.copytree(built, tmp_path / "modules")
    for path in (built.parents[1] / "source" / "lungtexture").rglob("*"):  # Bring the compiled kernels along.
        target = layout / path.relative_to(built.parents[1] / "source")
        if path.suffix in (".nbi", ".nbc") or (path.suffix == ".py" and target.exists()):
            target.parent.mkdir(exist_ok=True)
            shutil.copy2(path, target)
    command = [sys.executable, "-c", FIRST_RUN, layout, tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

    loaded = json.loads(run.stdout.splitlines()[-1])
    ours = {name for name in loaded if name.startswith((*MODULES, "lungtexture"))}
    assert "lungtexture.bridge.engine" in ours and all(loaded[name].startswith(str(layout)) for name in ours)
    bundled = {"numpy", "scipy", "SimpleITK", "slicer", "vtk", "vtkmodules", "qt", "ctk"}
    others = {name.partition(".")[0] for name in loaded.keys() - ours if not name.startswith("_")}
    assert not others - bundled - sys.stdlib_module_names


def test_the_catalog_entry_fits_slicers_schema(shared):
    rules = json.loads((shared / "slicer" / "api.json").read_text())["catalog_entry"]
    entry = json.loads((ROOT / "Resources" / "LungTexture.json").read_text())
    assert set(rules["required"]) <= set(entry) <= set(rules["allowed"])
    assert entry["$schema"] == rules["schema"]
    pictures = re.findall(r'RAW_URL}/(.*)"', (ROOT / "CMakeLists.txt").read_text())
    assert len(pictures) == 2 and all((ROOT / path).is_file() for path in pictures)


def test_shipped_code_keeps_slicers_rules():
    for path in SHIPPED_CODE:
        source = path.read_text(encoding="utf-8")
        assert not re.search("PySide|PyQt|Testing", source), path
        assert all(hasattr(slicer.util, name) for name in re.findall(r"slicer\.util\.(\w+)", source)), path
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "_":
                assert isinstance(call.args[0], ast.Constant), f"{path}:{call.lineno} can't be translated"


def test_modules_describe_themselves_and_every_control_has_a_tooltip(app):
    for name, module in app.modules.items():
        assert module.parent.title == name and "research use only" in module.parent.helpText
    passive = ("QWidget", "QLabel", "QProgressBar", "ctkCollapsibleButton")
    for path in (path for folder in (*MODULES, "lungtexture") for path in (ROOT / folder).rglob("*.ui")):
        for widget in ElementTree.parse(path).iter("widget"):
            has_tooltip = widget.find("property[@name='toolTip']") is not None
            assert has_tooltip or widget.get("class") in passive, f"{path.name}: {widget.get('name')}"
