"""The host must refuse what PythonQt refuses or gets wrong, or the other tests here would prove little."""

import sys

import pytest

from Testing.host import widgets
from Testing.host.pythonqt import Proxy

MISTAKES = {
    "qt.QLabel().text()": TypeError,
    "qt.QLabel().txet = 'a'": AttributeError,
    "qt.QLabel().text = None": TypeError,
    "qt.QLabel(text='a')": TypeError,
    "qt.QProgressBar().value = 2.7": TypeError,
    "qt.QComboBox().count = 1": AttributeError,
    "qt.QTimer().singleShot = True": AttributeError,
    "qt.QComboBox().addItems('letters')": TypeError,
    "qt.QTableWidgetItem(1.5)": TypeError,
    "qt.Qt.AlignRight.value": AttributeError,
    "qt.QPushButton().connect('clikced()', print)": AttributeError,
    "qt.QPushButton().connect('clicked(int)', print)": AttributeError,
    "section.setCollapsed(True)": AttributeError,
}


@pytest.mark.parametrize("code", MISTAKES)
def test_mistakes_raise(app, code):
    with pytest.raises(MISTAKES[code]):
        exec(code, {"qt": sys.modules["qt"], "section": Proxy(widgets.ctkCollapsibleButton())})


def test_an_exception_in_a_slot_is_reported(app, monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: reported.append(kind))
    button = sys.modules["qt"].QPushButton()
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    assert reported == [ZeroDivisionError]


@pytest.mark.parametrize(
    ("name", "value"), [("alignment", "<set>Qt::AlignmentFlag::AlignRight</set>"), ("txet", "<string>a</string>")]
)
def test_designer_files_are_checked(app, tmp_path, name, value):
    (tmp_path / "a.ui").write_text(
        f'<ui><widget class="QLabel"><property name="{name}">{value}</property></widget></ui>'
    )
    with pytest.raises(AssertionError, match=r"spelling|no property"):
        widgets.load_ui(tmp_path / "a.ui")
