"""Paints a graph's nodes and arrows."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontInfo,
    QFontMetricsF,
    QPainter,
    QPainterPath,
    QPen,
    QPolygonF,
    QTransform,
)

from bperf_gui.report.plots.figure import Arrow, GraphNode, Ink
from bperf_gui.support.units import printable

_PADDING_PX, _GAUGE_PX, _HEAD_PX = 6, 7, 8
_WIDEST, _TALLEST = 0.76, 0.9
"""Of a node's cell."""
_STEPS = 200
_SMALLEST_TEXT = 0.7


def _outline(painter: QPainter, node: GraphNode, to_pixels: QTransform) -> QRectF:
    metrics = QFontMetricsF(_bold(painter.font()))
    widths = [metrics.horizontalAdvance(node.lines[0])]
    widths += map(QFontMetricsF(painter.font()).horizontalAdvance, node.lines[1:])
    height = len(node.lines) * metrics.height() + _GAUGE_PX * (node.use is not None)
    box = QRectF(
        0,
        0,
        min(max(*widths, 50) + 2 * _PADDING_PX + 2, _WIDEST * node.room[0] * to_pixels.m11()),
        min(height + 2 * _PADDING_PX, _TALLEST * node.room[1] * abs(to_pixels.m22())),
    )
    box.moveCenter(to_pixels.map(QPointF(*node.middle)))
    return box


def _bold(font: QFont) -> QFont:
    bold = QFont(font)
    bold.setBold(True)
    return bold


def _fitted(font: QFont, lines: Sequence[str], width: float) -> QFont:
    """Figures are set smaller before they are cut."""
    widest = max(map(QFontMetricsF(font).horizontalAdvance, lines), default=0)
    small, scale = QFont(font), max(width / max(widest, 1), _SMALLEST_TEXT)
    if scale < 1:
        small.setPixelSize(int(QFontInfo(font).pixelSize() * scale))
    return small


def paint_node(painter: QPainter, node: GraphNode, ink: Ink, to_pixels: QTransform) -> None:
    box, font, fill = _outline(painter, node, to_pixels), painter.font(), QColor(node.look.colour)
    fill.setAlphaF(0.08)
    painter.setPen(QPen(QColor(node.look.colour), node.look.width))
    painter.setBrush(fill)
    painter.drawRoundedRect(box, 5, 5)
    inner = box.adjusted(_PADDING_PX, _PADDING_PX, -_PADDING_PX, -_PADDING_PX)
    if node.use is not None:
        gauge = QRectF(inner.left(), inner.bottom() - 4, inner.width(), 4)
        fill.setAlphaF(0.25)
        painter.fillRect(gauge, fill)
        gauge.setWidth(gauge.width() * min(node.use, 1))
        painter.fillRect(gauge, QColor(ink.accent))
        inner.setBottom(inner.bottom() - _GAUGE_PX)
    height = QFontMetricsF(_bold(font)).height()
    painter.setPen(QColor("#e8eaed" if ink.dark else "#1b1f24"))
    small = _fitted(font, node.lines[1:], inner.width())
    for at, line in enumerate(node.lines[: max(int(inner.height() / height + 0.2), 1)]):
        painter.setFont(small if at else _bold(font))
        shown = QFontMetricsF(painter.font()).elidedText(
            printable(line), Qt.TextElideMode.ElideMiddle, inner.width() + 1
        )
        place = QRectF(inner.left(), inner.top() + at * height, inner.width(), height)
        painter.drawText(place, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, shown)
    painter.setFont(font)


def paint_arrow(painter: QPainter, arrow: Arrow, to_pixels: QTransform) -> None:
    source, target = (_outline(painter, node, to_pixels) for node in (arrow.source, arrow.target))
    points = _curve(arrow, source, target)
    points = [
        point
        for point in points
        if not any(box.adjusted(-2, -2, 2, 2).contains(point) for box in (source, target))
    ]
    if len(points) < 2:
        return
    tip, colour = points[-1], QColor(arrow.look.colour)
    shaft = [point for point in points if QLineF(point, tip).length() >= _HEAD_PX] or points[:1]
    painter.setPen(QPen(colour, arrow.look.width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.FlatCap))
    painter.drawPolyline(QPolygonF(shaft))
    back = shaft[-1] - tip
    side = QPointF(-back.y(), back.x()) * (0.55 * _HEAD_PX / (math.hypot(back.x(), back.y()) or 1))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon(QPolygonF([tip, shaft[-1] + side, shaft[-1] - side]))

    metrics, middle = QFontMetricsF(painter.font()), points[len(points) // 2]
    text = QRectF(0, 0, metrics.horizontalAdvance(arrow.text) + 4, metrics.height())
    along = QLineF(points[0], tip).unitVector()
    # Beside the arrow, on its left hand.
    away = QPointF(along.dy() * (text.width() / 2 + 2), -along.dx() * (text.height() / 2 + 2))
    text.moveCenter(middle + away)
    painter.setPen(colour)
    painter.drawText(text, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, arrow.text)


def _curve(arrow: Arrow, source: QRectF, target: QRectF) -> list[QPointF]:
    path = QPainterPath(source.center())
    if arrow.source is arrow.target:
        path = QPainterPath(source.topRight() + QPointF(-26, 0))
        corner = source.topRight()
        path.cubicTo(corner + QPointF(-14, -30), corner + QPointF(34, 0), corner + QPointF(0, 18))
    else:
        line = QLineF(source.center(), target.center())
        passes_a_column = abs(arrow.source.middle[0] - arrow.target.middle[0]) > 1.5 * arrow.source.room[0]
        bend = 1.5 * max(source.height(), target.height()) if passes_a_column else 22 * arrow.has_return
        along = line.unitVector()
        path.quadTo(line.center() + QPointF(along.dy(), -along.dx()) * bend, target.center())
    return [path.pointAtPercent(step / _STEPS) for step in range(_STEPS + 1)]
