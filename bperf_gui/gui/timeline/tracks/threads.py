"""A row for each thread, under its process."""

import functools
import weakref

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLineEdit

from bperf_gui.gui.model.describe import describe_thread, process_name
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.timeline.bar_styles import faded
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.track import Key
from bperf_gui.gui.timeline.tracks.thread_bars import ThreadBars
from bperf_gui.gui.timeline.tracks.thread_rows import Choices, Row, ThreadRows
from bperf_gui.report.hosts import clock_words
from bperf_gui.support.units import number, plural, printable

_PIN_PX = 20
_ROWS_AT_LEAST = 10


class ThreadsTrack(ThreadBars):
    name, title, stretch_factor = "threads", "Threads", 2.5
    names_follow_view = False

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.only_living = True
        """Lists only the threads that exist within the view."""
        self._choices: weakref.WeakKeyDictionary[OpenLevel, Choices] = weakref.WeakKeyDictionary()
        self._rows: ThreadRows | None = None
        self._matching = self._listed = np.zeros(0, bool)
        self._selected: tuple[int | None, int | None] = None, None
        self.control = self.filter = QLineEdit(self)
        self.filter.setPlaceholderText("Filter threads")
        self.filter.setAccessibleName("Filter threads by name or id")
        self.filter.setToolTip("Names or ids of threads or processes, with commas between them")
        self.filter.setMaximumWidth(scene.names_px)
        self.filter.setFont(scene.small.font)
        self.filter.setStyleSheet("QLineEdit { padding: 0 3px; min-height: 0; border-radius: 3px }")
        self.filter.textChanged.connect(self._start_over)
        self.focus.level_changed.connect(self._start_over)
        self.focus.view_changed.connect(self._list_rows_if_others)
        self.focus.selection_changed.connect(self._follow_selection)
        self._start_over()

    @property
    def rows(self) -> ThreadRows:
        assert self._rows is not None
        return self._rows

    @property
    def choices(self) -> Choices:
        assert self.focus.level
        return self._choices.setdefault(self.focus.level, Choices())

    def _start_over(self) -> None:
        self._rows, self._selected = None, (None, None)
        if self.focus.level:
            self._matching = self.scene.data.thread_order.matching(self.filter.text())
        self._list_rows()
        self.bar.setValue(0)

    def _threads_to_list(self) -> np.ndarray:
        order, (start, end) = self.scene.data.thread_order, self.focus.view
        return (
            self._matching & (order.born < end) & (order.ended >= start)
            if self.only_living
            else self._matching
        )

    def _list_rows_if_others(self) -> None:
        if self.focus.level and not np.array_equal(self._threads_to_list(), self._listed):
            self._list_rows()

    def _list_rows(self) -> None:
        """Rows come and go with the view. The row that the user is looking at keeps its place."""
        anchor = self._anchor() if self._rows else None
        if self.focus.level:
            self._listed = self._threads_to_list()
            self._rows = ThreadRows(self.scene.data, self._listed, self.choices, self.focus.selection.thread)
        self.fit_bar()
        if anchor:
            thread, top = anchor
            self.bar.setValue(self.bar.value() + self.row_top(self.rows.row_near(thread)) - top)
        self.update()

    def _anchor(self) -> tuple[int, int] | None:
        sight, thread = self.rows_in_sight(), self.focus.selection.thread
        if thread is None or self.rows.row_of(thread) not in sight:
            if not self.bar.value():
                return None
            thread = self.rows[sight.start].thread
        return None if thread in self.choices.pinned else (thread, self.row_top(self.rows.row_near(thread)))

    def _follow_selection(self) -> None:
        thread, request = self.focus.selection.thread, self.focus.selection.request
        if (thread, request) == self._selected:
            return
        self._selected = thread, request
        if thread is not None:
            self.choices.folded_processes.discard(int(self.scene.data.trace.threads["process"][thread]))
            self.choices.folded_hosts.discard(self._host_of(thread))
        self._list_rows()
        self._reveal_selected()

    def _reveal_selected(self) -> None:
        thread = self.focus.selection.thread
        if thread is not None and self._rows and (row := self.rows.row_of(thread)) is not None:
            self.reveal_row(row)
            if self.rows.has_stack_open(thread) and not self.underMouse():
                self.bar.setValue(row * self.row_px)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._reveal_selected()

    def toggle_pin(self, thread: int | None) -> None:
        if thread is not None and self.scene.data.thread_order.place[thread] >= 0:
            pinned = self.choices.pinned
            (pinned.remove if thread in pinned else pinned.append)(thread)
            self._list_rows()
            if thread in pinned:
                self.bar.setValue(0)

    def toggle_stack(self, thread: int | None) -> None:
        if thread is not None:
            self.choices.stacks[thread] = not self.rows.has_stack_open(thread)
            self._list_rows()

    def toggle_process(self, thread: int | None) -> None:
        if (
            thread is not None
            and self.scene.data.thread_order.has_company[self.scene.data.thread_order.place[thread]]
        ):
            self.choices.folded_processes ^= {int(self.scene.data.trace.threads["process"][thread])}
            self._list_rows()

    def _host_of(self, thread: int) -> int:
        return int(self.scene.data.trace.hosts.of_threads(thread))

    def toggle_host(self, thread: int) -> None:
        self.choices.folded_hosts ^= {self._host_of(thread)}
        self._list_rows()

    def toggle_living(self) -> None:
        self.only_living = not self.only_living
        self._list_rows()

    def why_empty(self) -> str:
        data = self.scene.data
        if len(data.spans.rows) or len(data.calls.rows) or len(data.frames.rows):
            return ""
        return "Not recorded: the trace has no sched_switch, system call or function events"

    def heights(self) -> tuple[int, int, int]:
        order = self.scene.data.thread_order
        least = min(max(len(order.threads), 3), _ROWS_AT_LEAST)
        return least * self.row_px + 2, max(least, 7) * self.row_px + 2, 200 * self.row_px

    @property
    def row_px(self) -> int:
        return self.scene.row_px - 2

    def row_count(self) -> int:
        return len(self._rows) if self._rows else 0

    def note(self) -> str:
        total = len(self.scene.data.thread_order.threads)
        shown = "" if self.rows.count == total else f"{number(self.rows.count)} of "
        return shown + plural(total, "thread") + ("; zoom in for wake-ups" if self.arrows() is None else "")

    def keys(self) -> list[Key]:
        text = "List all" if self.only_living else "Only those in view"
        return [*self.waker_link(), Key(text, click=self.toggle_living)]

    def draw(self, brush: Brush) -> None:
        if not len(self.rows):
            words = "No thread in view matches the filter" if self.filter.text() else "No thread is in view"
            brush.text(words, brush.axis.left + 8, self.top + self.row_px, brush.colours.muted)
        super().draw(brush)

    def draw_names(self, brush: Brush) -> None:
        data, colours, width = self.scene.data, brush.colours, brush.axis.left
        for index in self.rows_in_sight():
            row, top = self.rows[index], self.row_top(index)
            middle, process = top + self.row_px / 2, int(data.trace.threads["process"][row.thread])
            if row.is_host:
                brush.fill(0, top, width, self.row_px, faded(colours.muted, 0.25))
                brush.chevron(7, middle, self._host_of(row.thread) not in self.choices.folded_hosts)
                brush.use(self.scene.bold)
                name = printable(data.trace.hosts.name_of_thread(row.thread))
                brush.text(f"Host {name}", 16, middle, colours.text, width - 20)
                brush.use(self.scene.small)
            elif row.is_heading:
                brush.fill(0, top, width, self.row_px, colours.alternate)
                brush.chevron(11, middle, process not in self.choices.folded_processes)
                brush.use(self.scene.bold)
                brush.text(process_name(data.trace, process), 20, middle, colours.text, width - 24)
                brush.use(self.scene.small)
            elif row.depth is not None:
                brush.text(f"depth {row.depth}" if row.depth else "call stack", 42, middle, colours.muted)
            else:
                self._draw_thread_name(brush, row, top)

    def _indent(self, row: Row) -> int:
        thread_order = self.scene.data.thread_order
        return 30 if thread_order.has_company[thread_order.place[row.thread]] and not row.is_pinned else 20

    def _draw_thread_name(self, brush: Brush, row: Row, top: int) -> None:
        data, colours, width, left = self.scene.data, brush.colours, brush.axis.left, self._indent(row)
        middle, is_selected = top + self.row_px / 2, row.thread == self.focus.selection.thread
        if is_selected:
            brush.fill(0, top, width, self.row_px, colours.selection)
        if data.depths[row.thread]:
            brush.chevron(left - 9, middle, self.rows.has_stack_open(row.thread))
        has_pin = is_selected or row.is_pinned
        room = width - left - (_PIN_PX if has_pin else 3)
        # Its host is in the heading above it.
        name = printable(data.trace.thread_label(row.thread, with_host=row.is_pinned))
        brush.text(name, left, middle, colours.text, room)
        if has_pin:
            colour, x = colours.accent if row.is_pinned else faded(colours.muted, 0.7), width - _PIN_PX / 2
            for across, down, length in (2, -5, 5), (4, 0, 2), (0.5, 2, 4):
                brush.fill(x - across, middle + down, 2 * across, length, colour)

    def hit_names(self, point: QPointF) -> Hit | None:
        if (index := self.row_at(point.y())) is None:
            return None
        data, row, hand = self.scene.data, self.rows[index], Qt.CursorShape.PointingHandCursor
        if row.is_host:
            host = data.trace.hosts[self._host_of(row.thread)]
            facts = [("Host", printable(host.name)), ("Clock", clock_words(host, data.trace.hosts[0]))]
            return Hit(facts, functools.partial(self.toggle_host, row.thread), shape=hand)
        if row.is_heading:
            name = process_name(data.trace, int(data.trace.threads["process"][row.thread]))
            return Hit([("Process", name)], functools.partial(self.toggle_process, row.thread), shape=hand)
        has_pin = row.is_pinned or row.thread == self.focus.selection.thread
        if row.depth is None and has_pin and point.x() >= self.scene.names_px - _PIN_PX:
            words = "Unpin" if row.is_pinned else "Pin to the top"
            return Hit([("", words)], functools.partial(self.toggle_pin, row.thread), shape=hand)
        if data.depths[row.thread] and point.x() < self._indent(row):
            return Hit([("", "Call stack")], functools.partial(self.toggle_stack, row.thread), shape=hand)
        click = functools.partial(self.focus.amend, thread=row.thread, request=None, span=None, event=None)
        return Hit(describe_thread(data.trace, row.thread), click, stretch=data.trace.lifetime(row.thread))

    def activate(self) -> None:
        if self.filter.hasFocus():
            self.setFocus()
        else:
            super().activate()

    def climb(self, direction: int) -> None:
        selection = self.focus.selection
        at = None if selection.thread is None else self.rows.row_of(selection.thread)
        index = self.rows_in_sight().start if at is None else at + direction
        direction = 1 if at is None else direction
        while 0 <= index < len(self.rows):
            row = self.rows[index]
            process = self.scene.data.trace.threads["process"][row.thread]
            stands_for_thread = not row.is_heading or process in self.choices.folded_processes
            if row.depth is None and stands_for_thread and not row.is_host:
                span = (
                    None
                    if selection.cursor is None
                    else self.scene.data.spans.nearest(row.thread, selection.cursor, 0)
                )
                self.focus.amend(thread=row.thread, request=None, span=span, event=None)
                return
            index += direction
