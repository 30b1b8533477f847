"""The manual's examples run, its links lead somewhere, and the options that it names exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import lungtexture as lt
from lungtexture import synthetic
from lungtexture.analysis import resolve_settings
from lungtexture.cli import application
from lungtexture.io import write_line
from lungtexture.studies.demo import write_cohort

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
IN_SLICER = {"slicer.md"}
"""Their examples need a scene, and run with the modules' tests."""


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def examples(chest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    lt.write(chest.ct, folder / "scan.nrrd")
    lt.write(chest.lesion, folder / "lesion.nrrd")
    write_line(chest.line, folder / "line.mrk.json")
    write_cohort(synthetic.cohort(12), folder)
    return folder


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in IN_SLICER and blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_python_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "work"))
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def test_settings_examples_are_valid(tmp_path):
    examples = blocks(ROOT / "docs" / "settings.md", "json")
    assert examples
    for block in examples:
        (tmp_path / "settings.json").write_text(block)
        assert resolve_settings(None, tmp_path / "settings.json") != lt.Settings()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    commands = typer.main.get_command(application()).commands
    for words in re.findall(r"(?:^ {4}|^|`)lungtexture ([a-z][^`#>\n]*)", text_of(page), re.MULTILINE):
        name, *rest = shlex.split(words.removesuffix("\\"))
        known = {option for each in commands[name].params for option in (*each.opts, *each.secondary_opts)}
        assert {word.split("=")[0] for word in rest if re.match(r"--?[a-z]", word)} <= known | {"--help"}, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
