"""Small helpers for filling widgets."""

from __future__ import annotations

import base64
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

_MOST_VISIBLE_ROWS = 10
_PICTURE_SCALE = 2
"""The worker draws pictures with twice the pixels that they take on a plain screen."""


def embed(path: Path, holder: Any) -> Any:
    """Load a Designer file into a widget's layout, and return its widgets by name."""
    root = slicer.util.loadUI(str(path))
    holder.layout().addWidget(root)
    for selector in slicer.util.findChildren(root, className="qMRMLNodeComboBox"):
        selector.setMRMLScene(slicer.mrmlScene)
    return slicer.util.childWidgetVariables(root)


@contextmanager
def quietly(widget: Any) -> Iterator[None]:
    """Change a widget without its signals."""
    before = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(before)


def show_text(label: Any, text: str) -> None:
    """A label that takes no room while it has nothing to say."""
    label.text = text
    label.visible = bool(text)


def show_warnings(label: Any, warnings: Iterable[str]) -> None:
    show_text(label, "\n".join(f"⚠ {warning}" for warning in dict.fromkeys(warnings)))


def show_out_of_date(label: Any, changed: Sequence[str]) -> None:
    """`changed` names what is no longer as it was measured."""
    text = _("Out of date: {names} changed after this was measured. Run it again.").format(names=", ".join(changed))
    show_text(label, text if changed else "")


def show_rows(table: Any, rows: Sequence[Sequence[str]]) -> None:
    """Fill a QTableWidget, and make it as tall as its rows. The first column takes the spare width."""
    with quietly(table):
        table.rowCount = len(rows)
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                table.setItem(row, column, qt.QTableWidgetItem(text))
    header = table.horizontalHeader()
    header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
    table.verticalHeader().visible = False
    rows_height = table.verticalHeader().defaultSectionSize * min(len(rows), _MOST_VISIBLE_ROWS)
    table.setFixedHeight(header.sizeHint.height() + rows_height + 2 * table.frameWidth)
    table.visible = bool(rows)


def show_choices(combo: Any, names: Sequence[str]) -> None:
    """Fill a QComboBox, and keep its choice if that is still on offer."""
    if [combo.itemText(index) for index in range(combo.count)] == list(names):
        return
    chosen = combo.currentText
    with quietly(combo):
        combo.clear()
        combo.addItems(list(names))
        combo.currentIndex = names.index(chosen) if chosen in names else 0


def show_picture(label: Any, png_base64: str | None) -> None:
    label.visible = bool(png_base64)
    if png_base64:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "picture.png"
            path.write_bytes(base64.b64decode(png_base64))
            picture = qt.QPixmap(str(path))
        picture.setDevicePixelRatio(_PICTURE_SCALE)
        label.setPixmap(picture)


def open_file(path: str | Path) -> None:
    """Hand a report to the user's browser."""
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
