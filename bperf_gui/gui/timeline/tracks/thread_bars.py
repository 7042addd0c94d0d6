"""The plot of the track of threads: states, system calls, call stacks and wake-ups."""

import functools

import numpy as np
from PySide6.QtCore import QPointF, Qt

from bperf_gui.gui.model.describe import (
    bar_name,
    call_name,
    describe_call,
    describe_stretch,
    exact_time,
    thread_name,
)
from bperf_gui.gui.timeline.bar_styles import FUNCTIONS, IN_CALL, STATES, faded
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import REACH_PX, Hit
from bperf_gui.gui.timeline.pixels import split_running
from bperf_gui.gui.timeline.prepare import THREAD_STATES
from bperf_gui.gui.timeline.rows import RowTrack
from bperf_gui.gui.timeline.tracks.thread_rows import ThreadRows
from bperf_gui.support.units import printable
from bperf_gui.tables.state import State

_SPAN_BAR_STYLES = tuple(STATES[state] for state in THREAD_STATES)
_BAR_STYLES = (IN_CALL, *_SPAN_BAR_STYLES)
_PX_FOR_AN_ARROW = 14
_MOST_WAKEUPS_SIFTED = 2000


class ThreadBars(RowTrack):
    @property
    def rows(self) -> ThreadRows:
        raise NotImplementedError

    def draw(self, brush: Brush) -> None:
        data, axis, colours, selection = self.scene.data, brush.axis, brush.colours, self.focus.selection
        for index in self.rows_in_sight():
            row, top = self.rows[index], self.row_top(index)
            if row.is_heading:
                brush.fill(axis.left, top, axis.width, self.row_px, faded(colours.muted, 0.06))
            elif row.depth is not None:
                group = data.frames.group(row.thread << 32 | row.depth)
                self.draw_intervals(brush, data.frames, group, FUNCTIONS, top, self._function_name)
            else:
                if row.thread == selection.thread:
                    brush.fill(axis.left, top, axis.width, self.row_px, faded(colours.text, 0.09))
                self._draw_thread(brush, row.thread, top + 1, self.row_px - 2)
        if (arrows := self.arrows()) is not None:
            brush.arrows(arrows[0], arrows[1], faded(colours.text, 0.6))
        if selection.span is not None:
            span = data.spans.rows[selection.span]
            if (at := self.rows.row_of(int(span["thread"]))) is not None:
                brush.outline(span["start"], span["end"], self.row_top(at) + 1, self.row_px - 2)

    def _draw_thread(self, brush: Brush, thread: int, top: int, height: int) -> None:
        data, edges = self.scene.data, brush.axis.edges
        has_states = len(data.trace.spans.of(thread)) > 0
        if len(data.spans.rows) and not has_states and not len(data.trace.calls.of(thread)):
            brush.text("never ran in this trace", brush.axis.left + 6, top + height / 2, brush.colours.muted)
            return
        times = np.zeros((len(_BAR_STYLES), len(edges) - 1), np.int64)
        calls = data.calls.summary(thread, edges, times[:1]).owners
        owners = data.spans.summary(thread, edges, times[1:]).owners
        split_running(times, has_states, calls, owners)
        brush.bars(times, _BAR_STYLES, top, height)
        for first, stop, owner in self.labelled(brush, owners):
            if owner < 0:
                brush.label(
                    call_name(data.trace, data.calls.rows[-2 - owner]), first, stop, top, height, IN_CALL
                )
            else:
                bar_style = _SPAN_BAR_STYLES[data.spans.kinds[owner]]
                brush.label(bar_name(data.trace, data.spans.rows[owner]), first, stop, top, height, bar_style)

    def _function_name(self, frame: int) -> str:
        data = self.scene.data
        address, thread = int(data.frames.rows["address"][frame]), data.frames.rows["thread"][frame]
        if self.scene.function_name:
            return printable(self.scene.function_name(int(data.trace.threads["process"][thread]), address))
        return f"{address:#x}"

    def arrows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The tails, the heads and the waits that they end. None where there are too many to tell apart."""
        data, axis, sight = self.scene.data, self.scene.axis(), self.rows_in_sight()
        seen = data.wakeups.between(axis.start, axis.end + 1)
        if seen.stop - seen.start > _MOST_WAKEUPS_SIFTED:
            return None
        wakers, woken = data.wakers[seen], data.wakeups.threads[seen]
        tails, heads = self.rows.rows_of(np.concatenate([wakers, woken])).reshape(2, -1)
        is_near = [(rows >= sight.start) & (rows < sight.stop) for rows in (tails, heads)]
        is_chosen = (wakers == self.focus.selection.thread) | (woken == self.focus.selection.thread)
        wanted = (tails >= 0) & (heads >= 0) & (tails != heads) & (is_near[0] | is_near[1])
        if np.count_nonzero(wanted) * _PX_FOR_AN_ARROW > axis.width:
            wanted &= is_chosen
            if not 0 < np.count_nonzero(wanted) * _PX_FOR_AN_ARROW <= axis.width:
                return None
        waits, ends = data.wakeups.rows[seen][wanted], data.wakeups.times[seen][wanted]
        from_y, to_y = self.row_middles(tails[wanted]), self.row_middles(heads[wanted])
        to_y += np.sign(from_y - to_y) * 2
        sent = ends - data.spans.rows["flight"][waits]
        return np.column_stack([axis.xs(sent), from_y]), np.column_stack([axis.xs(ends), to_y]), waits

    def hit_plot(self, point: QPointF) -> Hit | None:
        if (index := self.row_at(point.y())) is None or (row := self.rows[index]).is_heading:
            return None
        data, (time, reach) = self.scene.data, self.reach(point.x())
        if row.depth is not None:
            frame = data.frames.nearest(data.frames.group(row.thread << 32 | row.depth), time, reach)
            return None if frame is None else self._frame_hit(frame, time)
        if arrow := self._arrow_hit(point):
            return arrow
        span = data.spans.nearest(row.thread, time, reach)
        call = data.calls.nearest(row.thread, time, reach if span is None else 0)
        if call is None or (span is not None and data.spans.rows["state"][span] != State.RUNNING):
            return None if span is None else self.span_hit(span, time)
        stretch = int(data.calls.rows["start"][call]), int(data.calls.rows["end"][call])
        click = functools.partial(self.focus.amend, thread=row.thread, span=span, event=None, cursor=time)
        return Hit(describe_call(data.trace, call), click, stretch=stretch)

    def _frame_hit(self, row: int, time_ns: int) -> Hit:
        trace, frame = self.scene.data.trace, self.scene.data.frames.rows[row]
        thread, stretch = int(frame["thread"]), (int(frame["start"]), int(frame["end"]))
        facts = [("Function", self._function_name(row)), ("Thread", thread_name(trace, thread))]
        click = functools.partial(
            self.focus.amend, thread=thread, range=stretch, span=None, event=None, cursor=time_ns
        )
        return Hit(facts + describe_stretch(trace, *stretch), click, stretch=stretch)

    def _arrow_hit(self, point: QPointF) -> Hit | None:
        """An arrow is hit by its head."""
        if (arrows := self.arrows()) is None or not len(arrows[2]):
            return None
        across, down = abs(arrows[1] - (point.x(), point.y())).T
        distances = np.where(down <= self.row_px / 2 - 2, across, np.inf)
        if distances.min() > REACH_PX:
            return None
        trace, row = self.scene.data.trace, int(arrows[2][distances.argmin()])
        wait = trace.spans.rows[row]
        facts = [
            ("Woken by", thread_name(trace, wait["waker"])),
            ("Thread", thread_name(trace, wait["thread"])),
            ("Time", exact_time(trace, wait["end"])),
            ("Click", "goes to the waker"),
        ]
        return Hit(
            facts, self.span_hit(row, int(wait["end"])).follow, shape=Qt.CursorShape.PointingHandCursor
        )

    def step(self, direction: int) -> None:
        """To the selected thread's next or previous state."""
        spans, selection = self.scene.data.spans, self.focus.selection
        if selection.thread is None:
            self.climb(1)
            return
        low, high = spans.bounds(selection.thread)
        if selection.span is None:
            at = self.scene.beyond(spans.rows["start"][low:high], direction)
        else:
            at = selection.span - low + direction
        if at is not None and 0 <= at < high - low:
            self.focus.select_span(low + at, int(spans.rows["start"][low + at]))
