"""An analysis's features in a window of their own: a row for each, in words, and a column for each region."""

from __future__ import annotations

import math
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from lungtexture import columns
from lungtexture.bridge.engine import interactive
from lungtexture.bridge.panels import wording
from lungtexture.bridge.panels.module import ModuleWidget
from lungtexture.worker.cases import describe
from RecurrenceTextureLib.analysis import Analysis

_SIZE = (1000, 560)
_NAME_WIDTH = 400


class FeatureTable:
    """It leaves the views as they are, and closes when its numbers are no longer those of the panel."""

    def __init__(self, window: ModuleWidget) -> None:
        self._jobs = window.jobs
        self.dialog = qt.QDialog(slicer.util.mainWindow())
        self.dialog.windowTitle = _("Features")
        self.dialog.setLayout(qt.QVBoxLayout())
        self.dialog.resize(*_SIZE)
        self.ui = window.embed("RecurrenceTextureTable", self.dialog)
        self.ui.filter.connect("textChanged(QString)", self._filter)
        self._shown: str | None = None
        self._words: list[str] = []

    def open(self, analysis: Analysis) -> None:
        steps = interactive.call("Listing the features", describe, analysis.settings, analysis.get("images", []))
        self._jobs.run(steps, lambda names: self._fill(analysis, names))

    def follow(self, analysis: Analysis | None) -> None:
        if self._shown and (analysis is None or str(analysis.rows) != self._shown):
            self.close()

    def close(self) -> None:
        self._shown = None
        self.dialog.close()

    def _fill(self, analysis: Analysis, names: dict[str, tuple[str, str]]) -> None:
        rows, table = analysis.rows, self.ui.values
        names = _sizes() | names
        codes = [code for code in rows[0] if code in columns.SIZES or code not in columns.RESERVED]
        heads = [f"{row['lesion']}\n{wording.region(row['region'])}" for row in rows]
        table.rowCount, table.columnCount = len(codes), len(rows) + 3
        table.setHorizontalHeaderLabels([_("Feature"), _("Unit"), *heads, _("Column")])
        self._words = []
        for number, code in enumerate(codes):
            title, unit = names.get(code, (code, ""))
            cells = [title, _unit(unit), *(_value(row.get(code)) for row in rows), code]
            self._words.append(f"{title} {code}".lower())
            for column, text in enumerate(cells):
                table.setItem(number, column, qt.QTableWidgetItem(text))
        table.verticalHeader().visible = False
        table.resizeColumnsToContents()
        table.setColumnWidth(0, _NAME_WIDTH)
        self.ui.patient.text, self._shown = wording.patient(analysis.ct), str(rows)
        self._filter()
        self.dialog.show()
        self.dialog.activateWindow()

    def _filter(self) -> None:
        wanted = self.ui.filter.text.lower().split()
        for row, words in enumerate(self._words):
            self.ui.values.setRowHidden(row, not all(word in words for word in wanted))


def _sizes() -> dict[str, tuple[str, str]]:
    return {
        "volume_mm3": (_("Volume of the region"), "mm3"),
        "long_axis_mm": (_("Long axis of the lesion"), "mm"),
        "short_axis_mm": (_("Short axis of the lesion"), "mm"),
        "solid_share": (_("Solid share of the lesion"), "1"),
        "share_lost": (_("Share of the region that was clipped"), "1"),
    }


def _unit(unit: str) -> str:
    return "" if unit == "1" else unit.replace("2", "²").replace("3", "³")


def _value(value: Any) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
