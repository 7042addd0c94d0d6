"""Tracks that plot a figure against time: as bars of counts, or as a scatter."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPen

from bperf_gui.gui.model.describe import Facts, exact_time
from bperf_gui.gui.timeline.axis import round_up
from bperf_gui.gui.timeline.bar_styles import BarStyle, chosen, faded, mixed
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import REACH_PX, Hit
from bperf_gui.gui.timeline.prepare import Points
from bperf_gui.gui.timeline.series import Marks
from bperf_gui.gui.timeline.track import Key, Track
from bperf_gui.support.units import duration, number

_NARROWEST_BAR_PX = 3
_PADDING_PX = 7
_DOT_REACH_PX = 7
_MOST_HIGHLIGHTED = 300


class Scale(NamedTuple):
    low: float
    high: float
    words: Callable[[float], str]
    is_logarithmic: bool = False

    def shares(self, values: np.ndarray) -> np.ndarray:
        if self.is_logarithmic:
            return np.log(np.maximum(values, self.low) / self.low) / math.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[float]:
        if self.is_logarithmic:
            powers = range(round(math.log10(self.high)), round(math.log10(self.low)) - 1, -1)
            return [10.0**power for power in powers[:: max(math.ceil((len(powers) - 1) / most), 1)]]
        step = round_up((self.high - self.low) / most)
        inner = range(math.ceil(self.low / step) * step, math.floor(self.high) + 1, step)
        return list(inner) if len(inner) > 1 else [self.low, self.high]


def ceiling(value: float) -> float:
    """A round figure not far above it."""
    step = round_up(value / 5)
    return max(math.ceil(value / step), 1) * step


class Series(NamedTuple):
    name: str
    marks: Marks
    colour: str
    describe: Callable[[int], Facts]
    """Takes a row of the marks' own table."""


class Chart(Track):
    caption = ""
    """What its upright axis measures."""

    def series(self) -> Sequence[Series]:
        return []

    def ys(self, scale: Scale, values: np.ndarray) -> np.ndarray:
        return self.height() - _PADDING_PX - scale.shares(values) * (self.plot_height - 2 * _PADDING_PX)

    def scale(self) -> Scale:
        raise NotImplementedError

    def _ticks(self) -> list[tuple[float, str]]:
        scale = self.scale()
        values = scale.ticks(max(int((self.plot_height - 2 * _PADDING_PX) / self.scene.row_px / 1.15), 1))
        return list(
            zip(self.ys(scale, np.array(values)).round().tolist(), map(scale.words, values), strict=True)
        )

    def draw(self, brush: Brush) -> None:
        for y, _ in self._ticks():
            brush.fill(brush.axis.left, y, brush.axis.width, 1, brush.colours.grid)

    def draw_names(self, brush: Brush) -> None:
        right, muted = brush.axis.left - 6, brush.colours.muted
        widest = max(brush.text(text, right, y, muted, side="right") for y, text in self._ticks())
        lines = self.axis_caption().split("\n")
        for at, line in enumerate(lines):
            middle = self.top + self.plot_height / 2 + (at - (len(lines) - 1) / 2) * brush.lettering.height
            brush.text(line, 20, middle, muted, right - widest - 24)

    def axis_caption(self) -> str:
        return self.caption

    def bins(self) -> np.ndarray:
        """Their edges. They lie at round times, so that bars keep their height in a pan."""
        axis = self.scene.axis()
        edges = axis.multiples(round_up(axis.ns(_NARROWEST_BAR_PX)), self.scene.data.trace.start_ns)
        return np.arange(edges.start, edges.stop, edges.step)

    def in_view(self, marks: Marks) -> str:
        seen = marks.between(self.focus.view[0], self.focus.view[1] + 1)
        return number(seen.stop - seen.start)

    def select(self, marks: Marks, at: int) -> None:
        self.scene.select_event_at(int(marks.times[at]), int(marks.threads[at]))

    def step(self, direction: int) -> None:
        moment, found = self.scene.moment(direction), []
        for drawn in self.series():
            if (at := self.scene.beyond(drawn.marks.times, direction)) is not None:
                found.append((abs(int(drawn.marks.times[at]) - moment), drawn.marks, at))
        if found:
            self.select(*min(found, key=lambda candidate: candidate[0])[1:])


class CountChart(Chart):
    """The first series rises from the axis, and the second hangs from it."""

    def scale(self) -> Scale:
        edges, series = self.bins(), self.series()
        most = ceiling(max(int(drawn.marks.counts(edges).max()) for drawn in series))
        return Scale(-most if len(series) > 1 else 0, most, lambda value: number(abs(value)))

    def axis_caption(self) -> str:
        edges = self.bins()
        return f"{self.caption}\nin {duration(edges[1] - edges[0])}"

    def keys(self) -> list[Key]:
        series = self.series()
        own = chosen(self.scene.theme.colours)
        ways = (" (up)", " (down)") if len(series) > 1 else ("",)
        keys = [
            Key(f"{self.in_view(drawn.marks)} {drawn.name}{way}", BarStyle(drawn.name, drawn.colour))
            for drawn, way in zip(series, ways, strict=True)
        ]
        return ([Key(own.name, own)] if self.focus.selection.thread is not None else []) + keys

    def draw(self, brush: Brush) -> None:
        super().draw(brush)
        edges, scale, thread = self.bins(), self.scale(), self.focus.selection.thread
        xs, zero = brush.axis.xs(edges).round(), round(self.ys(scale, np.zeros(1))[0])
        brush.fill(brush.axis.left, zero, brush.axis.width, 1, brush.colours.border)
        pixels = (self.plot_height - 2 * _PADDING_PX) / (scale.high - scale.low)
        for drawn, rises in zip(self.series(), (True, False), strict=False):
            for only, colour in [(None, drawn.colour)] + (
                [(thread, brush.colours.text)] if thread is not None else []
            ):
                counts = drawn.marks.counts(edges, only)
                filled = np.flatnonzero(counts)
                heights = np.maximum((counts[filled] * pixels).round(), 2)
                widths = np.maximum(xs[filled + 1] - xs[filled] - 1, 1)
                brush.boxes(xs[filled], zero - heights if rises else zero + 1, widths, heights, faded(colour))

    def hit_plot(self, point: QPointF) -> Hit | None:
        axis, edges, series = self.scene.axis(), self.bins(), self.series()
        time = axis.time(point.x())
        start, end = edges[int(edges.searchsorted(time, "right")) - 1 :][:2].tolist()
        counts = [(drawn.name, number(drawn.marks.counts(np.array([start, end]))[0])) for drawn in series]
        when = ("In", f"the {duration(end - start)} from {exact_time(self.scene.data.trace, start)}")
        facts = [("", ", ".join(f"{count} {name}" for name, count in counts)), when]
        below = point.y() > self.ys(self.scale(), np.zeros(1))[0]
        for drawn in series[::-1] if below else series:
            near = drawn.marks.between(
                min(start, time - axis.ns(REACH_PX)), max(end, time + axis.ns(REACH_PX))
            )
            if near.start < near.stop:
                at = near.start + int(abs(drawn.marks.times[near] - time).argmin())
                facts += [("", ""), *drawn.describe(int(drawn.marks.rows[at]))]
                return Hit(facts, functools.partial(self.select, drawn.marks, at), stretch=(start, end))
        return self.instant(point.x())._replace(facts=facts)


class ScatterChart(Chart):
    """The first series has dots, and the second rings. A pale area behind them shows how many there are."""

    def backdrop(self, brush: Brush) -> None:
        edges = self.bins()
        counts = np.sum([drawn.marks.counts(edges) for drawn in self.series()], axis=0)
        columns = edges.searchsorted(brush.axis.edges[:-1], "right") - 1
        self.draw_area(brush, counts[columns] / max(counts.max(), 1))

    def backdrop_name(self) -> str:
        edges = self.bins()
        most = np.sum([drawn.marks.counts(edges) for drawn in self.series()], axis=0).max()
        return f"up to {number(most)} in {duration(edges[1] - edges[0])}" if most else "none in view"

    def draw_area(self, brush: Brush, shares: np.ndarray) -> None:
        floor = np.full(len(shares), self.height() - _PADDING_PX)
        tops = floor - np.ceil(shares * (self.plot_height - 2 * _PADDING_PX))
        brush.band(tops, floor, mixed(brush.colours.surface, brush.colours.muted, 0.2))

    def keys(self) -> list[Key]:
        keys = [Key(drawn.name, dot=drawn.colour, hollow=at > 0) for at, drawn in enumerate(self.series())]
        return [*keys, Key(self.backdrop_name(), BarStyle("", self.scene.theme.colours.muted, 0.3))]

    def _places(self, points: Points, which: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        return self.scene.axis().xs(points.times[which]), self.ys(self.scale(), points.values.values[which])

    def draw(self, brush: Brush) -> None:
        self.backdrop(brush)
        super().draw(brush)
        thread = self.focus.selection.thread
        for at, (_, points, colour, _) in reversed(list(enumerate(self.series()))):
            assert isinstance(points, Points)
            brush.dots(*self._places(points, points.values.sample(brush.axis.edges)), colour, at > 0)
            if thread is not None:
                own = points.of_thread(thread, *self.focus.view)
                own = own[:: len(own) // _MOST_HIGHLIGHTED + 1]
                brush.dots(*self._places(points, own), brush.colours.text, at > 0)

    def ring(self, brush: Brush, x: float, y: float) -> None:
        brush.painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        brush.painter.setPen(QPen(faded(brush.colours.text), 1.6))
        brush.painter.setBrush(Qt.BrushStyle.NoBrush)
        brush.painter.drawEllipse(QPointF(x + 0.5, y // 1 + 0.5), 5, 5)
        brush.painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def nearest(self, point: QPointF) -> tuple[Series, int] | None:
        axis, found = self.scene.axis(), []
        time, reach = axis.time(point.x()), axis.ns(_DOT_REACH_PX)
        for drawn in self.series():
            assert isinstance(drawn.marks, Points)
            near = drawn.marks.between(time - reach, time + reach + 1)
            xs, ys = self._places(drawn.marks, near)
            distances = np.hypot(xs - point.x(), ys - point.y())
            if len(distances) and distances.min() <= _DOT_REACH_PX:
                found.append((distances.min(), drawn, near.start + int(distances.argmin())))
        return min(found, key=lambda candidate: candidate[0])[1:] if found else None

    def hit_plot(self, point: QPointF) -> Hit | None:
        if not (found := self.nearest(point)):
            return None
        drawn, at = found
        click = functools.partial(self.select, drawn.marks, at)
        return Hit(drawn.describe(int(drawn.marks.rows[at])), click, shape=Qt.CursorShape.PointingHandCursor)
