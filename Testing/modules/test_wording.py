import re
import sys

import pytest

from lungtexture.notes import Note, Severity
from Testing.host.application import ROOT


@pytest.fixture
def wording(app):
    return sys.modules["lungtexture.bridge.panels.wording"]


def test_options_become_controls_and_a_cure_without_one_is_dropped(wording):
    text = "It leaks. Give `exclude=age`. Or try `scheduler=`.\nThat is all."
    assert wording.in_panel_words(text) == "It leaks. Give “Leave out” (age).\nThat is all."


def test_the_engine_names_no_flag_of_the_command_line():
    for path in (ROOT / "lungtexture").rglob("*.py"):
        if not {"cli", "bridge"} & set(path.parts):
            assert not re.findall(r"[ (]--[a-z]{2}.*", path.read_text(encoding="utf-8")), path


def test_few_notes_show_the_worst_first_and_text_stays_text(wording):
    label = sys.modules["qt"].QLabel()
    notes = wording.NoteList(label)
    notes.show([Note("a", "usual", Severity.INFO), *(Note("b", f"<b>{n}") for n in range(3)), Note("c", "bad", 2)])
    assert label.text == '⚠ bad<br>⚠ &lt;b&gt;0<br><a href="more">Further notes: 3</a>'
    label._real.linkActivated.emit("more")
    assert "• usual" in label.text
