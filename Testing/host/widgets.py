"""Imitations of the two CTK widgets that the modules use, and a `.ui` loader that checks each file."""

from xml.etree import ElementTree

from PySide6 import QtCore, QtUiTools, QtWidgets
from PySide6.QtCore import Property, Signal

from Testing.host import pythonqt


def stored(kind, name, default, changed=None):
    """A Qt property that keeps its value, and calls the method named `changed`."""

    def write(self, value):
        vars(self)[f"_{name}"] = value
        if changed:
            getattr(self, changed)()

    return Property(kind, lambda self: vars(self).get(f"_{name}", default), write)


def fill(parent, *children):
    parent.setSizePolicy(QtWidgets.QSizePolicy.Expanding, QtWidgets.QSizePolicy.Fixed)
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    contentsCollapsed = Signal(bool)
    text = stored(str, "text", "", "_fold")
    collapsed = stored(bool, "collapsed", False, "_fold")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._body = QtWidgets.QWidget()

    def gather_contents(self):
        """Once the Designer file has filled it, move its layout into one widget that can be hidden."""
        self._body.setLayout(super().layout())
        layout = QtWidgets.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._body)
        self._fold()

    def layout(self):
        return self._body.layout()

    def _fold(self):
        self.setTitle(f"{'►' if self.collapsed else '▼'} {self.text}")
        self.setMaximumHeight(self.fontMetrics().height() + 6 if self.collapsed else 2**24 - 1)
        if self._body.parent():
            self._body.setVisible(not self.collapsed)
        self.contentsCollapsed.emit(self.collapsed)


class ctkPathLineEdit(QtWidgets.QWidget):
    Dirs, Files, AdjustToMinimumContentsLength = 1, 2, 2
    currentPathChanged = Signal(str)
    filters = stored(int, "filters", Dirs | Files)
    nameFilters = stored("QStringList", "nameFilters", [])
    showHistoryButton = stored(bool, "showHistoryButton", True)
    sizeAdjustPolicy = stored(int, "sizeAdjustPolicy", 1)
    minimumContentsLength = stored(int, "minimumContentsLength", 0)
    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        self._edit.textChanged.connect(self.currentPathChanged)
        fill(self, self._edit, QtWidgets.QToolButton(text="..."))


IMITATIONS = {each.__name__: each for each in (ctkCollapsibleButton, ctkPathLineEdit)}


class QUiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in IMITATIONS:
            return super().createWidget(class_name, parent, name)
        widget = IMITATIONS[class_name](parent)
        widget.setObjectName(name)
        return widget


def load_ui(path):
    """Load a Designer file, after checking what Slicer's loader would silently ignore or get wrong."""
    root = ElementTree.parse(path).getroot()
    declared = {each.text for each in root.findall("customwidgets/customwidget/class")}
    for widget in root.iter("widget"):
        class_name = widget.get("class")
        real = IMITATIONS.get(class_name) or pythonqt.real_class(class_name)
        assert class_name.startswith("Q") or class_name in declared, f"{class_name} is not declared"
        for name in (each.get("name") for each in widget.findall("property")):
            assert pythonqt.offers(real, "properties", name), f"{class_name} has no property {name}"
    for value in (*root.iter("enum"), *root.iter("set")):
        assert all(name.count("::") == 1 for name in value.text.split("|")), f"{value.text} is not Qt 5's spelling"
    assert not root.findall("connections/connection"), "connect in code, where the host checks the signal"
    file = QtCore.QFile(str(path))
    file.open(QtCore.QFile.ReadOnly)
    loaded = QUiLoader().load(file)
    for section in loaded.findChildren(ctkCollapsibleButton):
        section.gather_contents()
    return pythonqt.wrap(loaded)
