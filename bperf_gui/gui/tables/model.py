"""A sheet as a Qt model. It holds nothing for each row but their order."""

import html
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from bperf_gui.gui.tables.sheet import Sheet

Index = QModelIndex | QPersistentModelIndex

MOST_ROWS = 50_000_000
"""A view counts its height in pixels, in 32 bits."""

_ROOT = QModelIndex()
_TEXTS_KEPT = 4096
_LONG_TEXT = 20
_DISPLAY, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
_ALIGNMENT = Qt.ItemDataRole.TextAlignmentRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class SheetModel(QAbstractTableModel):
    """A `row` is the sheet's, and a `position` is where it is shown."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.sheet = Sheet()
        self.rows: range | np.ndarray = range(0)
        """By position."""
        self._marks: dict[int, str] = {}
        self._texts: dict[tuple[int, int], str] = {}

    def show(self, sheet: Sheet, rows: np.ndarray | None) -> None:
        self.beginResetModel()
        self.sheet, self.rows, self._texts = sheet, range(sheet.size) if rows is None else rows, {}
        self.endResetModel()

    def mark_sorted(self, section: int, descending: bool) -> None:
        """In the title, as a styled header draws Qt's own arrow over a title that is set right."""
        self._marks = {section: "▾ " if descending else "▴ "}
        if self.sheet.columns:
            self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(self.sheet.columns) - 1)

    def position_of(self, row: int) -> int | None:
        if isinstance(self.rows, range):
            return row
        found = np.flatnonzero(self.rows == row)
        return int(found[0]) if len(found) else None

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else min(len(self.rows), MOST_ROWS)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.sheet.columns)

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY and index.isValid():
            return self._text(index.row(), index.column())
        if role == _ALIGNMENT and index.isValid():
            return _RIGHT if self.sheet.columns[index.column()].numeric else _LEFT
        if role == _TIP and index.isValid():
            text = self._text(index.row(), index.column())
            return f"<qt>{html.escape(text)}</qt>" if len(text) > _LONG_TEXT else None
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(self.sheet.columns):
            return None
        column = self.sheet.columns[section]
        if role == _ALIGNMENT:
            return _RIGHT if column.numeric else _LEFT
        if role == _DISPLAY:
            return self._marks.get(section, "") + column.title
        return (column.tip or None) if role == _TIP else None

    def _text(self, position: int, column: int) -> str:
        if (position, column) not in self._texts:
            if len(self._texts) > _TEXTS_KEPT:
                self._texts.clear()
            self._texts[position, column] = self.sheet.columns[column].text(int(self.rows[position]))
        return self._texts[position, column]
