"""A finding's plot, on screen."""

import html
import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QApplication, QToolTip, QVBoxLayout, QWidget

from bperf_gui.gui.widgets.legend import Key, Legend
from bperf_gui.gui.widgets.parts import label, tip
from bperf_gui.gui.widgets.theme import Colours, Theme
from bperf_gui.inference.plots import Plot, Series
from bperf_gui.report.extent import extent
from bperf_gui.report.palette import SERIES
from bperf_gui.support.units import number

_MARKERS = ("o", "s", "t1", "d", "t", "p")
_DASHES = (Qt.PenStyle.DashLine, Qt.PenStyle.DashDotLine)
_REACH_PX = 10
_TICK_ROOM_PX = 22
_DEEPEST_ZOOM = 1000
_MANY_POINTS = 40


class _Axis(pg.AxisItem):
    """Has its ticks at the loads where there are any, and writes figures as the tables do."""

    loads: tuple[float, ...] = ()
    counts = False
    """Whether only whole numbers make sense."""

    def tickValues(self, low: float, high: float, size: float) -> Any:
        if not self.loads:
            spacing, ticks = super().tickValues(low, high, size)[0]
            if self.counts and spacing < 1:
                return [(1, list(range(math.ceil(low), math.floor(high) + 1)))]
            return [(spacing, ticks)]
        room = _TICK_ROOM_PX * (high - low) / max(size, 1) * max(len(number(self.loads[-1])) / 2.5, 0.6)
        kept: list[float] = []
        for load in self.loads:
            if low <= load <= high and (not kept or load - kept[-1] >= room):
                kept.append(load)
        return [(1, kept)]

    def paint(self, painter: QPainter, *details: Any) -> None:
        # Else Qt's SVG keeps the clipping of the last label that was drawn, which hides the grid.
        painter.setClipRect(self.boundingRect())
        super().paint(painter, *details)

    def tickStrings(self, values: list[float], _scale: float, _spacing: float) -> list[str]:
        return [f"{round(value, 9) + 0.0:,.9g}" for value in values]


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
    """A series of the plot, and a point of it. Only series with markers have points to click."""

    def __init__(self, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.plot: Plot | None = None
        self.click_hint = ""
        """What a click on a point does, for the tooltip."""
        self._theme = theme
        self._lossy: list[float] = []
        self._title = label("", "strong")
        self._axes = {side: _Axis(side) for side in ("left", "bottom")}
        self.canvas = _Canvas(self, axisItems=self._axes, enableMenu=False)
        self.canvas.setMinimumSize(200, 130)
        self.canvas.hide()  # Until it has a plot.
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.canvas.getPlotItem().hideButtons()
        self.canvas.getPlotItem().setContentsMargins(0, 6, 8, 0)
        self._box = self.canvas.getPlotItem().getViewBox()
        self._box.disableAutoRange()
        self.legend = Legend(theme)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addWidget(self._title)
        column.addWidget(self.canvas, 1)
        column.addWidget(self.legend)
        self.canvas.clicked.connect(self._click)
        self.canvas.hovered.connect(self._hover)
        self.canvas.double_clicked.connect(self._show_all)
        theme.changed.connect(self._draw)
        self._draw()

    def sizeHint(self) -> QSize:
        return QSize(380, 250)

    def set_plot(self, plot: Plot, lossy_loads: Collection[int] = ()) -> None:
        self.plot = plot
        self._title.setText(plot.title)
        self.setAccessibleName(f"{plot.title}: {plot.y_label} against {plot.x_label}")
        loads = {x for series in plot.series if _has_markers(series) for x in series.x}
        self._axes["bottom"].counts = all(x % 1 == 0 for x in loads)
        self._lossy = sorted(loads.intersection(lossy_loads)) if plot.by_load else []
        loads |= {round(max(series.x)) for series in plot.series if len(series.x)}  # A forecast goes further.
        self._axes["bottom"].loads = tuple(sorted(loads)) if plot.by_load else ()
        self._draw()
        self._show_all()
        self.canvas.show()

    def place_of(self, series: int, point: int) -> QPoint:
        """Where a point is drawn, in the canvas's viewport."""
        assert self.plot
        drawn = self.plot.series[series]
        return self.canvas.mapFromScene(self._box.mapViewToScene(QPointF(drawn.x[point], drawn.y[point])))

    def visible_range(self) -> tuple[tuple[float, float], tuple[float, float]]:
        (left, right), (low, high) = self._box.viewRange()
        return (left, right), (low, high)

    def _draw(self) -> None:
        colours, item = self._theme.colours, self.canvas.getPlotItem()
        self.canvas.setBackground(colours.surface)
        item.clear()
        if not (plot := self.plot):
            return
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        for axis, text in (self._axes["left"], plot.y_label), (self._axes["bottom"], plot.x_label):
            axis.enableAutoSIPrefix(False)
            axis.setPen(colours.border)
            axis.setTickPen(colours.grid)
            axis.setTextPen(colours.muted)
            axis.setStyle(tickFont=font, maxTickLevel=0, tickAlpha=255, hideOverlappingLabels=False)
            axis.setGrid(255)
            axis.setZValue(-1000)
            axis.setLabel(html.escape(text), color=colours.muted, **{"font-size": f"{font.pointSizeF()}pt"})
        self._axes["left"].setTickDensity(1.4)
        keys = _keys(plot.series, colours)
        for series, key in reversed(list(zip(plot.series, keys, strict=True))):
            self._add_series(series, key)
        shade = QColor(colours.accent)
        shade.setAlpha(45)
        for band in plot.bands:
            edges = [pg.PlotCurveItem(np.array(band.x), np.array(y, float)) for y in (band.low, band.high)]
            fill = pg.FillBetweenItem(*edges, brush=shade)
            fill.setZValue(-10)
            item.addItem(fill)
            keys.append(Key(band.label, shade))
        if plot.knee is not None:
            pen = pg.mkPen(colours.alarm, width=1.5, style=Qt.PenStyle.DotLine)
            item.addItem(pg.InfiniteLine(plot.knee, pen=pen))
            keys.append(Key(f"knee at {number(plot.knee)}", QColor(colours.alarm), pen))
        self.legend.set_keys(keys + self._mark_lossy_levels())

    def _mark_lossy_levels(self) -> list[Key]:
        shade = QColor(self._theme.colours.alarm)
        shade.setAlpha(60)
        for load in self._lossy:
            stripe = pg.InfiniteLine(load, pen=pg.mkPen(shade, width=14))
            stripe.setZValue(-20)
            self.canvas.getPlotItem().addItem(stripe)
        loads = ", ".join(map(number, self._lossy))
        return [Key(f"events lost at load {loads}", shade)] if loads else []

    def _add_series(self, series: Series, key: Key) -> None:
        x, y = np.array(series.x, float), np.array(series.y, float)
        item = self.canvas.getPlotItem()
        if key.pen:
            item.addItem(pg.PlotCurveItem(x, y, pen=key.pen, antialias=True, connect="finite"))
        if key.marker:
            many, fill = len(x) > _MANY_POINTS, QColor(key.colour)
            fill.setAlpha(200 if many else 255)
            rim = None if many else self._theme.colours.surface
            markers = pg.ScatterPlotItem(
                x, y, symbol=key.marker, size=5 if many else 9, brush=fill, pen=pg.mkPen(rim), antialias=True
            )
            markers.setZValue(10)
            item.addItem(markers)

    def _show_all(self) -> None:
        if not (plot := self.plot):
            return
        left, right = extent([series.x for series in plot.series], from_zero=False)
        low, high = extent([series.y for series in plot.series], from_zero=True)
        # A wide band may be cut: it must not flatten what was measured.
        high = max(high, min(extent([band.high for band in plot.bands] + [[0]], True)[1], 1.3 * high))
        self._box.setLimits(
            xMin=left,
            xMax=right,
            yMin=low,
            yMax=high,
            minXRange=(right - left) / _DEEPEST_ZOOM,
            minYRange=(high - low) / _DEEPEST_ZOOM,
        )
        self._box.setRange(xRange=(left, right), yRange=(low, high), padding=0)

    def _point_at(self, place: QPoint) -> tuple[int, int] | None:
        under = self._box.mapSceneToView(self.canvas.mapToScene(place))
        across, up = self._box.viewPixelSize()
        nearest, found = float(_REACH_PX), None
        for index, series in enumerate(self.plot.series if self.plot else []):
            if _has_markers(series) and len(series.x):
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
        if not found or not self.plot:
            QToolTip.hideText()
            return
        series, point = self.plot.series[found[0]], found[1]
        lines = [
            f"{self.plot.x_label}: {number(series.x[point])}",
            f"{series.label}: {number(series.y[point])} ({self.plot.y_label})",
            self.click_hint,
        ]
        QToolTip.showText(self.canvas.mapToGlobal(place), tip("\n".join(filter(None, lines))), self.canvas)


def _has_markers(series: Series) -> bool:
    return series.style in ("measured", "points")


def _keys(all_series: list[Series], colours: Colours) -> list[Key]:
    """Markers and dashes tell the series apart as well as colours do."""
    marked = zip(itertools.cycle(SERIES), itertools.cycle(_MARKERS))
    fitted, dashes = itertools.cycle((Qt.PenStyle.SolidLine, *_DASHES)), itertools.cycle(_DASHES)
    keys = []
    for series in all_series:
        if _has_markers(series):
            name, marker = next(marked)
            colour = QColor(name).lighter(125) if colours.dark else QColor(name)
            pen = pg.mkPen(colour, width=2) if series.style == "measured" else None
            keys.append(Key(series.label, colour, pen, marker))
        else:
            colour = QColor(colours.muted)
            style = next(fitted if series.style == "fit" else dashes)
            keys.append(Key(series.label, colour, pg.mkPen(colour, width=1.3, style=style)))
    return keys
