"""A plot on screen. pyqtgraph gives it axes, zoom and pan; `report/plots` paints it, as in the PDF."""

import html
from collections.abc import Collection
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFont, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from bperf_gui.gui.widgets.parts import column, label, tip
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.plots import AnyPlot, Graph, Histogram, Plot, StackedBars
from bperf_gui.report.plots.figure import Figure, Ink, Key
from bperf_gui.report.plots.layout import figure_of, has_markers
from bperf_gui.report.plots.painting import Legend, paint_shapes
from bperf_gui.report.plots.ticks import Axis
from bperf_gui.support.units import number

_REACH_PX = 10
_DEEPEST_ZOOM = 1000


class _Axis(pg.AxisItem):
    axis = Axis("", 0, 1)

    def tickValues(self, low: float, high: float, size: float) -> Any:
        self._texts = dict(self.axis.ticks(low, high, size, self.orientation == "left"))
        return [(1, list(self._texts))]

    def tickStrings(self, values: list[float], _scale: float, _spacing: float) -> list[str]:
        return [self._texts[value] for value in values]

    def paint(self, painter: QPainter, *details: Any) -> None:
        # Else Qt's SVG keeps the clipping of the last label that was drawn, which hides the grid.
        painter.setClipRect(self.boundingRect())
        super().paint(painter, *details)


class _Shapes(pg.GraphicsObject):
    def __init__(self, figure: Figure, ink: Ink, font: QFont) -> None:
        super().__init__()
        self._figure, self._ink, self._font = figure, ink, font

    def boundingRect(self) -> QRectF:
        x, y = self._figure.x, self._figure.y
        return QRectF(x.low, y.low, x.high - x.low, y.high - y.low)

    def paint(self, painter: QPainter, *_: Any) -> None:
        # Lines and markers have their size in pixels, whatever the zoom.
        to_pixels = painter.worldTransform()
        painter.setWorldTransform(QTransform())
        painter.setFont(self._font)
        frame = to_pixels.mapRect(self.getViewBox().viewRect())
        paint_shapes(painter, self._figure, self._ink, to_pixels, frame)
        painter.setWorldTransform(to_pixels)


class LegendView(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.keys: list[Key] = []
        self._theme = theme

    def set_keys(self, keys: list[Key]) -> None:
        self.keys = keys
        self.setFixedHeight(round(self._placed().height))
        self.update()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self.set_keys(self.keys)

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._placed().paint(painter, self._theme.colours.muted)

    def _placed(self) -> Legend:
        return Legend(self.keys, _smaller(self.font()), self.width())


def _smaller(font: QFont) -> QFont:
    font.setPointSizeF(font.pointSizeF() * 0.9)
    return font


class _Canvas(pg.PlotWidget):
    clicked = Signal(QPoint)
    hovered = Signal(QPoint)
    double_clicked = Signal()
    _pressed_at = QPoint()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        place = event.position().toPoint()
        dragged = (place - self._pressed_at).manhattanLength() >= QApplication.startDragDistance()
        if event.button() == Qt.MouseButton.LeftButton and not dragged:
            self.clicked.emit(place)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self.hovered.emit(event.position().toPoint())

    def mouseDoubleClickEvent(self, _event: QEvent) -> None:
        self.double_clicked.emit()


class PlotView(QWidget):
    """Ctrl+wheel zooms, a drag pans, and a double click shows all. The wheel alone scrolls the page."""

    point_clicked = Signal(int, int)
    """A series with markers and a point of it; or a part, and its bar or bin."""

    def __init__(self, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.plot: AnyPlot | None = None
        self.figure: Figure | None = None
        self.click_hint = ""
        """What a click on a point does, for the tooltip."""
        self._theme = theme
        self._lossy: Collection[int] = ()
        self._title = label("", "strong")
        self._axes = {side: _Axis(side) for side in ("left", "bottom")}
        self.canvas = _Canvas(self, axisItems=self._axes, enableMenu=False)
        self.canvas.setMinimumSize(200, 70)
        self.canvas.hide()  # Shown with its first plot.
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.canvas.getPlotItem().hideButtons()
        self.canvas.getPlotItem().setContentsMargins(0, 6, 8, 0)
        self._box = self.canvas.getPlotItem().getViewBox()
        self._box.disableAutoRange()
        self.legend = LegendView(theme)
        self.setLayout(parts := column(self._title, self.canvas, self.legend, spacing=2))
        parts.setStretch(1, 1)
        self.canvas.clicked.connect(self._click)
        self.canvas.hovered.connect(self._hover)
        self.canvas.double_clicked.connect(self._show_all)
        theme.changed.connect(self._draw)

    def sizeHint(self) -> QSize:
        return QSize(380, 250)

    def set_plot(self, plot: AnyPlot, lossy_loads: Collection[int] = ()) -> None:
        self.plot, self._lossy = plot, lossy_loads
        self._title.setText(plot.title)
        if isinstance(plot, Graph):
            self.setAccessibleName(f"{plot.title}: {', '.join(node.label for node in plot.nodes)}")
        else:
            self.setAccessibleName(f"{plot.title}: {plot.y_label} against {plot.x_label}")
        self._box.setMouseEnabled(*[not isinstance(plot, Graph)] * 2)
        self._draw()
        self._show_all()
        self.canvas.show()

    def place_of(self, series: int, point: int) -> QPoint:
        """Where a point, or the middle of a bar's part, is drawn in the canvas's viewport."""
        assert self.figure
        if isinstance(self.plot, Plot):
            place = QPointF(self.plot.series[series].x[point], self.plot.series[series].y[point])
        else:
            box = next(box for part, bar, box in self.figure.boxes if (part, bar) == (series, point))
            place = QPointF(box.left + box.right, box.low + box.high) / 2
        return self.canvas.mapFromScene(self._box.mapViewToScene(place))

    def visible_range(self) -> tuple[tuple[float, float], tuple[float, float]]:
        (left, right), (low, high) = self._box.viewRange()
        return (left, right), (low, high)

    def _draw(self) -> None:
        if not self.plot:
            return
        colours, font = self._theme.colours, _smaller(self.font())
        ink = Ink(colours.muted, colours.accent, colours.alarm, colours.dark)
        self.figure = figure = figure_of(self.plot, ink, self._lossy)
        for item, axis in (self._axes["left"], figure.y), (self._axes["bottom"], figure.x):
            item.axis = axis
            item.enableAutoSIPrefix(False)
            item.setPen(colours.border)
            item.setTickPen(colours.grid)
            item.setTextPen(colours.muted)
            item.setStyle(tickFont=font, maxTickLevel=0, tickAlpha=255, hideOverlappingLabels=False)
            item.setGrid(255 if axis is figure.y or not figure.boxes else False)
            item.setZValue(-1000)
            size = {"font-size": f"{font.pointSizeF()}pt"}
            item.setLabel(html.escape(axis.label), color=colours.muted, **size)
            item.setVisible(figure.framed)
        self.canvas.setBackground(colours.surface)
        self.canvas.getPlotItem().clear()
        self.canvas.getPlotItem().addItem(_Shapes(figure, ink, font), ignoreBounds=True)
        self.legend.set_keys(figure.keys)

    def _show_all(self) -> None:
        if not self.figure:
            return
        x, y = self.figure.x, self.figure.y
        self._box.setLimits(
            xMin=x.low,
            xMax=x.high,
            yMin=y.low,
            yMax=y.high,
            minXRange=(x.high - x.low) / _DEEPEST_ZOOM,
            minYRange=(y.high - y.low) / _DEEPEST_ZOOM,
        )
        self._box.setRange(xRange=(x.low, x.high), yRange=(y.low, y.high), padding=0)

    def _point_at(self, place: QPoint) -> tuple[int, int] | None:
        under = self._box.mapSceneToView(self.canvas.mapToScene(place))
        for part, bar, box in self.figure.boxes if self.figure else ():
            if box.left <= under.x() <= box.right and box.low <= under.y() <= box.high:
                return part, bar
        across, up = self._box.viewPixelSize()
        nearest, found = float(_REACH_PX), None
        for index, series in enumerate(self.plot.series if isinstance(self.plot, Plot) else []):
            if has_markers(series) and len(series.x):
                x, y = np.array(series.x, float), np.array(series.y, float)
                away = np.nan_to_num(np.hypot((x - under.x()) / across, (y - under.y()) / up), nan=np.inf)
                if away.min() < nearest:
                    nearest, found = away.min(), (index, int(away.argmin()))
        return found

    def _click(self, place: QPoint) -> None:
        if found := self._point_at(place):
            self.point_clicked.emit(*found)

    def _hover(self, place: QPoint) -> None:
        found = self._point_at(place)
        inviting = found and self.click_hint
        self.canvas.setCursor(Qt.CursorShape.PointingHandCursor if inviting else Qt.CursorShape.ArrowCursor)
        if not found or not self.plot or isinstance(self.plot, Graph):
            QToolTip.hideText()
            return
        lines = filter(None, [*_describe(self.plot, *found), self.click_hint])
        QToolTip.showText(self.canvas.mapToGlobal(place), tip("\n".join(lines)), self.canvas)


def _describe(plot: Plot | StackedBars | Histogram, series: int, point: int) -> tuple[str, str]:
    if isinstance(plot, Plot):
        name, x, y = plot.series[series].label, number(plot.series[series].x[point]), plot.series[series].y
    else:
        name, y = plot.parts[series].label, plot.parts[series].values
        if isinstance(plot, StackedBars):
            x = plot.bars[point]
        else:
            x = " to ".join(map(number, plot.edges[point : point + 2]))
    value = f"{name}: {number(y[point])} ({plot.y_label})" if name else f"{plot.y_label}: {number(y[point])}"
    return f"{plot.x_label}: {x}" if plot.x_label else x, value
