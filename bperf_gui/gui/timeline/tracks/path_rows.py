"""The rows of a critical path: all threads in one, its own thread, and then those that it visits."""

import functools

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from bperf_gui.gui.model.describe import Facts, bar_name, describe_stretch, state_name, thread_name
from bperf_gui.gui.timeline.bar_styles import STATES, faded, fill_of
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.intervals import long_runs
from bperf_gui.gui.timeline.rows import RowTrack
from bperf_gui.gui.timeline.tracks.route import Route
from bperf_gui.support.units import duration, number, percent
from bperf_gui.tables.requests import PathState

_BAR_STYLES = tuple(STATES[state] for state in PathState)
_THINNEST_ROW_PX = 2
_PX_FOR_AN_ARROW = 6
_SHARE_PX = 26
_SHORTEST_WAIT_LABEL_PX = 110
_ALL = -1
"""In place of a row of the route."""


class PathRows(RowTrack):
    """Only the visited threads scroll, so row 1 of the route is row 0 of the track."""

    route: Route | None = None

    def select(self, **parts: int | None) -> None:
        raise NotImplementedError

    def row_count(self) -> int:
        return len(self.route.threads) - 1 if self.route else 0

    @property
    def has_sum(self) -> bool:
        return 0 < self.row_count() <= (self.plot_height - 4) // self.scene.row_px - 2

    @property
    def own_px(self) -> int:
        """Of the rows that do not scroll. Where there is room, they are spaced out for the arrows."""
        fitting = (self.plot_height - 4) // (self.row_count() + 1 + self.has_sum)
        return min(max(fitting, self.scene.row_px), 2 * self.scene.row_px)

    @property
    def rows_top(self) -> int:
        return self.top + 1 + self.own_px + (self.own_px + 2) * self.has_sum

    @property
    def row_px(self) -> int:
        """Rows get thin before they scroll, as a path's shape says more than its names."""
        fitting = (self.height() - self.rows_top - 1) // max(self.row_count(), 1)
        return fitting if _THINNEST_ROW_PX <= fitting < self.own_px else self.own_px

    @property
    def is_thin(self) -> bool:
        return self.row_px < self.scene.small.height - 3

    def place(self, row: int) -> tuple[int, int]:
        """The top and the height of a row of the route."""
        if row > 0:
            return self.row_top(row - 1), self.row_px
        return self.top + 1 if row == _ALL else self.rows_top - self.own_px, self.own_px

    def _row_under(self, y: float) -> int | None:
        if y < self.rows_top:
            return 0 if y >= self.place(0)[0] or not self.has_sum else _ALL
        row = self.row_at(y)
        return None if row is None else row + 1

    def _rows_to_draw(self) -> list[int]:
        """The fixed ones come last, and cover those that have scrolled under them."""
        return [*(row + 1 for row in self.rows_in_sight()), *[_ALL] * self.has_sum, 0]

    def draw(self, brush: Brush) -> None:
        assert self.route
        axis, colours, route, selection = brush.axis, brush.colours, self.route, self.focus.selection
        name = functools.partial(self._segment_name, route.by_thread.rows)
        for row in self._rows_to_draw():
            top, height = self.place(row)
            if row == _ALL:
                brush.fill(axis.left, top + height, axis.width, 1, colours.border)
                self.draw_intervals(
                    brush,
                    route.whole,
                    0,
                    _BAR_STYLES,
                    top,
                    functools.partial(self._segment_name, route.segments),
                    height,
                )
                continue
            if row == 0 and self.bar.value():
                brush.fill(axis.left, self.top, axis.width, height + 1, colours.surface)
            if route.threads[row] == selection.thread:
                brush.fill(axis.left, top, axis.width, height, faded(colours.text, 0.09))
            if row == 0:
                self._draw_own_waits(brush, top, height)
            self.draw_intervals(brush, route.by_thread, row, _BAR_STYLES, top, name, height)
        if (arrows := self.arrows()) is not None:
            brush.arrows(*arrows, faded(colours.text, 0.7))
        if selection.span is not None:
            span = self.scene.data.spans.rows[selection.span]
            for row in np.flatnonzero(route.threads == span["thread"]).tolist():
                top, height = self.place(row)
                if row == 0 or top >= self.rows_top:
                    thickness = self.bar_px(height)
                    brush.outline(span["start"], span["end"], top + (height - thickness) // 2, thickness)

    def _draw_own_waits(self, brush: Brush, top: int, height: int) -> None:
        """While the path is in other threads, its own has a thin line that says what it waits on."""
        assert self.route
        axis, data, (thread, start, end) = brush.axis, self.scene.data, self.route.wanted[:3]
        line, middle = faded(brush.colours.muted, 0.6), top + height // 2
        owners = data.spans.summary(thread, axis.edges).owners
        on_path = self.route.by_thread.summary(0, axis.edges).times.any(axis=0)
        owners[on_path | (axis.edges[1:] <= start) | (axis.edges[:-1] >= end)] = -1
        x = axis.x(start)
        for first, stop, span in long_runs(owners, round(_SHORTEST_WAIT_LABEL_PX * axis.ratio)):
            centre, room = axis.left + (first + stop) / 2 / axis.ratio, (stop - first) / axis.ratio - 16
            words = f"waits: {bar_name(data.trace, data.spans.rows[span]) or 'blocked'}"
            half = brush.text(words, centre, middle, brush.colours.muted, room, "centre") / 2 + 4
            brush.fill(x, middle, centre - half - x, 1, line)
            x = centre + half
        brush.fill(x, middle, axis.x(end) - x, 1, line)

    def arrows(self) -> tuple[np.ndarray, np.ndarray] | None:
        """From the thread that the path leaves to the one that it enters. None where they are too many."""
        assert self.route
        axis, route = self.scene.axis(), self.route
        low, high = route.hop_times.searchsorted([axis.start, axis.end + 1])
        if (high - low) * _PX_FOR_AN_ARROW > axis.width:
            return None
        xs, hops = axis.xs(route.hop_times[low:high]), route.hops[low:high]
        own = self.rows_top - self.own_px / 2
        from_y, to_y = (
            np.where(rows == 0, own, np.maximum(self.row_middles(rows - 1), self.rows_top))
            for rows in (route.rows[hops - 1], route.rows[hops])
        )
        # From the edge of one bar to that of the other, so that they cover no state.
        inset = np.sign(to_y - from_y) * min(self.bar_px(self.row_px) / 2, max(self.row_px / 2 - 4, 0))
        from_y, to_y = from_y + inset, to_y - inset
        return np.column_stack([xs, from_y]), np.column_stack([xs, to_y])

    def _segment_name(self, segments: np.ndarray, row: int) -> str:
        data, span, state = self.scene.data, segments["span"][row], int(segments["state"][row])
        if state == PathState.INTERRUPTED or span < 0:
            return _BAR_STYLES[state].name.lower()
        return bar_name(data.trace, data.spans.rows[span])

    def draw_names(self, brush: Brush) -> None:
        if not (route := self.route):
            return
        colours, width = brush.colours, brush.axis.left
        for row in [0] if self.is_thin else self._rows_to_draw():
            top, height = self.place(row)
            if row == _ALL:
                self._draw_name(brush, "All threads", route.totals.sum(axis=0), top + height / 2)
                continue
            if row == 0 or route.threads[row] == self.focus.selection.thread:
                is_selected = route.threads[row] == self.focus.selection.thread
                brush.fill(
                    0,
                    top - (row == 0),
                    width,
                    height + (row == 0),
                    colours.selection if is_selected else colours.surface,
                )
            name = thread_name(self.scene.data.trace, route.threads[row])
            self._draw_name(brush, name, route.totals[row], top + height / 2)
        if self.is_thin:
            height = self.row_count() * self.row_px
            brush.painter.fillRect(QRectF(12, self.rows_top + 1, 2, height - 1), faded(colours.border))
            others = f"{number(self.row_count())} others"
            self._draw_name(brush, others, route.totals[1:].sum(axis=0), self.rows_top + height / 2)

    def _draw_name(self, brush: Brush, name: str, totals: np.ndarray, middle: float) -> None:
        """With its share of the path, and a small bar of where that went."""
        assert self.route
        x, times = float(brush.axis.left - _SHARE_PX - 4), totals.tolist()
        share = brush.text(
            percent(sum(times) / self.route.length), x - 3, middle, brush.colours.muted, side="right"
        )
        brush.text(name, 20, middle, brush.colours.text, x - share - 26)
        scale = _SHARE_PX / max(sum(times), 1)
        for bar_style, time in zip(_BAR_STYLES, times, strict=True):
            if time * scale >= 0.5:
                colour = fill_of(bar_style._replace(strength=max(bar_style.strength, 0.6)), brush.colours)
                brush.fill(x, round(middle) - 4, time * scale, 8, colour)
            x += time * scale

    def _causes(self, row: int) -> Facts:
        assert self.route
        causes = self.route.causes(None if row == _ALL else row)
        return [
            (bar_style.name, f"{duration(time)} ({share} of the path)") for bar_style, share, time in causes
        ]

    def hit_names(self, point: QPointF) -> Hit | None:
        if not self.route or (row := self._row_under(point.y())) is None:
            return None
        if row == _ALL:
            return Hit([("", "All threads"), *self._causes(row)], stretch=self.route.wanted[1:3])
        thread = int(self.route.threads[row])
        click = functools.partial(self.select, thread=thread if thread >= 0 else None, span=None)
        return Hit([("Thread", thread_name(self.scene.data.trace, thread)), *self._causes(row)], click)

    def hit_plot(self, point: QPointF) -> Hit | None:
        if not self.route or (row := self._row_under(point.y())) is None:
            return None
        data, (time, reach) = self.scene.data, self.reach(point.x())
        if self.is_thin and row > 0:
            return self._segment_hit(self.route.segments, self.route.whole.nearest(0, time, reach), time)
        intervals = self.route.whole if row == _ALL else self.route.by_thread
        if hit := self._segment_hit(intervals.rows, intervals.nearest(max(row, 0), time, reach), time):
            return hit
        thread, start, end = self.route.wanted[:3]
        wait = data.spans.nearest(thread, time, 0) if row == 0 and start <= time < end else None
        return None if wait is None else self.span_hit(wait, time)

    def _segment_hit(self, segments: np.ndarray, row: int | None, time_ns: int) -> Hit | None:
        if row is None:
            return None
        trace, segment = self.scene.data.trace, segments[row]
        start, end, span = int(segment["start"]), int(segment["end"]), int(segment["span"])
        time_ns = max(min(time_ns, end - 1), start)
        facts = [
            ("On the path", _BAR_STYLES[segment["state"]].name),
            ("Thread", thread_name(trace, segment["thread"])),
        ]
        hit = Hit([], functools.partial(self.select, cursor=time_ns, span=None))
        if span >= 0:
            hit = self.span_hit(span, time_ns)
            facts.append(("State", state_name(trace, trace.spans.rows[span])))
            facts += [fact for fact in hit.facts if fact[0] in ("In call", "On", "Ended by")]
        return hit._replace(facts=facts + describe_stretch(trace, start, end), stretch=(start, end))
