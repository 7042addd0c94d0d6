"""The one kind of table: virtual, sortable, with copy and CSV export."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QItemSelectionModel, Qt, Signal
from PySide6.QtGui import QAction, QGuiApplication, QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QFileDialog, QFrame, QHeaderView, QTableView, QWidget

from bperf_gui.gui.model.background import Background
from bperf_gui.gui.tables.model import Index, SheetModel
from bperf_gui.gui.tables.sheet import Sheet, sorted_rows, with_progress
from bperf_gui.report.csv_report import write_rows
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import plural

MOST_COPIED = 100_000
CELL_STYLE = "QHeaderView { background: palette(alternate-base); } QTableView::item { padding: 0 3px; }"

_CELL_PADDING = 14
_SORT_MARK = 12


class SheetView(QTableView):
    chosen = Signal(int)
    """The user clicked this row of the sheet, or pressed Enter on it."""
    reached = Signal(int)
    """The user moved to this row with the keyboard."""
    arranged = Signal()
    """Other rows are shown, or the same in another order."""
    said = Signal(str)

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName(name)
        self.sheet_model = SheetModel(self)
        self.sorter, self.exporter = Background(self), Background(self)
        self._rows: np.ndarray | None = None
        self._sorting: tuple[str, bool] | None = None
        self.setModel(self.sheet_model)
        self._set_looks()
        self.horizontalHeader().sortIndicatorChanged.connect(self._sort_by)
        self.clicked.connect(self._on_click)

        self.copy_action, self.export_action = QAction("Copy", self), QAction("Export CSV…", self)
        self.copy_action.triggered.connect(self.copy)
        self.export_action.triggered.connect(self._ask_for_file)
        self.addActions([self.copy_action, self.export_action])
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.show_sheet(Sheet())

    def _set_looks(self) -> None:
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setStyleSheet(CELL_STYLE)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        side, header = self.verticalHeader(), self.horizontalHeader()
        side.hide()
        side.setMinimumSectionSize(1)
        side.setDefaultSectionSize(self.fontMetrics().height() + 5)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        header.setSortIndicatorShown(False)
        header.setSortIndicatorClearable(True)
        # A header that shares the selection asks about every selected row whenever it is painted.
        header.setSelectionModel(QItemSelectionModel(self.sheet_model, self))
        header.sectionPressed.disconnect()
        header.sectionEntered.disconnect()

    @property
    def sheet(self) -> Sheet:
        return self.sheet_model.sheet

    @property
    def is_sorted(self) -> bool:
        """Whether the rows are shown in another order than the sheet's."""
        return self.sheet_model.rows is not self._rows and not isinstance(self.sheet_model.rows, range)

    @property
    def current_row(self) -> int | None:
        position = self.currentIndex().row()
        return int(self.sheet_model.rows[position]) if position >= 0 else None

    def show_sheet(self, sheet: Sheet, rows: np.ndarray | None = None) -> None:
        """All its rows, or only these, in rising order. The user's sorting stays if its column does."""
        titles = [column.title for column in sheet.columns]
        same_columns = titles == [column.title for column in self.sheet.columns]
        self._rows = rows
        self.sheet_model.show(sheet, rows)
        if not same_columns:
            self._fit_columns()
        for action in self.actions():
            action.setEnabled(len(self.sheet_model.rows) > 0)
        self._arrange()

    def reveal(self, row: int | None) -> None:
        """Selects a row of the sheet and scrolls to it, unless it is the current one."""
        position = None if row is None else self.sheet_model.position_of(row)
        if position is None:
            self.selectionModel().clear()
        elif position != self.currentIndex().row():
            index, flags = self.sheet_model.index(position, 0), QItemSelectionModel.SelectionFlag
            if not 0 <= self.rowViewportPosition(position) <= self.viewport().height() - self.rowHeight(0):
                self.scrollTo(index, QTableView.ScrollHint.PositionAtCenter)
            self.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)

    def copy(self) -> None:
        """The selected rows as they are shown, with tabs between the columns."""
        sheet, shown = self.sheet, self.sheet_model.rows
        selection = self.selectionModel().selection()
        stretches = sorted(
            (part.top(), part.bottom() + 1) for part in map(selection.at, range(selection.count()))
        )
        if not stretches:
            return
        if sum(end - start for start, end in stretches) > MOST_COPIED:
            self.said.emit(f"More than {MOST_COPIED:,} rows are too many to copy: use Export CSV.")
            return

        def as_text(progress: Progress) -> list[str]:
            rows = [row for start, end in stretches for row in shown[start:end]]
            lines = ["\t".join(column.title for column in sheet.columns)]
            for row in with_progress(rows, "Copying", progress):
                lines.append("\t".join(_without_formula(column.text(row)) for column in sheet.columns))
            return lines

        def copied(lines: list[str]) -> None:
            QGuiApplication.clipboard().setText("\n".join(lines) + "\n")
            self.said.emit(f"Copied {plural(len(lines) - 1, 'row')}.")

        self.exporter.start(as_text, copied)

    def export(self, file: Path) -> None:
        """All the rows that are shown, in their order."""
        sheet, rows = self.sheet, self.sheet_model.rows
        self.exporter.start(
            lambda progress: write_rows(file, sheet.exported_titles, sheet.exported_rows(rows, progress)),
            lambda _: self.said.emit(f"Wrote {plural(len(rows), 'row')} to {file.name}."),
        )

    def keyboardSearch(self, search: str) -> None:
        """Qt's would ask for the text of every row."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.current_row
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and before is not None:
            self.chosen.emit(before)
        elif event.key() == Qt.Key.Key_Space and before is not None:
            self._cycle_sorting(self.currentIndex().column())
        else:
            super().keyPressEvent(event)
            extending = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            if self.current_row not in (before, None) and not extending:
                self.reached.emit(self.current_row)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not len(self.sheet_model.rows):
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(24, 0, -24, 0), flags, self.sheet.why_empty)

    def _fit_columns(self) -> None:
        metrics, columns = self.fontMetrics(), self.sheet.columns
        self.horizontalHeader().setStretchLastSection(bool(columns) and not columns[-1].numeric)
        for at, column in enumerate(columns):
            title = metrics.horizontalAdvance(column.title) + _SORT_MARK
            self.setColumnWidth(at, max(metrics.horizontalAdvance("0") * column.width, title) + _CELL_PADDING)

    def _on_click(self, index: Index) -> None:
        extending = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
        if not QGuiApplication.keyboardModifiers() & extending:
            self.chosen.emit(int(self.sheet_model.rows[index.row()]))

    def _cycle_sorting(self, section: int) -> None:
        rising = self._sorting != (self.sheet.columns[section].title, False)
        self._sort_by(section, Qt.SortOrder.AscendingOrder if rising else Qt.SortOrder.DescendingOrder)

    def _sort_by(self, section: int, order: Qt.SortOrder) -> None:
        column = self.sheet.columns[section] if 0 <= section < len(self.sheet.columns) else None
        if column is None:
            self._sorting = None
        elif column.keys:
            self._sorting = column.title, order == Qt.SortOrder.DescendingOrder
        self._arrange()

    def _arrange(self) -> None:
        self.sorter.cancel()
        title, descending = self._sorting or (None, False)
        section = next((at for at, column in enumerate(self.sheet.columns) if column.title == title), -1)
        header = self.horizontalHeader()
        header.blockSignals(True)
        header.setSortIndicator(section, Qt.SortOrder(int(descending)))
        header.blockSignals(False)
        self.sheet_model.mark_sorted(section, descending)
        if section < 0:
            self._show_rows(self._rows)
        else:
            column, rows = self.sheet.columns[section], self._rows
            self.sorter.start(lambda _: sorted_rows(column, rows, descending), self._show_rows)

    def _show_rows(self, rows: np.ndarray | None) -> None:
        current, column = self.current_row, self.currentIndex().column()
        self.sheet_model.show(self.sheet, rows)
        self.reveal(current)
        if self.currentIndex().isValid():
            kept = self.currentIndex().siblingAtColumn(column)
            self.selectionModel().setCurrentIndex(kept, QItemSelectionModel.SelectionFlag.NoUpdate)
        self.arranged.emit()
        if rows is not self._rows:
            self.scrollToTop()

    def _ask_for_file(self) -> None:
        name = f"{self.accessibleName().lower()}.csv"
        file, _ = QFileDialog.getSaveFileName(self, "Export CSV", name, "CSV files (*.csv)")
        if file:
            self.export(Path(file))


def _without_formula(text: str) -> str:
    """A spreadsheet would run pasted text that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", '"')) else text
