"""A plot's legend: below it, so that it covers no data, and in as many rows as it needs."""

from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.widgets.theme import Theme

_SWATCH_PX = 20
_GAP_PX = 12
_MARKER_PX = 8


class Key(NamedTuple):
    """With neither a pen nor a marker, it stands for a shaded area."""

    text: str
    colour: QColor
    pen: QPen | None = None
    marker: str | None = None


class Legend(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.keys: list[Key] = []
        self._theme = theme
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        self.setFont(font)

    def set_keys(self, keys: list[Key]) -> None:
        self.keys = keys
        self._fit()
        self.update()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for key, box in zip(self.keys, self._boxes(), strict=True):
                middle = QPointF(box.left() + _SWATCH_PX / 2, box.center().y())
                reach = QPointF(_SWATCH_PX / 2, 0)
                if key.pen:
                    painter.setPen(key.pen)
                    painter.drawLine(middle - reach, middle + reach)
                if key.marker:
                    painter.save()
                    painter.translate(middle)
                    painter.scale(_MARKER_PX, _MARKER_PX)
                    painter.fillPath(pg.graphicsItems.ScatterPlotItem.Symbols[key.marker], key.colour)
                    painter.restore()
                if not key.pen and not key.marker:
                    painter.fillRect(QRectF(box.left(), middle.y() - 5, _SWATCH_PX, 10), key.colour)
                painter.setPen(QColor(self._theme.colours.muted))
                painter.drawText(
                    box.adjusted(_SWATCH_PX + 5, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, key.text
                )

    def _fit(self) -> None:
        self.setFixedHeight(round(max((box.bottom() for box in self._boxes()), default=0)))

    def _boxes(self) -> list[QRectF]:
        metrics, boxes, x, y = self.fontMetrics(), [], 0, 0
        for key in self.keys:
            width = _SWATCH_PX + 7 + metrics.horizontalAdvance(key.text)
            if x and x + width > self.width():
                x, y = 0, y + metrics.height() + 2
            boxes.append(QRectF(x, y, width, metrics.height() + 2))
            x += width + _GAP_PX
        return boxes
