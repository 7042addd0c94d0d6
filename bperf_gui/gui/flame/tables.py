"""The sortable tables beside the graph: functions, callers, callees and requests."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableView

from bperf_gui.gui.widgets.parts import tip

Index = QModelIndex | QPersistentModelIndex
_NO_PARENT = QModelIndex()
_FIGURE_PX = 84


class FlameColumn(NamedTuple):
    title: str
    text: Callable[[Any], str] = str


Row = tuple[int, Sequence[Any]]
"""A key, and a value for each column."""


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[FlameColumn] = ()
        self.rows: list[Row] = []
        self._sorted = -1, False

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(self.columns):
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(section)
        arrow = (" ▲", " ▼")[self._sorted[1]] if section == self._sorted[0] else ""
        return self.columns[section].title + arrow if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(index.column())
        if not index.isValid() or role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = self.columns[index.column()].text(self.rows[index.row()][1][index.column()])
        return text if role == Qt.ItemDataRole.DisplayRole else tip(text)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            self.beginResetModel()
            self._sorted = column, order == Qt.SortOrder.DescendingOrder
            self.rows.sort(key=lambda row: row[1][column], reverse=self._sorted[1])
            self.endResetModel()


def _alignment(column: int) -> Qt.AlignmentFlag:
    return (
        Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
    ) | Qt.AlignmentFlag.AlignVCenter


class FrameTable(QTableView):
    chosen = Signal(int)
    """A row's key, on a click or on Enter."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._rows = _Rows(self)
        self.setModel(self._rows)
        self.setAccessibleName(name)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setAlternatingRowColors(True)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setDefaultSectionSize(_FIGURE_PX)
        self.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder)
        self.setSortingEnabled(True)
        self.horizontalHeader().setSortIndicatorShown(False)
        self.clicked.connect(self._choose)
        self.activated.connect(self._choose)

    def fill(self, columns: Sequence[FlameColumn], rows: list[Row]) -> None:
        self._rows.beginResetModel()
        self._rows.columns, self._rows.rows = columns, rows
        self._rows.endResetModel()
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._rows.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())

    def _choose(self, index: QModelIndex) -> None:
        if 0 <= index.row() < len(self._rows.rows):
            self.chosen.emit(self._rows.rows[index.row()][0])
