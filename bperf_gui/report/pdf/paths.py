"""A request's critical path: a row for each thread, and arrows where it moves to another."""

import collections
import itertools
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from bperf_gui.inference.findings.finding import Example, PathStep
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.pdf.blocks import drawing, kept
from bperf_gui.report.pdf.charts import legend
from bperf_gui.report.pdf.pages import WIDTH, Block
from bperf_gui.report.pdf.text import INK, LABEL, MUTED, RULE, WASH, Style
from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.report.plots.painting import pen_of
from bperf_gui.report.plots.ticks import round_ticks, tick_text
from bperf_gui.support.units import duration, percent, plural

STATE_WORDS = {
    "running": "running",
    "preempted": "waiting for a CPU",
    "interrupted": "interrupted",
    "timer": "waiting for a timer",
    "network": "waiting for the network",
    "block-device": "waiting for the disk",
    "blocked": "blocked",
    "unknown": "unknown",
}
_NAME, _ON_A_BAR = Style(10), Style(8)
NAMES_WIDTH = 150
_BAR, _THINNEST = 11, 0.5
_USUAL_HEIGHT, _LOWEST_ROW, _HIGHEST_ROW = 120, 17, 26
_MOST_ROWS, _MOST_PARTS, _MOST_ARROWHEADS = 14, 3, 80
_LIGHT_TEXT_ON = ("running", "interrupted", "block-device", "blocked")


def _rows(steps: Sequence[PathStep]) -> tuple[list[str], dict[str, int]]:
    """The rows' names, and each thread's row. The request's own thread, on which the path ends, is first."""
    time: collections.Counter[str] = collections.Counter()
    for step in steps:
        time[step.thread] += step.end_ns - step.start_ns
    own = steps[-1].thread
    # The others follow in the order of their longest steps, so that a queue of lock holders is a staircase.
    main_start = {step.thread: step.start_ns for step in sorted(steps, key=lambda s: s.end_ns - s.start_ns)}
    threads = sorted(time, key=lambda thread: (thread != own, main_start[thread]))
    if len(threads) <= _MOST_ROWS:
        return threads, {thread: row for row, thread in enumerate(threads)}
    del time[own]
    longest = {own, *dict(time.most_common(_MOST_ROWS - 2))}
    named = [thread for thread in threads if thread in longest]
    rows = {thread: named.index(thread) if thread in longest else len(named) for thread in threads}
    return [*named, plural(len(threads) - len(named), "other thread")], rows


class _Path:
    def __init__(self, example: Example, span_ns: int) -> None:
        self.steps, self.start_ns, self.span_ns = example.path, example.start_ns, max(span_ns, 1)
        self.names, self.rows = _rows(self.steps)
        self.pitch = min(max(_USUAL_HEIGHT / len(self.names), _LOWEST_ROW), _HIGHEST_ROW)
        self.bottom = len(self.names) * self.pitch

    def x(self, offset_ns: float) -> float:
        return time_x(offset_ns, self.span_ns)

    def y(self, step: PathStep) -> float:
        return (self.rows[step.thread] + 0.5) * self.pitch

    def draw(self, painter: QPainter) -> None:
        for row, name in enumerate(self.names):
            if row % 2 == 0:
                painter.fillRect(QRectF(0, row * self.pitch, WIDTH, self.pitch), QColor(WASH))
            _NAME.draw(painter, 4, (row + 0.5) * self.pitch, _NAME.shortened(name, NAMES_WIDTH - 10))
        draw_time_axis(painter, self.span_ns, self.bottom)
        for step in sorted(self.steps, key=lambda step: step.start_ns - step.end_ns):
            self._draw_step(painter, step)
        handovers = [pair for pair in itertools.pairwise(self.steps) if self.y(pair[0]) != self.y(pair[1])]
        for before, after in handovers:
            x = self.x(after.start_ns - self.start_ns)
            draw_arrow(painter, x, self.y(before), self.y(after), len(handovers) <= _MOST_ARROWHEADS)

    def _draw_step(self, painter: QPainter, step: PathStep) -> None:
        left, right = self.x(step.start_ns - self.start_ns), self.x(step.end_ns - self.start_ns)
        _bar(step.state, painter, QRectF(left, self.y(step) - _BAR / 2, max(right - left, _THINNEST), _BAR))
        style = text_on(step.state, _ON_A_BAR)
        if style.width(step.state) + 8 < right - left:
            style.draw(painter, (left + right) / 2, self.y(step), step.state, anchor=0.5)


def time_x(offset_ns: float, span_ns: int) -> float:
    return NAMES_WIDTH + offset_ns / span_ns * (WIDTH - NAMES_WIDTH - 10)


def draw_time_axis(painter: QPainter, span_ns: int, bottom: float) -> None:
    unit, scale = next((pair for pair in (("s", 1e9), ("ms", 1e6)) if span_ns >= 2 * pair[1]), ("µs", 1e3))
    for tick in round_ticks(0, span_ns / scale, 10):
        x = time_x(tick * scale, span_ns)
        painter.setPen(pen_of(Look(RULE, 0.5)))
        painter.drawLine(QLineF(x, 0, x, bottom + 3))
        LABEL.draw(painter, x, bottom + 10, tick_text(tick), anchor=0.5)
    painter.fillRect(QRectF(0, bottom, WIDTH, 0.6), QColor(MUTED))
    label = f"Time since the request arrived ({unit})"
    LABEL.draw(painter, time_x(span_ns / 2, span_ns), bottom + 24, label, anchor=0.5)


def text_on(state: str, style: Style) -> Style:
    return style._replace(colour="#ffffff") if state in _LIGHT_TEXT_ON else style


def _bar(state: str, painter: QPainter, box: QRectF) -> None:
    """Running is taller than any wait, so that grey print tells them apart too."""
    grown = 2 if state == "running" else 0
    painter.fillRect(box.adjusted(0, -grown, 0, grown), QColor(PATH_STATES[state]))


def draw_arrow(painter: QPainter, x: float, start: float, end: float, with_head: bool) -> None:
    way = 1 if end > start else -1
    tip = end - way * _BAR / 2
    painter.setPen(pen_of(Look(INK, 0.6)) if with_head else pen_of(Look(MUTED, 0.25)))
    painter.drawLine(QLineF(x, start + way * _BAR / 2, x, tip))
    if with_head:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(INK))
        base = tip - way * 4.5
        painter.drawPolygon(QPolygonF([QPointF(x, tip), QPointF(x - 2.2, base), QPointF(x + 2.2, base)]))


def path_drawing(example: Example, span_ns: int | None = None) -> list[Block]:
    """`span_ns` is the length of the time axis, by default the request's own."""
    path = _Path(example, span_ns or example.end_ns - example.start_ns)
    seen = {step.state for step in example.path}
    keys = [Key(words, Look(PATH_STATES[state])) for state, words in STATE_WORDS.items() if state in seen]
    return [*kept([drawing(WIDTH, path.bottom + 32, path.draw)]), legend(keys, WIDTH)]


def path_breakdown(example: Example) -> str:
    """By state, in the request's own thread and in the others."""
    in_steps: collections.Counter[tuple[str, str]] = collections.Counter()
    for step in example.path:
        in_steps[step.thread, step.state] += step.end_ns - step.start_ns
    # The steps of a long path are simplified, and then only its longest parts are known exactly.
    longest = {(thread, state): time for thread, state, time in example.path_time}
    known = in_steps if longest.items() <= in_steps.items() else longest
    groups: dict[tuple[bool, str], dict[str, int]] = {}
    for (thread, state), time in known.items():
        groups.setdefault((thread == example.path[-1].thread, state), {})[thread] = time

    def who(own: bool, threads: list[str]) -> str:
        return plural(len(threads), "other thread") if threads[1:] else threads[0] + " (its own)" * own

    parts = [
        (who(own, list(times)), STATE_WORDS[state], sum(times.values()))
        for (own, state), times in groups.items()
    ]
    parts = sorted(parts, key=lambda part: -part[2])[:_MOST_PARTS]
    whole = max(example.end_ns - example.start_ns, 1)
    said = [f"{who}, {state}: {duration(time)} ({percent(time / whole)})" for who, state, time in parts]
    return f"Its longest parts are {'; '.join(said)}."
