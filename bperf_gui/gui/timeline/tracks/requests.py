"""The requests in flight, and the response time of each at its start."""

import functools
import math

import numpy as np
from PySide6.QtCore import QPointF, Qt

from bperf_gui.gui.model.describe import Facts, describe_stretch, exact_time, thread_name, why_no_requests
from bperf_gui.gui.timeline.bar_styles import faded
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.charts import Scale, ScatterChart, Series, ceiling
from bperf_gui.gui.timeline.gestures import REACH_PX, Hit
from bperf_gui.gui.timeline.series import Marks
from bperf_gui.support.units import duration, number, percent, plural

_MOST_LINES = 120
_WIDE_SPREAD = 20


class RequestsTrack(ScatterChart):
    name, title, caption = "requests", "Requests", "response\ntime"

    def why_empty(self) -> str:
        data = self.scene.data
        return "" if len(data.requests) else why_no_requests(data.behaviour)

    def series(self) -> list[Series]:
        return [
            Series("response time", self.scene.data.requests, self.scene.theme.colours.accent, self._describe)
        ]

    def scale(self) -> Scale:
        data = self.scene.data
        longest, typical = data.requests.values.highest, max(data.typical_response, 1)
        if longest < _WIDE_SPREAD * typical:
            return Scale(0, ceiling(longest), lambda value: duration(value) if value else "0")
        return Scale(
            10 ** math.floor(math.log10(typical / 3 + 1)),
            10 ** math.ceil(math.log10(longest)),
            duration,
            True,
        )

    def note(self) -> str:
        requests = self.scene.data.requests
        return f"{self.in_view(requests)} of {plural(len(requests), 'request')} begin in view"

    def backdrop_name(self) -> str:
        return f"in flight, up to {number(self.scene.data.in_flight.highest)}"

    def backdrop(self, brush: Brush) -> None:
        in_flight = self.scene.data.in_flight
        self.draw_area(brush, in_flight.steps(brush.axis.edges)[1] / max(in_flight.highest, 1))
        _, lefts, rights, ys = self._lines()
        brush.boxes(lefts, ys // 1, rights - lefts, 1, faded(brush.colours.accent, 0.45))

    def _lines(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Where requests are few, each has a line from its start to its end: rows, lefts, rights, heights."""
        axis, points = self.scene.axis(), self.scene.data.requests
        begun, places = points.between(axis.start, axis.end), np.zeros(0, np.int64)
        if begun.stop - begun.start <= _MOST_LINES:
            near = points.between(axis.start - points.values.highest, axis.end)
            places = near.start + np.flatnonzero(points.times[near] + points.values.values[near] > axis.start)
            places = places[-2 * _MOST_LINES :]
        starts, responses = points.times[places], points.values.values[places]
        return (
            points.rows[places],
            axis.xs(starts),
            axis.xs(starts + responses),
            self.ys(self.scale(), responses),
        )

    def draw(self, brush: Brush) -> None:
        super().draw(brush)
        if stretch := self.scene.request_stretch():
            left, right = map(brush.axis.x, stretch)
            y = self.ys(self.scale(), np.array([stretch[1] - stretch[0]]))[0]
            brush.fill(left + 5, y // 1 - 0.5, max(right - left - 5, 0), 2, brush.colours.text)
            self.ring(brush, left, y)

    def _describe(self, row: int) -> Facts:
        trace, request = self.scene.data.trace, self.scene.data.behaviour.requests[row]
        response = max(request["end"] - request["start"], 1)
        states = [(state, request[state]) for state in ("running", "preempted", "blocked", "unknown")]
        return [
            ("Request", str(request["id"])),
            ("Thread", thread_name(trace, request["thread"])),
            *describe_stretch(trace, request["start"], request["end"]),
            *(
                (state.capitalize(), f"{duration(ns)} ({percent(ns / response)})")
                for state, ns in states
                if ns
            ),
        ]

    def hit_plot(self, point: QPointF) -> Hit | None:
        data, (rows, lefts, rights, ys) = self.scene.data, self._lines()
        distances = np.where((lefts <= point.x()) & (point.x() <= rights), abs(ys - point.y()), np.inf)
        if found := self.nearest(point):
            row = int(data.requests.rows[found[1]])
        elif len(rows) and distances.min() <= REACH_PX:
            row = int(rows[distances.argmin()])
        else:
            time = self.scene.axis().time(point.x())
            facts = [("In flight", number(data.in_flight.at(time))), ("Time", exact_time(data.trace, time))]
            return self.instant(point.x())._replace(facts=facts)
        click = functools.partial(self.focus.select_request, row)
        return Hit(self._describe(row), click, shape=Qt.CursorShape.PointingHandCursor)

    def select(self, marks: Marks, at: int) -> None:
        self.focus.select_request(int(marks.rows[at]))

    def step(self, direction: int) -> None:
        if (row := self.focus.selection.request) is None:
            super().step(direction)
        elif 0 <= row + direction < len(self.scene.data.requests):
            self.focus.select_request(row + direction)
