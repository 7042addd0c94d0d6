"""Beside the graph: the chosen frame, its source, and the tables."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QFont, QFontDatabase, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QTabWidget, QWidget

from bperf_gui.behaviour.flames.tree import ROOT, Flame, Function
from bperf_gui.gui.flame.source import MARK, excerpt, find_source
from bperf_gui.gui.flame.subjects import FlameSubject
from bperf_gui.gui.flame.tables import FlameColumn, FrameTable, Row
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.widgets.parts import OneLine, column, tip
from bperf_gui.report.flames.layout import ROLE_NAMES, name_of, source_of, time_of
from bperf_gui.support.units import duration, printable

_MOST_ROWS = 2000


def _change(ns: float) -> str:
    return f"{'+' if ns >= 0 else '−'}{duration(abs(ns))}"


class FramePanel(QWidget):
    label_chosen = Signal(int)
    request_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.name, self.time, self.place = OneLine(role="strong"), OneLine(), OneLine(role="muted")
        self.functions, self.callers, self.callees, self.requests = (
            FrameTable(name) for name in ("Functions", "Callers", "Callees", "Requests")
        )
        self.source = QPlainTextEdit(readOnly=True)
        self.source.setAccessibleName("Source")
        self.source.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.tabs = QTabWidget()
        self.tabs.setStyleSheet("QTabBar::tab { padding-left: 8px; padding-right: 8px; }")
        self.tabs.tabBar().setAccessibleName("About the frame")
        for page in self.functions, self.callers, self.callees, self.requests, self.source:
            self.tabs.addTab(page, page.accessibleName())
        for table in self.functions, self.callers, self.callees:
            table.chosen.connect(self.label_chosen)
        self.requests.chosen.connect(self.request_chosen)
        self.setLayout(column(self.name, self.time, self.place, self.tabs, spacing=2))
        self.setMinimumWidth(200)
        self._has_source = self._has_chosen_a_page = False
        self.tabs.tabBarClicked.connect(self._note_choice)

    def _note_choice(self) -> None:
        self._has_chosen_a_page = True

    def offer_source(self) -> None:
        """Shows the frame's source if that is at hand, until the user has chosen a page."""
        if not self._has_chosen_a_page:
            self.tabs.setCurrentWidget(self.source if self._has_source else self.functions)

    def show_graph(self, graph: FlameSubject) -> None:
        self._fill(self.functions, graph.layout.flame, graph.functions)
        self.tabs.setTabVisible(self.tabs.indexOf(self.requests), graph.has_requests)

    def show_frame(self, flame: Flame, node: int, level: OpenLevel, roots: Sequence[Path]) -> None:
        label, number = flame.label_of(node), int(flame.label[node])
        where = source_of(flame, node) or printable(label.binary) or ROLE_NAMES[label.role]
        self.name.setText(name_of(flame, node))
        self.time.setText(time_of(flame, node))
        self.place.setText("Click a frame; double-click to zoom." if node == ROOT else where)
        for line in self.name, self.place:
            line.setToolTip(tip(line.text()))
        self._fill(self.callers, flame, flame.callers(number))
        self._fill(self.callees, flame, flame.callees(number))
        chosen = flame.label < 0
        chosen[node] = True
        rows, times = (column[:_MOST_ROWS] for column in flame.requests_in(chosen))
        behaviour = level.behaviour
        columns = [
            FlameColumn("Request"),
            FlameColumn("In frame", duration),
            FlameColumn("Latency", duration),
        ]
        if len(rows) and rows.max() < len(behaviour.requests):
            figures = zip(
                behaviour.requests["id"][rows].tolist(),
                times.tolist(),
                behaviour.latencies[rows].tolist(),
                strict=True,
            )
            self.requests.fill(columns, list(zip(rows.tolist(), figures, strict=True)))
        else:
            self.requests.fill(columns, [])
        self._show_source(label.file, int(flame.line[node]), roots)

    def _show_source(self, file: str | None, line: int, roots: Sequence[Path]) -> None:
        path = find_source(file, roots) if file and line > 0 else None
        lines = excerpt(path, line) if path else ""
        self._has_source = bool(lines)
        self.source.setPlainText(lines or _why_no_source(file, line))
        self.source.setToolTip(tip(printable(str(path))) if lines else "")
        if marked := next((at for at, text in enumerate(lines.split("\n"), 1) if text.startswith(MARK)), 0):
            cursor, bold = (
                QTextCursor(self.source.document().findBlockByNumber(marked - 1)),
                QTextCharFormat(),
            )
            bold.setFontWeight(QFont.Weight.Bold)
            cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
            cursor.mergeCharFormat(bold)

    def _fill(self, table: FrameTable, flame: Flame, functions: list[Function]) -> None:
        is_diff = flame.own_before is not None
        columns = (
            [FlameColumn("Growth", _change), FlameColumn("Total", duration)]
            if is_diff
            else [FlameColumn("Total", duration), FlameColumn("Own", duration)]
        )
        largest = sorted(functions, key=lambda function: -abs(function.total - function.before))[:_MOST_ROWS]
        rows: list[Row] = [
            (
                label,
                (
                    printable(flame.labels[label].name),
                    *((total - before, total) if is_diff else (total, own)),
                ),
            )
            for label, total, own, before in largest
        ]
        table.fill([FlameColumn("Function"), *columns], rows)


def _why_no_source(file: str | None, line: int) -> str:
    if not file or line <= 0:
        return "This frame has no source line.\nLines come from debug information (-g)."
    return (
        f"{printable(file)} is not here.\nStart B-Perf in the source tree, or put the file beside the traces."
    )
