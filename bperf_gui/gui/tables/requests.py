"""The table of requests."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QLabel, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.groups import (
    COMPUTING,
    CPU_WAIT,
    GROUPS,
    LOCK_WAIT,
    WORKER_WAIT,
    Group,
    times_by_group,
)
from bperf_gui.gui.model.describe import why_no_requests
from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.tables.columns import thread_column, time_column
from bperf_gui.gui.tables.model import Index
from bperf_gui.gui.tables.panel import TablePanel
from bperf_gui.gui.tables.sheet import DASH, Sheet, SheetColumn, figures
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.wording import activity_seen_from
from bperf_gui.names.brief import brief
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.support.units import duration, number, percent, plural, printable, size
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.schema import NULL

BAR_COLUMN = 4

_SHARE_IN_LEGEND = 0.002
_LATENCY = {True: "From arrival to answer", False: "From when the program begins it to when it ends it"}


class RequestsTable(TablePanel):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__("Requests", focus, theme, parent)
        self._bars = _Bars(self)
        self.table.setItemDelegateForColumn(BAR_COLUMN, self._bars)
        self.legend = QLabel(self, textFormat=Qt.TextFormat.RichText)
        self.strip.insertWidget(1, self.legend)
        self.table.chosen.connect(self._choose)
        self.table.reached.connect(self._choose)
        self.forget()

    def forget(self) -> None:
        self._bars.times = None
        self.legend.clear()
        super().forget()

    def follow(self) -> None:
        if not (level := self.focus.level):
            return
        if self._bars.times is None:
            behaviour = level.behaviour
            times = times_by_group(behaviour.account, behaviour.service.resources, len(behaviour.requests))
            self._bars.times, self._bars.longest = times, int(behaviour.latencies.max(initial=1))
            self.table.show_sheet(request_sheet(behaviour, times))
            marks = (
                f'<span style="color:{PATH_STATES[group.look.label]}">■</span> {group.name} &nbsp; '
                for group, total in zip(GROUPS, times.sum(axis=0), strict=True)
                if total > _SHARE_IN_LEGEND * times.sum()
            )
            self.legend.setText("".join(marks))
            lost = "; events were lost" if level.run.has_gaps else ""
            self.say(f"{plural(level.run.requests, 'request')} at load {level.run.load}{lost}")
        self.table.reveal(self.focus.selection.request)

    def _choose(self, row: int) -> None:
        self.focus.select_request(row)
        self.focus.timeline_wanted.emit(("path",))


def request_sheet(behaviour: Behaviour, times: np.ndarray) -> Sheet:
    """`times` are by request and group."""
    trace, requests, latencies = behaviour.trace, behaviour.requests, behaviour.latencies
    scheduled, parts = trace.records(Kind.SWITCH), behaviour.account.parts
    longest = np.zeros(len(requests), np.int64)
    np.maximum.at(longest, parts["request"], parts["time"])
    main = np.full(len(requests), NULL)
    is_main = parts["time"] == longest[parts["request"]]
    main[parts["request"][is_main]] = parts["resource"][is_main]

    def known(values: np.ndarray) -> np.ndarray:
        return values if scheduled else np.full(len(requests), NULL)

    def spent(group: Group, name: str, tip: str) -> SheetColumn:
        title = group.name[0].upper() + group.name[1:]
        return figures(title, name, known(times[:, GROUPS.index(group)]), duration, 8, tip)

    def shares(row: int) -> str:
        shares = zip(GROUPS, (times[row] / max(latencies[row], 1)).tolist(), strict=True)
        return ", ".join(f"{percent(share)} {group.name}" for group, share in shares if share) or DASH

    def mostly(row: int) -> str:
        if main[row] == NULL or not scheduled:
            return DASH
        resource = behaviour.service.resources[int(main[row])]
        return printable(activity_seen_from(resource, behaviour.subject.process))

    def with_exports(column: SheetColumn, **values: np.ndarray) -> SheetColumn:
        more = {name: figures("", name, by_row, str).exported[name] for name, by_row in values.items()}
        return replace(column, exported=column.exported | more)

    arrival = time_column(
        trace, "Arrival" if behaviour.has_arrivals else "Start", "from_ns", behaviour.arrivals
    )
    own = {f"{name}_ns": known(requests[name]) for name in ("running", "preempted", "blocked")}
    named = _name_columns(behaviour)
    columns = [
        figures("Id", "id", requests["id"], str, 5),
        named[0] if named else thread_column(trace, requests["thread"]),
        with_exports(arrival, start_ns=requests["start"], end_ns=requests["end"]),
        figures(
            "Latency" if behaviour.has_arrivals else "Served in",
            "latency_ns",
            latencies,
            duration,
            8,
            _LATENCY[behaviour.has_arrivals],
        ),
        SheetColumn(
            "Time spent",
            shares,
            lambda: times[:, GROUPS.index(COMPUTING)] / latencies.clip(1),
            {},
            width=13,
            numeric=False,
            tip="The latency's parts, in any tier. Sorts by the share that computes.",
        ),
        *([named[1], thread_column(trace, requests["thread"])] if named else []),
        SheetColumn("Mostly", mostly, lambda: main, {"mostly": mostly}, 30, False, "The longest part"),
        spent(COMPUTING, "computing_ns", "On a CPU, in any tier"),
        spent(CPU_WAIT, "cpu_wait_ns", "For a CPU or for the CPU quota, in any tier"),
        spent(LOCK_WAIT, "any_lock_wait_ns", "For a lock of any kind, in any tier"),
        spent(WORKER_WAIT, "worker_wait_ns", "For a free thread, or inside the runtime, in any tier"),
        with_exports(
            figures("Response", "response_ns", behaviour.responses, duration, 8, _LATENCY[False]),
            **own,
            unknown_ns=requests["unknown"],
            lock_wait_ns=requests["lock_wait"],
        ),
        figures("Allocations", "allocations", requests["allocations"], number, 7),
        figures("Sends", "sends", requests["sends"], number, 5),
        figures("Sent", "bytes_sent", requests["bytes_sent"], size, 7),
    ]
    return Sheet(columns, len(requests), why_no_requests(behaviour))


def _name_columns(behaviour: Behaviour) -> list[SheetColumn]:
    """The endpoint and the status; none where no request has a name."""
    names = names_of(behaviour.service)
    own, statuses = names.of_requests[behaviour.rows], names.status_of_requests[behaviour.rows]
    if (own == NULL).all():
        return []

    def column(title: str, numbers: np.ndarray, known: list[str], width: int) -> SheetColumn:
        texts = [*known, ""]
        return SheetColumn(
            title,
            lambda row: printable(brief(texts[numbers[row]])) or DASH,
            lambda: np.unique(np.array(texts, object), return_inverse=True)[1][numbers],
            {title.lower(): lambda row: texts[numbers[row]] or None},
            width,
            False,
        )

    return [
        column("Endpoint", own, [name.text for name in names.texts], 20),
        column("Status", statuses, [status.text for status in names.statuses], 6),
    ]


class _Bars(QStyledItemDelegate):
    """The parts of a request's latency side by side, over a line whose length is that latency."""

    def __init__(self, panel: RequestsTable) -> None:
        super().__init__(panel)
        self._model = panel.table.sheet_model
        self.times: np.ndarray | None = None
        self.longest = 1

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if self.times is None:
            return
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, option.palette.highlight())
        times = self.times[self._model.rows[index.row()]].tolist()
        latency = max(sum(times), 1)
        room = QRectF(option.rect).adjusted(8, 4, -4, -7)
        left = room.left()
        for group, time in zip(GROUPS, times, strict=True):
            part = QRectF(left, room.top(), room.width() * time / latency, room.height())
            painter.fillRect(part, QColor(PATH_STATES[group.look.label]))
            if group.look == PathState.UNKNOWN:
                painter.fillRect(part, Qt.BrushStyle.BDiagPattern)
            left = part.right()
        line = QRectF(room.left(), room.bottom() + 1, max(room.width() * latency / self.longest, 1), 2)
        painter.fillRect(line, option.palette.placeholderText())
