"""The critical path of the selected request, or of the selected thread."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QTimer

from bperf_gui.behaviour.paths import PathState
from bperf_gui.gui.describe import bar_name, describe_stretch, state_name, thread_name
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.inks import STATES, faded, fill_of
from bperf_gui.gui.timeline.lane import Key
from bperf_gui.gui.timeline.lanes.route import Route, Wanted
from bperf_gui.gui.timeline.rows import RowLane
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.support.units import duration, percent, plural

_INKS = tuple(STATES[state] for state in PathState)
_THINNEST_ROW_PX = 3
_PX_FOR_AN_ARROW = 6
_QUICK_SEGMENTS = 1500
_REST_MS = 150
_SHARE_PX = 34


class PathLane(RowLane):
    name, title, appetite = "path", "Critical path", 2.5

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.route: Route | None = None
        self._root: int | None = None
        self._keeps_root = False
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._walk)
        self.focus.level_changed.connect(self._start_over)
        self.focus.view_changed.connect(self._follow_view)
        self.focus.selection_changed.connect(self._follow_selection)
        self._follow_selection()

    def _start_over(self) -> None:
        self.route, self._root = None, None

    def _wanted(self) -> Wanted | None:
        selection = self.focus.selection
        if not self.focus.level:
            return None
        if selection.request is not None and (stretch := self.scene.request_stretch()):
            return Wanted(int(self.scene.data.behaviour.requests["thread"][selection.request]), *stretch)
        if self._root is None:
            return None
        (start, end), (born, died) = (
            selection.range or self.focus.view,
            self.scene.data.trace.lifetime(self._root),
        )
        return Wanted(self._root, max(start, born), min(end, died)) if born < end and start < died else None

    def _follow_selection(self) -> None:
        if not self._keeps_root:
            self._root = self.focus.selection.thread
        self._walk_soon()
        if self.route and self.focus.selection.span is not None:
            for row in np.flatnonzero(self.route.threads == self.focus.selection.thread).tolist():
                self.reveal_row(row)

    def _follow_view(self) -> None:
        if self.route or self._root is not None:
            self._walk_soon()

    def _walk_soon(self) -> None:
        """A long path is not walked again at each step of a drag, but when that comes to rest."""
        wanted, route = self._wanted(), self.route
        is_dragged = (
            self.focus.selection.request is None and route and wanted and route.wanted[0] == wanted[0]
        )
        if is_dragged and route and len(route.segments) > _QUICK_SEGMENTS and route.wanted != wanted:
            self._rest.start()
        else:
            self._walk()

    def _walk(self) -> None:
        self._rest.stop()
        wanted, before = self._wanted(), self.route.wanted if self.route else None
        if wanted != before:
            self.route = Route(self.scene.data.trace, wanted) if wanted and not self.is_empty else None
            self.fit_bar()
            if not wanted or not before or wanted.thread != before.thread:
                self.bar.setValue(0)
            self.update()

    @contextlib.contextmanager
    def _within_path(self) -> Iterator[None]:
        """A step along a thread's path selects other threads, and the path must stay."""
        self._keeps_root = True
        try:
            yield
        finally:
            self._keeps_root = False

    def why_empty(self) -> str:
        return "" if len(self.scene.data.spans.rows) else "Not recorded: the trace has no sched_switch events"

    def heights(self) -> tuple[int, int, int]:
        row = self.scene.row_px
        return 4 * row + 2, 7 * row + 2, 19 * row + 2

    def row_count(self) -> int:
        return len(self.route.threads) if self.route else 0

    @property
    def rows_top(self) -> int:
        return self.top + 1 + (self.scene.row_px + 2 if self.row_count() > 1 else 0)

    @property
    def row_px(self) -> int:
        """Rows get thin before they scroll, as a path's shape says more than its names."""
        fitting = (self.height() - self.rows_top - 1) // max(self.row_count(), 1)
        return (
            fitting
            if _THINNEST_ROW_PX <= fitting < self.scene.row_px + 4
            else self.scene.row_px + 4 * (fitting > 4)
        )

    def note(self) -> str:
        if not self.route:
            return ""
        data, selection, (thread, start, end) = self.scene.data, self.focus.selection, self.route.wanted
        if selection.request is not None:
            whose = f"Request {data.behaviour.requests['id'][selection.request]}"
        else:
            whose = f"{thread_name(data.trace, thread)} in {'the range' if selection.range else 'view'}"
        return f"{whose}: {duration(end - start)}, {plural(len(self.route.threads), 'thread')}"

    def keys(self) -> list[Key]:
        if not self.route:
            return [Key("Show the slowest request", click=self._show_slowest)] * bool(
                len(self.scene.data.requests)
            )
        return [Key(f"{share} {ink.name.lower()}", ink) for ink, share, _ in self.route.causes()[:3]]

    def _show_slowest(self) -> None:
        self.focus.select_request(int(self.scene.data.behaviour.responses.argmax()))

    def draw(self, brush: Brush) -> None:
        axis, colours, route, selection = brush.axis, brush.colours, self.route, self.focus.selection
        if not route:
            absent = self._root is not None
            words = (
                "The selected thread does not exist here"
                if absent
                else "Click a request or a thread to see its path"
            )
            brush.text(
                words,
                axis.left + axis.width / 2,
                self.top + self.plot_height / 2,
                colours.muted,
                axis.width,
                "centre",
            )
            return
        if len(route.threads) > 1:
            name = functools.partial(self._segment_name, route.whole.rows)
            self.draw_track(brush, route.whole, 0, _INKS, self.top + 1, name, self.scene.row_px)
            brush.fill(axis.left, self.rows_top - 2, axis.width, 1, colours.border)
        brush.painter.save()
        brush.painter.setClipRect(QRectF(axis.left, self.rows_top, axis.width, self.height()))
        name = functools.partial(self._segment_name, route.by_thread.rows)
        left, right = axis.x(route.wanted.start), axis.x(route.wanted.end)
        for row in self.rows_in_sight():
            top = self.row_top(row)
            if route.threads[row] == selection.thread:
                brush.fill(axis.left, top, axis.width, self.row_px, faded(colours.accent, 0.16))
            if row == 0:
                brush.fill(left, top + self.row_px // 2, right - left, 1, faded(colours.muted, 0.6))
            self.draw_track(brush, route.by_thread, row, _INKS, top, name)
        if (arrows := self.arrows()) is not None:
            brush.arrows(*arrows, faded(colours.text, 0.7))
        if selection.span is not None:
            span = self.scene.data.spans.rows[selection.span]
            for row in np.flatnonzero(route.threads == span["thread"]).tolist():
                brush.outline(span["start"], span["end"], self.row_top(row) + 1, self.row_px - 2)
        brush.painter.restore()

    def arrows(self) -> tuple[np.ndarray, np.ndarray] | None:
        """From the thread that the path leaves to the one that it enters. None where they are too many."""
        assert self.route
        axis, route = self.scene.axis(), self.route
        low, high = route.hop_times.searchsorted([axis.start, axis.end + 1])
        if (high - low) * _PX_FOR_AN_ARROW > axis.width:
            return None
        xs, hops = axis.xs(route.hop_times[low:high]), route.hops[low:high]
        from_y, to_y = self.row_middles(route.rows[hops - 1]), self.row_middles(route.rows[hops])
        return np.column_stack([xs, from_y]), np.column_stack([xs, to_y])

    def _segment_name(self, segments: np.ndarray, row: int) -> str:
        data, span, state = self.scene.data, segments["span"][row], segments["state"][row]
        if state == PathState.INTERRUPTED or span < 0:
            return _INKS[state].name.lower()
        return bar_name(data.trace, data.spans.rows[span])

    def draw_names(self, brush: Brush) -> None:
        if not (route := self.route):
            return
        colours, width, free_from = brush.colours, brush.axis.left, -np.inf
        if len(route.threads) > 1:
            brush.text("All threads", 20, self.top + 1 + self.scene.row_px / 2, colours.text)
            self._draw_shares(brush, route.totals.sum(axis=0), self.top + 1, self.scene.row_px)
        brush.painter.setClipRect(QRectF(0, self.rows_top - 2, width, self.height()))
        is_thin = self.row_px < brush.lettering.height - 3
        for row in self.rows_in_sight():
            top, thread = self.row_top(row), route.threads[row]
            if thread == self.focus.selection.thread:
                brush.fill(0, top, width, self.row_px, colours.selection)
            self._draw_shares(brush, route.totals[row], top, self.row_px)
        for row in self.rows_in_sight():
            middle = max(self.row_top(row) + self.row_px / 2, self.rows_top + 4 if is_thin else 0)
            if middle >= free_from and (not is_thin or middle + 5 <= self.height()):
                free_from = middle + brush.lettering.height - 3
                right = width - _SHARE_PX - 8
                share = percent(route.totals[row].sum() / route.length)
                room = right - 24 - brush.text(share, right, middle, colours.muted, side="right")
                brush.text(
                    thread_name(self.scene.data.trace, route.threads[row]), 20, middle, colours.text, room
                )

    def _draw_shares(self, brush: Brush, totals: np.ndarray, top: int, height: int) -> None:
        """A small bar of where this row's time went."""
        x, thickness = float(brush.axis.left - _SHARE_PX - 4), min(height - 1, 8)
        scale = _SHARE_PX / max(totals.sum(), 1)
        for ink, time in zip(_INKS, totals.tolist(), strict=True):
            if time * scale >= 0.5:
                colour = fill_of(ink._replace(strength=max(ink.strength, 0.6)), brush.colours)
                brush.fill(x, top + (height - thickness) // 2, time * scale, thickness, colour)
            x += time * scale

    def hit_names(self, point: QPointF) -> Hit | None:
        row = self.row_at(point.y())
        if not self.route or (row is None and point.y() >= self.rows_top):
            return None
        causes = [
            (ink.name, f"{duration(time)} ({share} of the path)")
            for ink, share, time in self.route.causes(row)
        ]
        if row is None:
            return Hit([("", "All threads"), *causes], stretch=self.route.wanted[1:])
        thread = int(self.route.threads[row])
        click = functools.partial(self._select, thread=thread if thread >= 0 else None, span=None)
        return Hit([("Thread", thread_name(self.scene.data.trace, thread)), *causes], click)

    def hit_plot(self, point: QPointF) -> Hit | None:
        row, (time, reach) = self.row_at(point.y()), self.reach(point.x())
        if not self.route or (row is None and point.y() >= self.rows_top):
            return None
        data, track = self.scene.data, self.route.whole if row is None else self.route.by_thread
        if (found := track.nearest(row or 0, time, reach)) is None:
            # Between its parts of the path, a thread waits for the others.
            _, start, end = self.route.wanted
            wait = (
                data.spans.nearest(int(self.route.threads[0]), time, 0)
                if row == 0 and start <= time < end
                else None
            )
            return None if wait is None else self.span_hit(wait, time)
        segment = track.rows[found]
        start, end, span = int(segment["start"]), int(segment["end"]), int(segment["span"])
        facts = [
            ("On the path", _INKS[segment["state"]].name),
            ("Thread", thread_name(data.trace, segment["thread"])),
        ]
        stretch = describe_stretch(data.trace, start, end)
        if span < 0:
            return self.instant(point.x())._replace(facts=facts + stretch, stretch=(start, end))
        facts.append(("State", state_name(data.trace, data.spans.rows[span])))
        hit = self.span_hit(span, max(min(time, end - 1), start))
        causes = [fact for fact in hit.facts if fact[0] in ("In call", "On", "Ended by")]
        return hit._replace(facts=facts + causes + stretch, stretch=(start, end))

    def _select(self, **parts: int | None) -> None:
        with self._within_path():
            self.focus.amend(event=None, **parts)

    def select_span(self, row: int, cursor: int) -> None:
        with self._within_path():
            super().select_span(row, cursor)

    def go_to_waker(self) -> None:
        with self._within_path():
            super().go_to_waker()

    def step(self, direction: int) -> None:
        if self.route:
            segments = self.route.segments
            row = int(
                segments["start"].searchsorted(
                    self.scene.moment(direction), "right" if direction > 0 else "left"
                )
            )
            if 0 <= (row := row - (direction < 0)) < len(segments):
                thread, span = (int(segments[part][row]) for part in ("thread", "span"))
                known = {"thread": thread if thread >= 0 else None, "span": span if span >= 0 else None}
                self._select(cursor=int(segments["start"][row]), **known)

    def climb(self, direction: int) -> None:
        if self.route:
            threads = [thread for thread in self.route.threads.tolist() if thread >= 0]
            chosen = self.focus.selection.thread
            if 0 <= (row := threads.index(chosen) + direction if chosen in threads else 0) < len(threads):
                self._select(thread=threads[row], span=None)
                self.reveal_row(row)
