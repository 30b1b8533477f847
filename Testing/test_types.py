import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import lungtexture as lt
from lungtexture.studies.entry import Keywords
from lungtexture.studies.run import StudyOptions

ROOT = Path(lt.__file__).parent
NAMES = [name for name in lt.__all__ if name != "__version__"]


def test_the_stub_names_the_objects_that_the_package_gives():
    lines = [line.split() for line in (ROOT / "__init__.pyi").read_text().splitlines() if line.startswith("from ")]
    assert {words[3]: getattr(import_module(words[1]), words[3]) for words in lines} == {
        name: getattr(lt, name) for name in NAMES
    }


def test_a_studys_keywords_are_its_options():
    assert Keywords.__annotations__.keys() == StudyOptions.model_fields.keys()


def test_importing_the_package_loads_no_library():
    script = "import sys, lungtexture; print(sorted({'numpy', 'pydantic', 'typer'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_type_checker_sees_every_signature(tmp_path):
    pytest.importorskip("mypy")
    mistakes = ["lt.read_cts", "lt.read_ct(3)", "lt.study('a', 'b', 'c', folds='two')", "lt.read_ct('a').arry"]
    program = ["import lungtexture as lt", *mistakes, *(f"reveal_type(lt.{name})" for name in NAMES)]
    (tmp_path / "user.py").write_text("\n".join(program))
    # Libraries' own types would take minutes, and are not what is tested.
    words = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "--cache-dir", tmp_path]
    lines = subprocess.run(
        [*words, tmp_path / "user.py"], cwd=ROOT.parent, capture_output=True, text=True
    ).stdout.splitlines()
    assert [int(line.split("user.py:")[1].split(":")[0]) for line in lines if "error:" in line] == [2, 3, 4, 5]
    assert sum('Revealed type is "def (' in line or 'Revealed type is "Overload' in line for line in lines) == len(
        NAMES
    )
