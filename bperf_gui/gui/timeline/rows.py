"""Tracks that consist of rows. Only those in sight are drawn."""

import functools
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar

from bperf_gui.gui.model.describe import describe_span, thread_name
from bperf_gui.gui.timeline.bar_styles import BarStyle
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import NOTCH, REACH_PX, Drag, Hit
from bperf_gui.gui.timeline.intervals import Intervals, long_runs
from bperf_gui.gui.timeline.scene import MARGIN_PX, Scene
from bperf_gui.gui.timeline.track import Key, Track

_SHORTEST_LABEL_PX = 34
_ROWS_FOR_A_NOTCH = 2


class RowTrack(Track):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.bar = QScrollBar(Qt.Orientation.Vertical, self)
        self.bar.setAccessibleName(f"Rows of {self.title}")
        self.bar.valueChanged.connect(self._scrolled)
        self.bar.hide()

    def row_count(self) -> int:
        raise NotImplementedError

    @property
    def row_px(self) -> int:
        return self.scene.row_px

    @property
    def rows_top(self) -> int:
        """Below whatever does not scroll."""
        return self.top + 1

    def bar_px(self, row_px: int) -> int:
        return min(row_px - 2, self.scene.row_px + 4) if row_px > 6 else row_px

    def row_top(self, row: int) -> int:
        return self.rows_top + row * self.row_px - self.bar.value()

    def row_middles(self, rows: np.ndarray) -> np.ndarray:
        """Of rows out of sight, a place just beyond the edge."""
        middles = self.row_top(0) + (rows + 0.5) * self.row_px
        return np.minimum(np.maximum(middles, self.top - self.row_px), self.height() + self.row_px)

    def row_at(self, y: float) -> int | None:
        row = int((y - self.row_top(0)) // self.row_px)
        return row if y >= self.rows_top and 0 <= row < self.row_count() else None

    def rows_in_sight(self) -> range:
        stop = (self.height() - self.row_top(0) - 1) // self.row_px + 1
        return range(self.bar.value() // self.row_px, min(stop, self.row_count()))

    def fit_bar(self) -> None:
        room = self.height() - self.rows_top
        excess = 0 if self.is_empty else max(self.row_count() * self.row_px - room, 0)
        self.bar.setRange(0, excess)
        self.bar.setPageStep(room)
        self.bar.setSingleStep(self.row_px)
        self.bar.setVisible(excess > 0)

    def reveal_row(self, row: int) -> None:
        """One that is out of sight comes to the middle."""
        top, room = row * self.row_px, self.height() - self.rows_top
        if not self.bar.value() - self.row_px // 2 <= top <= self.bar.value() + room - self.row_px // 2:
            self.bar.setValue(top - room // self.row_px // 3 * self.row_px)

    def reach(self, x: float) -> tuple[int, int]:
        """The instant under the pointer, and how far from it a thing may be to count as hit."""
        axis = self.scene.axis()
        return axis.time(x), axis.ns(REACH_PX)

    def labelled(self, brush: Brush, owners: np.ndarray) -> list[list[int]]:
        return long_runs(owners, round(_SHORTEST_LABEL_PX * brush.axis.ratio))

    def draw_intervals(
        self,
        brush: Brush,
        intervals: Intervals,
        group: int,
        bar_styles: tuple[BarStyle, ...],
        top: int,
        name: Callable[[int], str],
        row_px: int = 0,
    ) -> None:
        times, owners = intervals.summary(group, brush.axis.edges)
        row_px = row_px or self.row_px
        height = self.bar_px(row_px)
        top += (row_px - height) // 2
        brush.bars(times, bar_styles, top, height, owners)
        if height >= brush.lettering.height - 4:
            for first, stop, row in self.labelled(brush, owners):
                brush.label(name(row), first, stop, top, height, bar_styles[intervals.kinds[row]])

    def span_hit(self, row: int, time_ns: int) -> Hit:
        trace = self.scene.data.trace
        span = trace.spans.rows[row]
        start, end = int(span["start"]), int(span["end"])
        click = functools.partial(self.select_span, row, max(min(time_ns, end - 1), start))

        def follow() -> None:
            click()
            self.go_to_waker()

        hint = [("Ctrl+click", "goes to that thread")] if span["waker"] >= 0 else []
        return Hit(describe_span(trace, row) + hint, click, follow, (start, end))

    def select_span(self, row: int, cursor: int) -> None:
        self.focus.select_span(row, cursor)

    def go_to_waker(self) -> None:
        self.focus.go_to_waker()

    def waker_link(self) -> list[Key]:
        trace, span = self.scene.data.trace, self.focus.selection.span
        if span is None or (waker := trace.spans.rows["waker"][span]) < 0:
            return []
        return [Key(f"Go to its waker, {thread_name(trace, waker)}", click=self.go_to_waker)]

    def begin_drag(self, event: QMouseEvent) -> Drag | None:
        drag, point, value = super().begin_drag(event), event.position(), self.bar.value()
        is_plain = not event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if not is_plain or point.y() < self.top or self.on_grip(point):
            return drag
        scrolling = False

        def pan_and_scroll(to: QPointF) -> None:
            nonlocal scrolling
            if drag:
                drag(to)
            # A sideways drag always moves a little up or down too.
            scrolling |= abs(to.y() - point.y()) > self.scene.row_px
            if scrolling:
                self.bar.setValue(value - round(to.y() - point.y()))

        return pan_and_scroll

    def wheelEvent(self, event: QWheelEvent) -> None:
        super().wheelEvent(event)
        if not event.isAccepted():
            before, turn = self.bar.value(), event.angleDelta().y() or event.angleDelta().x()
            self.bar.setValue(before - round(turn / NOTCH * _ROWS_FOR_A_NOTCH * self.scene.row_px))
            event.setAccepted(self.bar.value() != before)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.bar.setGeometry(self.width() - MARGIN_PX + 1, self.top, MARGIN_PX - 1, self.plot_height)
        self.fit_bar()

    def _scrolled(self) -> None:
        self.update()
