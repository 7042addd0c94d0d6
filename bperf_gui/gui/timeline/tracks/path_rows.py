"""The rows of a critical path: all threads in one, its own thread, and then those that it visits."""

import functools

import numpy as np
from PySide6.QtCore import QPointF

from bperf_gui.gui.model.describe import Facts, bar_name, describe_stretch, state_name, thread_name
from bperf_gui.gui.timeline.bar_styles import STATES, faded, fill_of
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.intervals import long_runs
from bperf_gui.gui.timeline.rows import RowTrack
from bperf_gui.gui.timeline.tracks.route import Route
from bperf_gui.support.units import duration, percent
from bperf_gui.tables.requests import PathState

_BAR_STYLES = tuple(STATES[state] for state in PathState)
_PX_FOR_AN_ARROW = 6
_SHARE_PX = 26
_SHORTEST_WAIT_LABEL_PX = 110
_ALL = -1
"""In place of a row of the route."""


class PathRows(RowTrack):
    """It never scrolls: the route is laid out in as many rows as there is room for."""

    route: Route | None = None

    def select(self, **parts: int | None) -> None:
        raise NotImplementedError

    @property
    def most_rows(self) -> int:
        """They may be a little closer than other tracks' rows."""
        return int((self.plot_height - 2) // (self.scene.row_px - 2))

    def row_count(self) -> int:
        return len(self.route.members) if self.route else 0

    def fit_bar(self) -> None:
        if self.route:
            self.route.lay_out(self.most_rows)

    @property
    def has_sum(self) -> bool:
        return 1 < self.row_count() < (self.plot_height - 4) // self.scene.row_px

    @property
    def row_px(self) -> int:
        """Where there is room, the rows are spaced out for the arrows."""
        fitting = (self.plot_height - 2 - 2 * self.has_sum) // max(self.row_count() + self.has_sum, 1)
        return min(max(fitting, 1), 2 * self.scene.row_px)

    @property
    def rows_top(self) -> int:
        return self.top + 1 + (self.row_px + 2) * self.has_sum

    def place(self, row: int) -> tuple[int, int]:
        """The top and the height of a row."""
        return self.top + 1 if row == _ALL else self.row_top(row), self.row_px

    def _row_under(self, y: float) -> int | None:
        return _ALL if self.has_sum and y < self.rows_top else self.row_at(y)

    def _rows_to_draw(self) -> range:
        return range(_ALL if self.has_sum else 0, self.row_count())

    def draw(self, brush: Brush) -> None:
        assert self.route
        axis, colours, route, selection = brush.axis, brush.colours, self.route, self.focus.selection
        name = functools.partial(self._segment_name, route.by_row.rows)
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
            if selection.thread in route.members[row]:
                brush.fill(axis.left, top, axis.width, height, faded(colours.text, 0.09))
            if row == 0:
                self._draw_own_waits(brush, top, height)
            self.draw_intervals(brush, route.by_row, row, _BAR_STYLES, top, name, height)
        if (arrows := self.arrows()) is not None:
            brush.arrows(*arrows, faded(colours.text, 0.7))
        if selection.span is not None:
            span = self.scene.data.spans.rows[selection.span]
            if span["thread"] in route.row_of:
                top, height = self.place(route.row_of[span["thread"]])
                thickness = self.bar_px(height)
                brush.outline(span["start"], span["end"], top + (height - thickness) // 2, thickness)

    def _draw_own_waits(self, brush: Brush, top: int, height: int) -> None:
        """While the path is in other threads, its own has a thin line that says what it waits on."""
        assert self.route
        axis, data, (thread, start, end) = brush.axis, self.scene.data, self.route.wanted[:3]
        line, middle = faded(brush.colours.muted, 0.6), top + height // 2
        owners = data.spans.summary(thread, axis.edges).owners
        on_path = self.route.by_row.summary(0, axis.edges).times.any(axis=0)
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
        from_y, to_y = self.row_middles(route.rows[hops - 1]), self.row_middles(route.rows[hops])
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
        for row in self._rows_to_draw():
            top, height = self.place(row)
            if row == _ALL:
                self._draw_name(brush, "All threads", route.totals.sum(axis=0), top + height / 2)
                continue
            if self.focus.selection.thread in route.members[row]:
                brush.fill(0, top, width, height, colours.selection)
            self._draw_name(brush, route.names[row], route.totals[row], top + height / 2)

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
        thread, *others = self.route.members[row]
        click = functools.partial(self.select, thread=thread if thread >= 0 else None, span=None)
        hint = [("", "Make the track taller (Z) to see each thread")] if others else []
        return Hit(
            [("Threads" if others else "Thread", self.route.names[row]), *self._causes(row), *hint], click
        )

    def hit_plot(self, point: QPointF) -> Hit | None:
        if not self.route or (row := self._row_under(point.y())) is None:
            return None
        data, (time, reach) = self.scene.data, self.reach(point.x())
        intervals = self.route.whole if row == _ALL else self.route.by_row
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
