"""Paints a figure's shapes and its legend, on any device, in the painter's font."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPolygonF, QTransform

from bperf_gui.report.plots.figure import (
    DOT,
    Area,
    Arrow,
    Box,
    Caption,
    Curve,
    Figure,
    GraphNode,
    Ink,
    Key,
    Look,
    VerticalLine,
)
from bperf_gui.report.plots.graph_painting import paint_arrow, paint_node
from bperf_gui.support.units import printable

_DASHES = {
    "solid": Qt.PenStyle.SolidLine,
    "dashed": Qt.PenStyle.DashLine,
    "dash-dot": Qt.PenStyle.DashDotLine,
    "dotted": Qt.PenStyle.DotLine,
}
_MANY_POINTS = 40
_SAMPLE_PX, _KEY_GAP_PX = 20, 12


def pen_of(look: Look) -> QPen:
    return QPen(
        _colour(look), look.width, _DASHES[look.dash], Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.RoundJoin
    )


def _colour(look: Look) -> QColor:
    colour = QColor(look.colour)
    colour.setAlphaF(look.opacity)
    return colour


def paint_shapes(painter: QPainter, figure: Figure, ink: Ink, to_pixels: QTransform, frame: QRectF) -> None:
    def places(xs: Sequence[float], ys: Sequence[float]) -> list[QPointF]:
        return [to_pixels.map(QPointF(x, y)) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]

    painter.save()
    painter.setClipRect(frame)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for shape in figure.shapes:
        match shape:
            case Curve(look, x, y):
                points = places(x, y)
                _line(painter, look, points)
                _markers(painter, look, points)
            case Area(look, x, low, high):
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(_colour(look))
                painter.drawPolygon(QPolygonF(places(x, low) + places(x, high)[::-1]))
            case VerticalLine(look, at):
                for place in places([at], [0]):
                    _line(painter, look, [QPointF(place.x(), y) for y in (frame.bottom(), frame.top())])
            case Box(look, left, right, bottom, top, text):
                if len(corners := places([left, right], [top, bottom])) == 2:
                    _box(painter, look, QRectF(corners[0], corners[1]), text)
            case GraphNode():
                paint_node(painter, shape, ink, to_pixels)
            case Arrow():
                paint_arrow(painter, shape, to_pixels)
            case Caption(text, across, up):
                (place,) = places([across], [up])
                if painter.fontMetrics().horizontalAdvance(text) < to_pixels.m11():
                    painter.setPen(QColor(ink.muted))
                    above = QRectF(place.x() - 100, place.y() - 41, 200, 40)
                    painter.drawText(
                        above, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, text
                    )
    painter.restore()


def _line(painter: QPainter, look: Look, points: Sequence[QPointF]) -> None:
    if look.width:
        painter.setPen(pen_of(look))
        painter.drawPolyline(QPolygonF(points))


def _markers(painter: QPainter, look: Look, points: Sequence[QPointF]) -> None:
    if not look.corners:
        return
    radius = 1.9 if len(points) > _MANY_POINTS else 3.4
    if look.corners == DOT:
        painter.setPen(QPen(_colour(look), 2 * radius, c=Qt.PenCapStyle.RoundCap))
        painter.drawPoints(QPolygonF(points))
        return
    radius *= 1.25 if look.corners < 5 else 1
    turns = [2 * math.pi * corner / look.corners for corner in range(look.corners)]
    marker = QPolygonF([QPointF(radius * math.sin(turn), -radius * math.cos(turn)) for turn in turns])
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_colour(look))
    for point in points:
        painter.drawPolygon(marker.translated(point))


def _box(painter: QPainter, look: Look, box: QRectF, text: str) -> None:
    # A thin gap sets neighbours apart where their colours do not, as in grey print.
    colour = _colour(look)
    painter.fillRect(box.adjusted(0, 0.7 * (box.height() > 3), -0.7 * (box.width() > 3), 0), colour)
    metrics = painter.fontMetrics()
    if text and metrics.height() <= box.height() and metrics.horizontalAdvance(text) + 4 <= box.width():
        light = 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF() > 0.5
        painter.setPen(QColor("#1b1f24" if light else "#ffffff"))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


class Legend:
    """It stands below the plot, so that it covers no data, in as many rows as it needs."""

    def __init__(self, keys: Sequence[Key], font: QFont, width: float) -> None:
        self._font, self._placed = font, []
        metrics, x, y = QFontMetricsF(font), 0.0, 0.0
        for key in keys:
            text = metrics.elidedText(
                printable(key.text), Qt.TextElideMode.ElideMiddle, width - _SAMPLE_PX - 7
            )
            needed = _SAMPLE_PX + 7 + metrics.horizontalAdvance(text)
            if x and x + needed > width:
                x, y = 0, y + metrics.height() + 2
            self._placed.append((QRectF(x, y, needed, metrics.height() + 2), Key(text, key.look)))
            x += needed + _KEY_GAP_PX
        self.height = max((box.bottom() for box, _ in self._placed), default=0.0)

    def paint(self, painter: QPainter, colour: str) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self._font)
        for box, (text, look) in self._placed:
            sample = QLineF(box.left(), box.center().y(), box.left() + _SAMPLE_PX, box.center().y())
            _line(painter, look, [sample.p1(), sample.p2()])
            _markers(painter, look, [sample.center()])
            if not look.width and not look.corners:
                painter.fillRect(QRectF(box.left(), sample.y1() - 4.5, _SAMPLE_PX, 9), _colour(look))
            painter.setPen(QColor(colour))
            flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
            painter.drawText(box.adjusted(_SAMPLE_PX + 5, 0, 0, 0), flags, text)
