"""The table of requests."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QLabel, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.gui.model.describe import why_no_requests
from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.tables.columns import thread_column, time_column
from bperf_gui.gui.tables.model import Index
from bperf_gui.gui.tables.panel import TablePanel
from bperf_gui.gui.tables.sheet import DASH, Column, Sheet, figures
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.support.units import duration, number, percent, plural, size
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import NULL

STATES = ("running", "preempted", "blocked", "unknown")
BAR_COLUMN = 4


class RequestsTable(TablePanel):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__("Requests", focus, theme, parent)
        self._bars = _Bars(self)
        self.table.setItemDelegateForColumn(BAR_COLUMN, self._bars)
        marks = (f'<span style="color:{PATH_STATES[one]}">■</span> {one}' for one in STATES)
        self.strip.insertWidget(1, QLabel(" &nbsp; ".join(marks) + " &nbsp; ", self))
        self.table.chosen.connect(self._choose)
        self.table.reached.connect(self._choose)
        self.forget()

    def forget(self) -> None:
        self._bars.requests = None
        super().forget()

    def follow(self) -> None:
        if not (level := self.focus.level):
            return
        if self._bars.requests is None:
            self._bars.requests = level.behaviour.requests
            self._bars.longest = int(level.behaviour.responses.max(initial=1))
            self.table.show_sheet(request_sheet(level.behaviour))
            lost = "; events were lost" if level.run.has_gaps else ""
            self.say(f"{plural(level.run.requests, 'request')} at load {level.run.load}{lost}")
        self.table.reveal(self.focus.selection.request)

    def _choose(self, row: int) -> None:
        self.focus.select_request(row)
        self.focus.timeline_wanted.emit(("path",))


def request_sheet(behaviour: Behaviour) -> Sheet:
    trace, requests, responses = behaviour.trace, behaviour.requests, behaviour.responses
    scheduled = trace.records(Kind.SWITCH)

    def state(name: str) -> Column:
        times = requests[name] if scheduled else np.full(len(requests), NULL)
        return figures(name.capitalize(), f"{name}_ns", times, duration, 8)

    def shares(row: int) -> str:
        parts = [(name, requests[name][row] / max(responses[row], 1)) for name in STATES]
        return ", ".join(f"{percent(share)} {name}" for name, share in parts if share) or DASH

    start = time_column(trace, "Start", "start_ns", requests["start"])
    columns = [
        figures("Id", "id", requests["id"], str, 5),
        thread_column(trace, requests["thread"]),
        replace(start, exported=start.exported | {"end_ns": lambda row: int(requests["end"][row])}),
        figures("Response", "response_ns", responses, duration, 8),
        Column(
            "Time spent",
            shares,
            lambda: requests["running"] / responses.clip(1),
            {"unknown_ns": lambda row: int(requests["unknown"][row])},
            width=13,
            numeric=False,
            tip="Running, preempted, blocked and unknown, from left to right. Sorts by the share that runs.",
        ),
        state("running"),
        state("preempted"),
        state("blocked"),
        figures("Lock wait", "lock_wait_ns", requests["lock_wait"], duration, 8, "On futexes and file locks"),
        figures("Allocations", "allocations", requests["allocations"], number, 7),
        figures("Sends", "sends", requests["sends"], number, 5),
        figures("Sent", "bytes_sent", requests["bytes_sent"], size, 7),
    ]
    return Sheet(columns, len(requests), why_no_requests(behaviour))


class _Bars(QStyledItemDelegate):
    """A request's states side by side, over a line whose length is its response time."""

    def __init__(self, panel: RequestsTable) -> None:
        super().__init__(panel)
        self._model = panel.table.sheet_model
        self.requests: np.ndarray | None = None
        self.longest = 1

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if self.requests is None:
            return
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, option.palette.highlight())
        request = self.requests[self._model.rows[index.row()]]
        response = max(int(request["end"] - request["start"]), 1)
        room = QRectF(option.rect).adjusted(8, 4, -4, -7)
        left = room.left()
        for state in STATES:
            width = room.width() * int(request[state]) / response
            part = QRectF(left, room.top(), width, room.height())
            painter.fillRect(part, QColor(PATH_STATES[state]))
            if state == "unknown":
                painter.fillRect(part, Qt.BrushStyle.BDiagPattern)
            left += width
        line = QRectF(room.left(), room.bottom() + 1, max(room.width() * response / self.longest, 1), 2)
        painter.fillRect(line, option.palette.placeholderText())
