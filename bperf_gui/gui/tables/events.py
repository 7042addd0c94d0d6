"""The table of all events, with every field."""

import bisect
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QToolButton, QWidget

from bperf_gui.gui.model.background import Background
from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.tables.columns import thread_column, time_column
from bperf_gui.gui.tables.event_query import EventFilter, filtered_rows, find, leaves, shown_value
from bperf_gui.gui.tables.model import MOST_ROWS
from bperf_gui.gui.tables.panel import TablePanel
from bperf_gui.gui.tables.sheet import Sheet, SheetColumn, figures, ranks
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import plural, printable

_TYPING_PAUSE_MS = 300
_LONGEST_CELL = 1000


class EventsTable(TablePanel):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__("Events", focus, theme, parent)
        self.name_filter = self._box(
            "Event: sched_*", "Names, parts of names or patterns, separated by commas"
        )
        self.thread_filter = self._box("Thread: id or name", "Ids, names or patterns, separated by commas")
        self.field_filter = self._box(
            "Field: size>=4000",
            "Conditions that must all hold, such as size>=4000, comm=nginx, uaddr=0x404120 or filename=*.log",
        )
        self.search_box = self._box("Search", "Part of a name or a text, or a number. Enter finds the next.")
        self.previous_button = self._arrow(Qt.ArrowType.UpArrow, "Previous match (Shift+Enter)")
        self.next_button = self._arrow(Qt.ArrowType.DownArrow, "Next match (Enter)")
        filters = self.name_filter, self.thread_filter, self.field_filter
        self.lead_with(*filters, self.search_box, self.previous_button, self.next_button)

        self._searcher = Background(self)
        self._applied: EventFilter | None = None
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._typing.timeout.connect(self.refresh)
        for box in filters:
            box.textChanged.connect(self._on_typing)
            box.returnPressed.connect(self.refresh)
        self.search_box.returnPressed.connect(self._on_search_key)
        self.previous_button.clicked.connect(self.find_previous)
        self.next_button.clicked.connect(self.find_next)
        self.offer_to_cancel(self._searcher)
        self.worker.failed.connect(self._on_bad_filter)
        self.table.chosen.connect(focus.select_event)
        self.table.reached.connect(focus.select_event)
        self.table.arranged.connect(self._reveal)
        self.forget()

    def find_next(self) -> None:
        self._find(1)

    def find_previous(self) -> None:
        self._find(-1)

    def refresh(self) -> None:
        self._typing.stop()
        super().refresh()

    def shutdown(self) -> None:
        self._typing.stop()
        super().shutdown()

    def forget(self) -> None:
        self._applied = None
        self._searcher.cancel()
        super().forget()

    def follow(self) -> None:
        if not self.focus.level:
            return
        trace = self.focus.level.trace
        wanted = EventFilter(self.name_filter.text(), self.thread_filter.text(), self.field_filter.text())
        if wanted == self._applied:
            self._reveal()
            return
        if self._applied is None:
            self.table.show_sheet(Sheet(why_empty="Filtering…"))
        self._applied = wanted
        self._searcher.cancel()
        self.say("Filtering…")
        self.worker.start(lambda progress: filtered_rows(trace, wanted, progress), self._show)

    def _box(self, hint: str, tip: str) -> QLineEdit:
        box = QLineEdit(self, placeholderText=hint, clearButtonEnabled=True)
        box.setAccessibleName(hint.partition(":")[0])
        box.setToolTip(tip)
        box.setMaximumWidth(self.fontMetrics().horizontalAdvance("0") * 21)
        return box

    def _arrow(self, arrow: Qt.ArrowType, tip: str) -> QToolButton:
        button = QToolButton(self, arrowType=arrow, autoRaise=True)
        button.setToolTip(tip)
        button.setAccessibleName(tip)
        return button

    def _on_typing(self) -> None:
        self._typing.start()

    def _on_bad_filter(self, message: str) -> None:
        self.table.show_sheet(replace(self.table.sheet, size=0, why_empty=printable(message)))
        self.say("")

    def _show(self, rows: np.ndarray | None) -> None:
        assert self.focus.level
        sheet = event_sheet(self.focus.level.trace)
        self.table.show_sheet(sheet, rows)
        self._say_count()

    def _say_count(self) -> None:
        shown, in_all = len(self.table.sheet_model.rows), self.table.sheet.size
        count = plural(in_all, "event") if shown == in_all else f"{shown:,} of {plural(in_all, 'event')}"
        self.say(f"{count}; the first {MOST_ROWS:,} are listed" if shown > MOST_ROWS else count)

    def _reveal(self) -> None:
        """The selected event; else the first at the cursor, or in the selected range or request."""
        level, selection, rows = self.focus.level, self.focus.selection, self.table.sheet_model.rows
        if not level or not len(rows):
            return
        moment = selection.cursor
        if moment is None and selection.range:
            moment = selection.range[0]
        if moment is None and selection.request is not None:
            moment = int(level.behaviour.requests["start"][selection.request])
        if moment is None:
            self.table.reveal(selection.event)
            return
        times = level.trace.events["time"]
        row = selection.event
        if row is None or times[row] != moment:
            row = int(times.searchsorted(moment))
        if not self.table.is_sorted:
            row = int(rows[min(bisect.bisect_left(rows, row), len(rows) - 1)])
        self.table.reveal(row)

    def _on_search_key(self) -> None:
        self._find(-1 if QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def _find(self, step: int) -> None:
        text, rows = self.search_box.text().strip(), self.table.sheet_model.rows
        if not self.focus.level or not text:
            return
        trace, position = self.focus.level.trace, self.table.currentIndex().row()
        after = position if position >= 0 else -1 if step > 0 else 0

        def found(row: int | None) -> None:
            if row is None:
                self.say(f"No event has “{text}”.")
            else:
                self._say_count()
                self.focus.select_event(row)

        self.say("Searching…")
        self._searcher.start(lambda progress: find(trace, rows, after, step, text, progress), found)


def event_facts(trace: Trace, row: int) -> list[tuple[str, str]]:
    """Each field of an event, as it is shown."""
    try:
        fields = trace.event_fields(trace.events[row])
    except BperfError as error:
        return [("unreadable", str(error))]
    return [(name, shown_value(name, value)) for name, value in leaves(fields)]


def event_sheet(trace: Trace) -> Sheet:
    events = trace.events
    types = events["type"]

    def name(row: int) -> str:
        return trace.types[types[row]].name

    def fields(row: int) -> str:
        return ", ".join(f"{field}={value}" for field, value in event_facts(trace, row))

    columns = [
        replace(
            time_column(trace, "Time", "time_ns", events["time"]),
            text=lambda row: exact_time(trace, trace.event_time(events[row])),
            exported={"time_ns": lambda row: trace.event_time(events[row])},
        ),
        figures("CPU", "cpu", events["cpu"], str, 3),
        thread_column(trace, events["thread"]),
        SheetColumn(
            "Event",
            lambda row: printable(name(row)),
            lambda: ranks([kind.name for kind in trace.types])[types],
            {"event": name},
            width=28,
            numeric=False,
        ),
        SheetColumn(
            "Fields", lambda row: printable(fields(row)[:_LONGEST_CELL]), None, {"fields": fields}, 40, False
        ),
    ]
    return Sheet(columns, len(events), "No event passes the filters." if len(events) else "It has no events.")
