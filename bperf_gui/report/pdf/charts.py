"""Plots on a page, as vectors."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QPainter, QPolygonF, QTransform

from bperf_gui.inference.findings.plots import AnyPlot, Graph
from bperf_gui.report.pdf.blocks import HALF, beside, drawing, gap, kept, paragraph
from bperf_gui.report.pdf.pages import WIDTH, Block
from bperf_gui.report.pdf.text import ACCENT, ALARM, LABEL, MUTED, RULE, Style
from bperf_gui.report.plots.figure import Figure, Ink, Key, Look
from bperf_gui.report.plots.graphs import rows_of
from bperf_gui.report.plots.layout import figure_of
from bperf_gui.report.plots.painting import Legend, paint_shapes, pen_of

_INK = Ink(MUTED, ACCENT, ALARM)
_TITLE = Style(11, bold=True)
_UNDER_THE_FRAME, _GRAPH_ROW = 32, 115


def chart(
    plot: AnyPlot, width: float = HALF, height: float = 190, lossy_loads: Collection[float] = ()
) -> list[Block]:
    figure = figure_of(plot, _INK, lossy_loads)
    height = _GRAPH_ROW * rows_of(plot) if isinstance(plot, Graph) else max(height, LABEL.width(plot.y_label))
    title = paragraph(_TITLE.shortened(plot.title, 2 * width), _TITLE, commands=False)
    frame = drawing(width, height, lambda painter: _draw(painter, figure, width, height))
    return [*kept([gap(6), *title, frame]), legend(figure.keys, width)]


def charts(plots: Sequence[AnyPlot], height: float = 190, lossy_loads: Collection[float] = ()) -> list[Block]:
    """Two abreast; one that is left over takes the whole width, as do graphs, which come last."""
    graphs = [block for plot in plots if isinstance(plot, Graph) for block in chart(plot, WIDTH)]
    plots = [plot for plot in plots if not isinstance(plot, Graph)]
    blocks = [
        beside(chart(left, HALF, height, lossy_loads), chart(right, HALF, height, lossy_loads))
        for left, right in zip(plots[::2], plots[1::2], strict=False)
    ]
    return blocks + (chart(plots[-1], WIDTH, height, lossy_loads) if len(plots) % 2 else []) + graphs


def legend(keys: Sequence[Key], width: float) -> Block:
    placed = Legend(keys, LABEL.font(), width)
    return drawing(width, placed.height + 6, lambda painter: placed.paint(painter, MUTED))


def _draw(painter: QPainter, figure: Figure, width: float, height: float) -> None:
    if not figure.framed:
        painter.setFont(LABEL.font())
        whole = QRectF(0, 0, width, height)
        paint_shapes(painter, figure, _INK, QTransform(width, 0, 0, -height, 0, height), whole)
        return
    x, y, tall = figure.x, figure.y, height - _UNDER_THE_FRAME - 4
    y_ticks = y.ticks(y.low, y.high, tall, upright=True)
    margin = 22 + max((LABEL.width(text) for _, text in y_ticks), default=0)
    frame = QRectF(margin, 4, width - margin - 8, tall)
    across, up = frame.width() / (x.high - x.low), -frame.height() / (y.high - y.low)
    left, bottom = frame.left() - x.low * across, frame.bottom() - y.low * up
    for tick, text in y_ticks:
        painter.setPen(pen_of(Look(RULE, 0.4)))
        painter.drawLine(QLineF(frame.left(), bottom + tick * up, frame.right(), bottom + tick * up))
        LABEL.draw(painter, frame.left() - 5, bottom + tick * up, text, anchor=1)
    for tick, text in x.ticks(x.low, x.high, frame.width()):
        painter.setPen(pen_of(Look(MUTED, 0.6)))
        at = left + tick * across
        painter.drawLine(QLineF(at, frame.bottom(), at, frame.bottom() + 3))
        LABEL.draw(painter, min(at, width - LABEL.width(text) / 2), frame.bottom() + 10, text, anchor=0.5)
    painter.setFont(LABEL.font())
    paint_shapes(painter, figure, _INK, QTransform(across, 0, 0, up, left, bottom), frame)
    painter.setPen(pen_of(Look(MUTED, 0.6)))
    painter.drawPolyline(QPolygonF([frame.topLeft(), frame.bottomLeft(), frame.bottomRight()]))
    LABEL.draw(painter, frame.center().x(), frame.bottom() + 24, x.label, anchor=0.5)
    painter.rotate(-90)
    LABEL.draw(painter, -max(frame.center().y(), LABEL.width(y.label) / 2), 6, y.label, anchor=0.5)
