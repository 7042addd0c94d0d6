"""What all parts of one timeline share."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QBrush, QFont, QPainter
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.model.describe import Facts, describe_loss
from bperf_gui.gui.model.focus import SHORTEST_VIEW_NS, Focus
from bperf_gui.gui.timeline.axis import Axis, round_up, tick_label
from bperf_gui.gui.timeline.bar_styles import faded
from bperf_gui.gui.timeline.brush import Brush, Lettering
from bperf_gui.gui.timeline.prepare import Prepared, prepare_level
from bperf_gui.gui.widgets.theme import Theme

MARGIN_PX = 12
"""Right of the plots, where a track's scroll bar goes."""

_NAME_CHARACTERS = 25
_TICK_GAP_PX = 28
_FIRST_SCAN = 4096

_axis = functools.lru_cache(maxsize=8)(Axis)


class Scene(QObject):
    changed = Signal()
    """Everything must be drawn again."""

    def __init__(self, focus: Focus, theme: Theme, font: QFont, parent: QObject) -> None:
        super().__init__(parent)
        self.focus, self.theme = focus, theme
        self.bookmarks: list[tuple[int, str]] = []
        self.function_name: Callable[[int, int], str] | None = None
        self.width = 600
        """Of every track."""
        small, bold = QFont(font), QFont(font)
        small.setPointSizeF(max(font.pointSizeF(), 9) * 0.88)
        bold.setPointSizeF(small.pointSizeF())
        bold.setBold(True)
        self.small, self.bold = Lettering(small), Lettering(bold)
        self.row_px = round(self.small.height) + 3
        self.title_px = self.row_px + 4
        self.names_px = round(self.small.width("0" * _NAME_CHARACTERS))
        self._step: tuple[tuple[int, int, int], int] | None = None
        self._data: Prepared | None = None
        self._grid: tuple[Axis, int, np.ndarray] | None = None
        focus.level_changed.connect(self._forget_data)
        for signal in focus.level_changed, theme.changed:
            signal.connect(self.changed)

    @property
    def data(self) -> Prepared:
        level = self.focus.level
        assert level
        if self._data is None or self._data.behaviour is not level.behaviour:
            self._data = prepare_level(level)
        return self._data

    def _forget_data(self) -> None:
        self._data = None

    def axis(self, ratio: float = 1.0, whole: bool = False) -> Axis:
        start, end = self.focus.view
        if whole and (level := self.focus.level):
            start, end = (
                level.trace.start_ns,
                max(level.trace.end_ns, level.trace.start_ns + SHORTEST_VIEW_NS),
            )
        return _axis(start, end, self.names_px, max(self.width - self.names_px - MARGIN_PX, 20), ratio)

    @contextlib.contextmanager
    def brush(self, widget: QWidget, whole: bool = False) -> Iterator[Brush]:
        with QPainter(widget) as painter:
            ratio = round(painter.deviceTransform().m11(), 4)
            yield Brush(painter, self.axis(ratio, whole), self.theme.colours, self.small)

    def ticks(self) -> range:
        axis, origin = self.axis(), self.data.trace.start_ns
        key = (axis.span, axis.width, (axis.end - origin) // 10**9)
        if not self._step or self._step[0] != key:
            step = round_up(axis.ns(2 * _TICK_GAP_PX))
            while axis.ns(self.small.width(tick_label(key[2] * 10**9, step)) + _TICK_GAP_PX) > step:
                step = round_up(step + 1)
            self._step = key, step
        return axis.multiples(self._step[1], origin)

    def request_stretch(self) -> tuple[int, int] | None:
        if (row := self.focus.selection.request) is None:
            return None
        return self.data.behaviour.life(row)

    def zoom(self, factor: float, about_ns: int) -> None:
        """Below 1 it zooms in. That instant stays where it is."""
        start, end = self.focus.view
        whole = self.axis(whole=True).span
        span = min(max(round((end - start) * factor), SHORTEST_VIEW_NS), whole)
        start = about_ns - (about_ns - start) * span // (end - start)
        self.focus.move_view(start, start + span, "zoom")

    def pan(self, share: float) -> None:
        start, end = self.focus.view
        shift = round((end - start) * share)
        self.focus.move_view(start + shift, end + shift, "pan")

    def select_event_at(self, time_ns: int, thread: int) -> None:
        """Selects this thread's event at that instant, or else just the instant."""
        events = self.data.trace.events
        low, high = events["time"].searchsorted([time_ns, time_ns + 1]).tolist()
        if low == high:
            self.focus.amend(cursor=time_ns, event=None, span=None)
        else:
            self.focus.select_event(low + int((events["thread"][low:high] == thread).argmax()))

    def neighbouring_event(self, direction: int) -> int | None:
        """The selected thread's next or previous event; with no thread selected, anybody's."""
        events, selection = self.data.trace.events, self.focus.selection
        first = (
            self.beyond(events["time"], direction) if selection.event is None else selection.event + direction
        )
        if first is None or not 0 <= first < len(events):
            return None
        if selection.thread is None:
            return first
        threads, done = events["thread"][first::direction], 0
        while done < len(threads):
            stop = 2 * done + _FIRST_SCAN
            if len(found := np.flatnonzero(threads[done:stop] == selection.thread)):
                return first + direction * (done + int(found[0]))
            done = stop
        return None

    def beyond(self, times: np.ndarray, direction: int) -> int | None:
        """The place of the first of these that a step in this direction comes to."""
        place = int(times.searchsorted(self.moment(direction) + (direction > 0))) - (direction < 0)
        return place if 0 <= place < len(times) else None

    def moment(self, direction: int) -> int:
        """Where a step begins: at the cursor, or else just outside what is selected or seen."""
        if (cursor := self.focus.selection.cursor) is not None:
            return cursor
        start, end = self.focus.selection.range or self.request_stretch() or self.focus.view
        return start - 1 if direction > 0 else end + 1

    def draw_grid(self, brush: Brush, top: float, height: float) -> None:
        axis, origin = brush.axis, self.data.trace.start_ns
        if not self._grid or self._grid[:2] != (axis, origin):
            columns = (axis.xs(np.array(self.ticks())) - axis.left) * axis.ratio // 1
            self._grid = axis, origin, axis.left + columns / axis.ratio
        brush.boxes(
            self._grid[2], top, max(round(axis.ratio), 1) / axis.ratio, height, faded(brush.colours.grid)
        )

    def draw_losses(self, brush: Brush, top: float, height: float) -> None:
        if not len(self.data.losses.rows):
            return
        axis, alarm = brush.axis, brush.colours.alarm
        lost = self.data.losses.summary(0, axis.edges).times[0] > 0
        turns = np.flatnonzero(np.diff(lost, prepend=False, append=False)).reshape(-1, 2) / axis.ratio
        for fill in faded(alarm, 0.07), QBrush(faded(alarm, 0.45), Qt.BrushStyle.BDiagPattern):
            brush.boxes(axis.left + turns[:, 0], top, turns[:, 1] - turns[:, 0], height, fill)

    def draw_selection(self, brush: Brush, top: float, height: float) -> None:
        axis, colours, selection = brush.axis, brush.colours, self.focus.selection
        baseline = self.focus.baseline
        for stretch, colour, wash, edge in (
            (
                baseline[1:] if baseline and baseline.level is self.focus.level else None,
                colours.good,
                0.14,
                0.8,
            ),
            (self.request_stretch(), colours.accent, 0.05, 0.55),
            (selection.range, colours.accent, 0.16, 1.0),
        ):
            if stretch:
                left, right = axis.x(stretch[0]), axis.x(stretch[1])
                brush.fill(left, top, right - left, height, faded(colour, wash))
                for x in left, right:
                    brush.upright(x, top, height, faded(colour, edge))
        for time, _ in self.bookmarks:
            brush.upright(axis.x(time), top, height, faded(colours.good, 0.7))
        if selection.cursor is not None:
            brush.upright(axis.x(selection.cursor), top, height, colours.text)

    def loss_facts(self, time_ns: int, reach_ns: int) -> Facts:
        losses = self.data.trace.losses
        near = np.flatnonzero((losses["start"] <= time_ns + reach_ns) & (losses["end"] >= time_ns - reach_ns))
        return describe_loss(self.data.trace, losses[near[0]]) if len(near) else []
