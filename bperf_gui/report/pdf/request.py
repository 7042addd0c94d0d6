"""One request's lanes, with arrows where its critical path moves to another."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from bperf_gui.report.document import ShownRequest
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.charts import legend
from bperf_gui.report.pdf.pages import WIDTH, Block
from bperf_gui.report.pdf.text import INK, LABEL, MUTED, NOTE, RULE, WASH, Style
from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.report.plots.lanes import DARK_STATES, Bar, Lane, Lanes, lanes_of
from bperf_gui.report.plots.painting import pen_of

_NAME, _ON_A_BAR = Style(10), Style(9)
_NAMES_WIDTH, _PITCH, _NAME_LINE = 150, 19, 11
_BAR, _THINNEST, _INDENT, _SHORTEST_CAPTION = 12, 0.5, 8, 90
_MOST_ARROWS, _MOST_ARROWHEADS = 200, 24


def request_blocks(request: ShownRequest) -> list[Block]:
    lanes = lanes_of(request.example, request.span_ns)
    drawing = _Drawing(lanes)
    keys = [Key(words, Look(PATH_STATES[state])) for words, state in lanes.keys.items()]
    return blocks.together(
        [
            *blocks.paragraph(f"{request.title}. {request.caption}", commands=False),
            blocks.gap(4),
            blocks.drawing(WIDTH, drawing.bottom + 32, drawing.draw),
            legend(keys, WIDTH),
            *blocks.paragraph(" ".join(lanes.notes), NOTE),
        ]
    )


def _x(share: float) -> float:
    return _NAMES_WIDTH + share * (WIDTH - _NAMES_WIDTH - 10)


class _Drawing:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._pitch = _PITCH + (_NAME_LINE if any(lane.name for lane in lanes.lanes) else 0)
        self.bottom = len(lanes.lanes) * self._pitch

    def _middle(self, row: int) -> float:
        return (row + 1) * self._pitch - _PITCH / 2

    def _box(self, bar: Bar, row: int, height: float) -> QRectF:
        width = max(_x(bar.right) - _x(bar.left), _THINNEST)
        return QRectF(_x(bar.left), self._middle(row) - height / 2, width, height)

    def draw(self, painter: QPainter) -> None:
        for row in range(0, len(self._lanes.lanes), 2):
            painter.fillRect(QRectF(0, row * self._pitch, WIDTH, self._pitch), QColor(WASH))
        for place, text in self._lanes.ticks:
            painter.setPen(pen_of(Look(RULE, 0.5)))
            painter.drawLine(QLineF(_x(place), 0, _x(place), self.bottom + 3))
            LABEL.draw(painter, _x(place), self.bottom + 10, text, anchor=0.5)
        painter.fillRect(QRectF(0, self.bottom, WIDTH, 0.6), QColor(MUTED))
        LABEL.draw(painter, _x(0.5), self.bottom + 24, self._lanes.axis, anchor=0.5)
        for row, lane in enumerate(self._lanes.lanes):
            self._draw_lane(painter, row, lane)
        hops = self._lanes.hops()
        for place, source, target in hops if len(hops) <= _MOST_ARROWS else ():
            _arrow(
                painter, _x(place), self._middle(source), self._middle(target), len(hops) <= _MOST_ARROWHEADS
            )

    def _draw_lane(self, painter: QPainter, row: int, lane: Lane) -> None:
        middle, left = self._middle(row), 4 + _INDENT * lane.depth
        LABEL.draw(painter, _NAMES_WIDTH - 8, middle, lane.took, anchor=1)
        room = _NAMES_WIDTH - 14 - left - LABEL.width(lane.took)
        _NAME.draw(painter, left, middle, _NAME.shortened(lane.label, room))
        for call in lane.calls:
            painter.fillRect(self._box(call, row, 4), QColor(RULE))
        for bar in lane.bars:
            # Running is taller than any wait, so that grey print tells them apart too.
            height = _BAR + 3 if bar.state == "running" else _BAR
            painter.fillRect(self._box(bar, row, height), QColor(PATH_STATES[bar.state]))
        for caption in lane.captions:
            box = self._box(caption, row, _BAR)
            style = _ON_A_BAR._replace(colour="#ffffff") if caption.state in DARK_STATES else _ON_A_BAR
            if (room := box.width() - 6) >= min(_SHORTEST_CAPTION, style.width(caption.words)):
                style.draw(
                    painter, box.center().x(), middle, style.shortened(caption.words, room), anchor=0.5
                )
        if lane.name:
            name = _ON_A_BAR.shortened(lane.name, WIDTH - _NAMES_WIDTH - 8)
            begins = min(_x(lane.calls[0].left) + 4, WIDTH - 4 - _ON_A_BAR.width(name))
            _ON_A_BAR.draw(painter, begins, middle - _BAR - 2, name)


def _arrow(painter: QPainter, x: float, start: float, end: float, with_head: bool) -> None:
    way = 1 if end > start else -1
    tip = end - way * _BAR / 2
    painter.setPen(pen_of(Look(INK, 0.6)) if with_head else pen_of(Look(MUTED, 0.25)))
    painter.drawLine(QLineF(x, start + way * _BAR / 2, x, tip))
    if with_head:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(INK))
        base = tip - way * 4.5
        painter.drawPolygon(QPolygonF([QPointF(x, tip), QPointF(x - 2.2, base), QPointF(x + 2.2, base)]))
