"""A finding's plot, as vectors."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from bperf_gui.inference.plots import Plot, Series
from bperf_gui.report.extent import extent
from bperf_gui.report.palette import SERIES
from bperf_gui.report.pdf.axes import Key, legend, pen, round_ticks, tick_text
from bperf_gui.report.pdf.blocks import HALF, beside, gap, kept, paragraph
from bperf_gui.report.pdf.pages import WIDTH, Block
from bperf_gui.report.pdf.text import ALARM, INK, LABEL, MUTED, RULE, Style
from bperf_gui.support.units import number

_TITLE = Style(11, bold=True)
_BAND = "#dce9f4"
_DASHES = (Qt.PenStyle.DashLine, Qt.PenStyle.DashDotLine)
_CORNERS = (16, 4, 3, 5, 6)
_MANY_POINTS = 40
_UNDER_THE_FRAME = 32


class _Look(NamedTuple):
    """Markers and dashes tell the series apart as well as colours do."""

    colour: str
    line: QPen | None
    corners: int = 0

    def draw(self, painter: QPainter, points: Sequence[QPointF]) -> None:
        if self.line:
            painter.setPen(self.line)
            painter.drawPolyline(QPolygonF(points))
        self._mark(painter, points)

    def sample(self, painter: QPainter, box: QRectF) -> None:
        if self.line:
            painter.setPen(self.line)
            painter.drawLine(QLineF(box.left(), box.center().y(), box.right(), box.center().y()))
        self._mark(painter, [box.center()])

    def _mark(self, painter: QPainter, points: Sequence[QPointF]) -> None:
        if not self.corners:
            return
        radius = (1.5 if len(points) > _MANY_POINTS else 2.8) * (1.25 if self.corners < 5 else 1)
        turns = [2 * math.pi * corner / self.corners for corner in range(self.corners)]
        shape = QPolygonF([QPointF(radius * math.sin(turn), -radius * math.cos(turn)) for turn in turns])
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self.colour))
        for point in points:
            painter.drawPolygon(shape.translated(point))


def _is_measured(series: Series) -> bool:
    return series.style in ("measured", "points")


def _looks(all_series: Sequence[Series]) -> list[_Look]:
    marked = zip(itertools.cycle(SERIES), itertools.cycle(_CORNERS))
    fitted, dashes = itertools.cycle((Qt.PenStyle.SolidLine, *_DASHES)), itertools.cycle(_DASHES)
    looks = []
    for series in all_series:
        if _is_measured(series):
            colour, corners = next(marked)
            looks.append(_Look(colour, pen(colour, 1.5) if series.style == "measured" else None, corners))
        else:
            looks.append(_Look(INK, pen(INK, 0.8, next(fitted if series.style == "fit" else dashes))))
    return looks


class _Chart:
    def __init__(self, plot: Plot, width: float, height: float) -> None:
        self.plot, self.looks = plot, _looks(plot.series)
        self.left, self.right = extent((series.x for series in plot.series), from_zero=False)
        self.low, high = extent((series.y for series in plot.series), from_zero=True)
        # A wide band may be cut: it must not flatten what was measured.
        bands = max(
            (value for band in plot.bands for value in band.high if math.isfinite(value)), default=high
        )
        self.high = max(high, min(bands, 1.3 * high))
        self.y_ticks = round_ticks(self.low, self.high, 6)
        margin = 22 + max(LABEL.width(tick_text(tick)) for tick in self.y_ticks)
        self.frame = QRectF(margin, 2, width - margin - 8, height - _UNDER_THE_FRAME - 2)

    def place(self, x: float, y: float) -> QPointF:
        return QPointF(
            self.frame.left() + (x - self.left) / (self.right - self.left) * self.frame.width(),
            self.frame.bottom() - (y - self.low) / (self.high - self.low) * self.frame.height(),
        )

    def places(self, xs: Sequence[float], ys: Sequence[float]) -> list[QPointF]:
        return [self.place(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]

    def keys(self) -> list[Key]:
        keys = [Key(one.label, look.sample) for one, look in zip(self.plot.series, self.looks, strict=True)]
        keys += [
            Key(band.label, lambda painter, box: painter.fillRect(box, QColor(_BAND)))
            for band in self.plot.bands
        ]
        if self.plot.knee is not None:
            keys.append(Key(f"knee at {number(self.plot.knee)}", _knee().sample))
        return keys

    def draw(self, painter: QPainter) -> None:
        painter.save()
        painter.setClipRect(self.frame)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(_BAND))
        for band in self.plot.bands:
            painter.drawPolygon(
                QPolygonF(self.places(band.x, band.low) + self.places(band.x, band.high)[::-1])
            )
        painter.restore()
        self._draw_axes(painter)
        painter.setClipRect(self.frame)
        if (knee := self.plot.knee) is not None:
            _knee().draw(painter, self.places([knee, knee], [self.low, self.high]))
        for series, look in reversed(list(zip(self.plot.series, self.looks, strict=True))):
            look.draw(painter, self.places(series.x, series.y))

    def _x_ticks(self) -> list[float]:
        measured = sorted({x for series in self.plot.series if _is_measured(series) for x in series.x})
        if self.plot.by_load:
            return measured
        return round_ticks(self.left, self.right, 7, whole=all(x % 1 == 0 for x in measured))

    def _draw_axes(self, painter: QPainter) -> None:
        frame = self.frame
        for tick in self.y_ticks:
            y = self.place(self.left, tick).y()
            painter.setPen(pen(RULE, 0.4))
            painter.drawLine(QLineF(frame.left(), y, frame.right(), y))
            LABEL.draw(painter, frame.left() - 5, y, tick_text(tick), anchor=1)
        free_from = 0.0
        for tick in self._x_ticks():
            x, half = self.place(tick, self.low).x(), LABEL.width(tick_text(tick)) / 2
            painter.setPen(pen(MUTED, 0.6))
            painter.drawLine(QLineF(x, frame.bottom(), x, frame.bottom() + 3))
            if x - half >= free_from:
                LABEL.draw(painter, x, frame.bottom() + 10, tick_text(tick), anchor=0.5)
                free_from = x + half + 5
        painter.setPen(pen(MUTED, 0.6))
        painter.drawPolyline(QPolygonF([frame.topLeft(), frame.bottomLeft(), frame.bottomRight()]))
        LABEL.draw(painter, frame.center().x(), frame.bottom() + 24, self.plot.x_label, anchor=0.5)
        painter.save()
        painter.rotate(-90)
        middle = max(frame.center().y(), LABEL.width(self.plot.y_label) / 2)
        LABEL.draw(painter, -middle, 6, self.plot.y_label, anchor=0.5)
        painter.restore()


def _knee() -> _Look:
    return _Look(ALARM, pen(ALARM, 1.2, Qt.PenStyle.DotLine))


def chart(plot: Plot, width: float = HALF, height: float = 190) -> list[Block]:
    drawn = _Chart(plot, width, max(height, LABEL.width(plot.y_label)))
    title = paragraph(_TITLE.shortened(plot.title, 2 * width), _TITLE, width, commands=False)
    frame = Block(drawn.frame.bottom() + _UNDER_THE_FRAME, drawn.draw)
    return [*kept([gap(6), *title, frame]), legend(drawn.keys(), width)]


def charts(plots: Sequence[Plot], height: float = 190) -> list[Block]:
    """Two abreast; one that is left over takes the whole width."""
    blocks = [
        beside(chart(left, HALF, height), chart(right, HALF, height))
        for left, right in zip(plots[::2], plots[1::2], strict=False)
    ]
    return blocks + chart(plots[-1], WIDTH, height) if len(plots) % 2 else blocks
