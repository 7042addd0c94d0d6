"""Above the tracks: the whole trace with the visible range, and the times of that range."""

import functools

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPaintEvent

from bperf_gui.gui.model.describe import describe_stretch, exact_time
from bperf_gui.gui.timeline.axis import Axis, tick_label
from bperf_gui.gui.timeline.bar_styles import faded, mixed
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import REACH_PX, Drag, Hit, Surface
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.report.overview.incidents import incident_title
from bperf_gui.support.units import duration, printable

_NARROWEST_PX = 5
_FLAG_PX = 8


class Overview(Surface):
    """Shows the requests in flight, or where there are none, how busy the trace is."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.setAccessibleName("Overview of the whole trace")
        self.setFixedHeight(scene.title_px + 4)
        self._profile: tuple[Axis, np.ndarray] | None = None
        self.focus.level_changed.connect(self._forget)

    def _forget(self) -> None:
        self._profile = None

    def window_edges(self) -> tuple[float, float]:
        left, right = map(self.scene.axis(whole=True).x, self.focus.view)
        spare = max(_NARROWEST_PX - (right - left), 0) / 2
        return left - spare, right + spare

    def paintEvent(self, _event: QPaintEvent) -> None:
        with self.scene.brush(self, whole=True) as brush:
            axis, colours, top, height = brush.axis, brush.colours, 2, self.height() - 4
            brush.fill(0, 0, self.width(), self.height(), colours.window)
            if not self.focus.level:
                return
            brush.fill(axis.left, top, axis.width, height, colours.surface)
            floor = np.full(axis.columns, top + height)
            tops = floor - np.ceil(self._heights(axis) * (height - 3))
            brush.band(tops, floor, mixed(colours.surface, colours.accent, 0.65))
            self.scene.draw_losses(brush, top, height)
            left, right = self.window_edges()
            for start, end in (axis.left, left), (right, axis.right):
                brush.fill(start, top, max(end - start, 0), height, faded(colours.window, 0.6))
            self.scene.draw_selection(brush, top, height)
            for y in top - 1, top + height:
                brush.fill(left, y, right - left, 1, colours.accent)
            for x in left - 2, right:
                brush.fill(x, top - 1, 2, height + 2, colours.accent)

    def _heights(self, axis: Axis) -> np.ndarray:
        data = self.scene.data
        if not self._profile or self._profile[0] != axis:
            if len(data.requests):
                counts = data.in_flight.steps(axis.edges)[1]
            else:
                counts = np.diff(data.trace.events["time"].searchsorted(axis.edges))
            self._profile = axis, counts / max(counts.max(), 1)
        return self._profile[1]

    def _edge_at(self, x: float) -> int | None:
        left, right = self.window_edges()
        inward = REACH_PX if right - left > 4 * REACH_PX else -1
        if left - REACH_PX - 2 <= x <= left + inward:
            return 0
        return 1 if right - inward <= x <= right + REACH_PX + 2 else None

    def hit(self, point: QPointF) -> Hit:
        axis, trace, (start, end) = self.scene.axis(whole=True), self.scene.data.trace, self.focus.view
        if point.x() < axis.left - REACH_PX:
            return Hit([])
        time, (left, right) = axis.time(point.x()), self.window_edges()
        shown = "requests in flight" if len(self.scene.data.requests) else "events"
        facts = [
            ("Whole trace", f"{duration(axis.span)}, with its {shown}"),
            ("Here", exact_time(trace, time)),
        ]
        shape = Qt.CursorShape.OpenHandCursor if left <= point.x() <= right else Qt.CursorShape.ArrowCursor
        first = time - (end - start) // 2
        return Hit(
            facts + self.scene.loss_facts(time, axis.ns(1)),
            lambda: self.focus.move_view(first, first + end - start, "pan"),
            stretch=(axis.start, axis.end),
            shape=shape if self._edge_at(point.x()) is None else Qt.CursorShape.SizeHorCursor,
        )

    def begin_drag(self, event: QMouseEvent) -> Drag | None:
        axis, x, (start, end) = self.scene.axis(whole=True), event.position().x(), self.focus.view
        (left, right), edge = self.window_edges(), self._edge_at(x)
        if edge is None and left <= x <= right:
            return lambda to: self.focus.move_view(
                start + axis.ns(to.x() - x), end + axis.ns(to.x() - x), "pan"
            )
        anchor = axis.time(x) if edge is None else (end, start)[edge]

        def stretch(to: QPointF) -> None:
            low, high = sorted((anchor, axis.time(to.x())))
            self.focus.move_view(low, high, "zoom")

        return stretch

    def zoom_centre(self, x: float) -> int:
        start, end = self.focus.view
        return min(max(self.scene.axis(whole=True).time(x), start), end)


class Ruler(Surface):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.setAccessibleName("Time since the start of the trace")
        self.setFixedHeight(scene.title_px)

    def labels(self) -> list[tuple[float, str]]:
        axis, ticks, origin = self.scene.axis(), self.scene.ticks(), self.scene.data.trace.start_ns
        shown = (tick for tick in ticks if axis.start <= tick <= axis.end)
        return [(axis.x(tick), tick_label(tick - origin, ticks.step)) for tick in shown]

    def flags(self) -> list[tuple[float, str, str]]:
        """(middle, text, colour) of what is written over the labels."""
        axis, colours, selection = self.scene.axis(), self.scene.theme.colours, self.focus.selection
        flags = []
        if selection.range and selection.range[0] < axis.end and selection.range[1] > axis.start:
            start, end = selection.range
            middle = axis.x((max(start, axis.start) + min(end, axis.end)) // 2)
            flags.append((middle, duration(end - start), colours.accent))
        if selection.cursor is not None and axis.start <= selection.cursor <= axis.end:
            flags.append(
                (axis.x(selection.cursor), exact_time(self.scene.data.trace, selection.cursor), colours.text)
            )
        return flags

    def paintEvent(self, _event: QPaintEvent) -> None:
        with self.scene.brush(self) as brush:
            axis, colours, height = brush.axis, brush.colours, self.height()
            brush.fill(0, 0, self.width(), height, colours.window)
            if not self.focus.level:
                return
            middle = (height - 3) / 2
            brush.text(f"{duration(axis.span)} in view", 8, middle, colours.muted, axis.left - 12)
            brush.painter.setClipRect(QRectF(axis.left, 0, axis.width + 1, height))
            for incident in self.focus.level.run.incidents:
                left, right = axis.x(incident.start_ns), axis.x(incident.end_ns)
                brush.fill(left, 0, max(right - left, 2), height, faded(colours.alarm, 0.2))
            self.scene.draw_selection(brush, height - 5, 5)
            brush.painter.setClipping(False)
            taken = self._draw_bookmarks(brush, middle)
            for x, text, colour in self.flags():
                width = brush.lettering.width(text) + 10
                left = min(max(x - width / 2, axis.left), self.width() - width)
                brush.fill(left, 0, width, height - 4, colour)
                brush.text(text, left + 5, middle, colours.surface)
                taken.append((left, left + width))
            for x, text in self.labels():
                brush.upright(x, height - 4, 4, colours.muted)
                half = brush.lettering.width(text) / 2
                is_clear = all(x + half + 4 < left or x - half - 4 > right for left, right in taken)
                if is_clear and x + half <= self.width() and x - half > axis.left - 40:
                    brush.text(text, x, middle, colours.text, side="centre")

    def _draw_bookmarks(self, brush: Brush, middle: float) -> list[tuple[float, float]]:
        axis, colour, taken = brush.axis, brush.colours.good, []
        seen = sorted(
            (axis.x(time), name) for time, name in self.scene.bookmarks if axis.start <= time <= axis.end
        )
        for (x, name), (limit, _) in zip(seen, [*seen[1:], (self.width(), "")], strict=False):
            brush.upright(x, 2, self.height(), colour)
            brush.painter.setPen(Qt.PenStyle.NoPen)
            brush.painter.setBrush(faded(colour))
            brush.painter.drawPolygon([QPointF(x, 2), QPointF(x + _FLAG_PX, 6), QPointF(x, 10)])
            room = min(limit - x - _FLAG_PX - 6, 120)
            taken.append(
                (x, x + _FLAG_PX + brush.text(printable(name), x + _FLAG_PX + 2, middle, colour, room))
            )
        return taken

    def hit(self, point: QPointF) -> Hit:
        axis, trace = self.scene.axis(), self.scene.data.trace
        if not axis.holds(point.x()):
            return Hit([("", "Times count from the start of the trace")])
        for time, name in self.scene.bookmarks:
            if -REACH_PX <= point.x() - axis.x(time) <= _FLAG_PX:
                facts = [("Bookmark", printable(name)), ("Time", exact_time(trace, time))]
                return Hit(facts, functools.partial(self.focus.amend, cursor=time))
        time, chosen = axis.time(point.x()), self.focus.selection.range
        hit = self.instant(point.x())._replace(shape=Qt.CursorShape.IBeamCursor)
        if chosen and chosen[0] <= time <= chosen[1]:
            return hit._replace(
                facts=[("", "Selected range"), *describe_stretch(trace, *chosen)], stretch=chosen
            )
        level = self.focus.level
        for incident in level.run.incidents if level else ():
            if level and incident.start_ns <= time <= incident.end_ns:
                title = printable(incident_title(incident, level.run))
                return hit._replace(facts=[("Incident", title), ("Time", exact_time(trace, time))])
        return hit._replace(facts=[("Time", exact_time(trace, time))])

    def begin_drag(self, event: QMouseEvent) -> Drag | None:
        x = event.position().x()
        return self.measuring(x) if event.button() == Qt.MouseButton.LeftButton else self.panning(x)
