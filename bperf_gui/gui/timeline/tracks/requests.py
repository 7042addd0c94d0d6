"""The requests in flight, and the latency of each at its arrival."""

import functools
import math

import numpy as np
from PySide6.QtCore import QPointF, Qt

from bperf_gui.behaviour.names.figures import UNNAMED, endpoints_of
from bperf_gui.gui.model.describe import Facts, describe_stretch, exact_time, thread_name, why_no_requests
from bperf_gui.gui.timeline.bar_styles import faded
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.charts import Scale, ScatterChart, Series, ceiling
from bperf_gui.gui.timeline.gestures import REACH_PX, Hit
from bperf_gui.gui.timeline.series import Marks
from bperf_gui.inference.findings.wording import part_label, time_title
from bperf_gui.names.brief import brief
from bperf_gui.support.units import duration, number, percent, plural, printable

_MOST_LINES = 120
_WIDE_SPREAD = 20
_MOST_PARTS = 4


class RequestsTrack(ScatterChart):
    name, title, caption = "requests", "Requests", "latency"

    def why_empty(self) -> str:
        data = self.scene.data
        return "" if len(data.requests) else why_no_requests(data.behaviour)

    def series(self) -> list[Series]:
        return [Series("latency", self.scene.data.requests, self.scene.theme.colours.accent, self._describe)]

    def scale(self) -> Scale:
        data = self.scene.data
        longest, typical = data.requests.values.highest, max(data.typical_latency, 1)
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
        return f"{self.in_view(requests)} of {plural(len(requests), 'request')} arrive in view"

    def backdrop_name(self) -> str:
        return f"in flight, up to {number(self.scene.data.in_flight.highest)}"

    def backdrop(self, brush: Brush) -> None:
        in_flight = self.scene.data.in_flight
        self.draw_area(brush, in_flight.steps(brush.axis.edges)[1] / max(in_flight.highest, 1))
        _, lefts, rights, ys = self._lines()
        brush.boxes(lefts, ys // 1, rights - lefts, 1, faded(brush.colours.accent, 0.45))

    def _lines(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Where requests are few, each has a line from arrival to answer: rows, lefts, rights, heights."""
        axis, points = self.scene.axis(), self.scene.data.requests
        begun, places = points.between(axis.start, axis.end), np.zeros(0, np.int64)
        if begun.stop - begun.start <= _MOST_LINES:
            near = points.between(axis.start - points.values.highest, axis.end)
            places = near.start + np.flatnonzero(points.times[near] + points.values.values[near] > axis.start)
            places = places[-2 * _MOST_LINES :]
        starts, latencies = points.times[places], points.values.values[places]
        return (
            points.rows[places],
            axis.xs(starts),
            axis.xs(starts + latencies),
            self.ys(self.scale(), latencies),
        )

    def draw(self, brush: Brush) -> None:
        super().draw(brush)
        if stretch := self.scene.request_stretch():
            left, right = map(brush.axis.x, stretch)
            y = self.ys(self.scale(), np.array([stretch[1] - stretch[0]]))[0]
            brush.fill(left + 5, y // 1 - 0.5, max(right - left - 5, 0), 2, brush.colours.text)
            self.ring(brush, left, y)

    def _describe(self, row: int) -> Facts:
        behaviour = self.scene.data.behaviour
        trace, request, life = behaviour.trace, behaviour.requests[row], behaviour.life(row)
        (endpoint,) = endpoints_of(behaviour, np.array([row]))
        parts = list(behaviour.account_of(np.array([row])).totals.items())[:_MOST_PARTS]
        return [
            ("Request", str(request["id"])),
            *([("Endpoint", printable(brief(endpoint)))] if endpoint != UNNAMED else []),
            ("Thread", thread_name(trace, request["thread"])),
            (time_title(behaviour.has_arrivals), duration(life[1] - life[0])),
            *describe_stretch(trace, *life)[:2],
            *(
                (percent(ns / max(life[1] - life[0], 1)), printable(part_label(resource)))
                for resource, ns in parts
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
