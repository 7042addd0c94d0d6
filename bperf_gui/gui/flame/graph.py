"""The flame graph itself. It paints only the rows on show, and no frame narrower than two pixels."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from bperf_gui.behaviour.flames.tree import ROOT
from bperf_gui.gui.widgets.parts import tip
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.report.flames.layout import COLOURS, INK, Box, FlameLayout, description, is_qualified, name_of

_NARROWEST_PX = 2
_NARROWEST_LABEL_PX = 28
_FADED = 0.3
_FILLS = {role: QColor(colour) for role, colour in COLOURS.items()}


class FlameGraph(QAbstractScrollArea):
    selected_changed = Signal()
    zoom_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.shown: FlameLayout | None = None
        self.zoom, self.selected = ROOT, ROOT
        self._theme = theme
        self._matches: np.ndarray | None = None
        self._rows: list[list[Box]] = []
        self.setAccessibleName("Flame graph")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        theme.changed.connect(self.viewport().update)

    def set_layout(self, layout: FlameLayout | None) -> None:
        self.shown, self._matches = layout, None
        self.zoom = self.selected = ROOT
        self._arrange()
        self.verticalScrollBar().setValue(0)
        self.zoom_changed.emit()
        self.selected_changed.emit()

    def set_matches(self, labels: np.ndarray | None) -> None:
        """A mask of labels. The others fade."""
        self._matches = labels
        self.viewport().update()

    def zoom_to(self, node: int) -> None:
        self.zoom = node
        self._arrange()
        self.zoom_changed.emit()

    def select(self, node: int) -> None:
        """Zooms as far as is needed to show it."""
        self.selected = node
        if self.shown and not self.box_of(node):
            self.zoom_to(ROOT)
            if not self.box_of(node) and self.shown.widths[node] > 0:
                self.zoom_to(node)
        if box := self.box_of(node):
            bar, top = self.verticalScrollBar(), box.depth * self._row_px
            bar.setValue(min(max(bar.value(), top + 2 * self._row_px - self.viewport().height()), top))
        self.viewport().update()
        self.selected_changed.emit()

    def box_of(self, node: int) -> Box | None:
        depth = int(self.shown.flame.depth[node]) if self.shown else 0
        return next((box for row in self._rows[depth : depth + 1] for box in row if box.node == node), None)

    def rect_of(self, box: Box) -> QRectF:
        top = box.depth * self._row_px - self.verticalScrollBar().value()
        return QRectF(box.left, top, max(box.right - box.left - 1, 1), self._row_px - 1)

    @property
    def _row_px(self) -> int:
        return self.fontMetrics().height() + 3

    def _arrange(self) -> None:
        boxes = self.shown.boxes(self.zoom, self.viewport().width(), _NARROWEST_PX) if self.shown else []
        self._rows = [[] for _ in range(boxes[-1].depth + 1 if boxes else 0)]
        for box in boxes:
            self._rows[box.depth].append(box)
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(len(self._rows) * self._row_px - height, 0))
        bar.setPageStep(height)
        bar.setSingleStep(self._row_px)
        self.viewport().update()

    def _node_at(self, point: QPointF) -> int | None:
        depth = int(point.y() + self.verticalScrollBar().value()) // self._row_px
        boxes = self._rows[depth] if 0 <= depth < len(self._rows) else []
        return next((box.node for box in boxes if box.left <= point.x() < box.right), None)

    def resizeEvent(self, _event: object) -> None:
        self._arrange()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), QColor(self._theme.colours.surface))
            if not self.shown:
                return
            flame, metrics = self.shown.flame, self.fontMetrics()
            first = self.verticalScrollBar().value() // self._row_px
            painter.setPen(QColor(INK))
            for row in self._rows[first : first + self.viewport().height() // self._row_px + 2]:
                for box in row:
                    rect, label = self.rect_of(box), flame.label[box.node]
                    painter.setOpacity(1 if self._matches is None or self._matches[label] else _FADED)
                    painter.fillRect(rect, _FILLS[flame.labels[label].role])
                    if rect.width() >= _NARROWEST_LABEL_PX:
                        name = name_of(flame, box.node)
                        side = (
                            Qt.TextElideMode.ElideLeft if is_qualified(name) else Qt.TextElideMode.ElideRight
                        )
                        name = metrics.elidedText(name, side, int(rect.width()) - 8)
                        painter.drawText(rect.adjusted(4, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, name)
            if self.selected != ROOT and (chosen := self.box_of(self.selected)):
                painter.setOpacity(1)
                painter.setPen(QPen(QColor(self._theme.colours.accent), 2))
                painter.drawRect(self.rect_of(chosen).adjusted(1, 0, -1, 0))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.shown:
            node = self._node_at(QPointF(event.pos()))
            QToolTip.showText(
                event.globalPos(), "" if node is None else tip(description(self.shown.flame, node)), self
            )
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (node := self._node_at(event.position())) is not None:
            self.select(node)

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self.zoom_to(self.selected)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.shown:
            return
        key, parent = event.key(), max(int(self.shown.flame.parents[self.selected]), ROOT)
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.zoom_to(self.selected)
        elif key == Qt.Key.Key_Escape:
            self.zoom_to(ROOT)
        elif key == Qt.Key.Key_Up:
            self.select(parent)
        elif key == Qt.Key.Key_Down:
            self.select(next(iter(self.shown.children(self.selected)), self.selected))
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            if self.selected in (beside := self.shown.children(parent)):
                at = beside.index(self.selected) + (1 if key == Qt.Key.Key_Right else -1)
                self.select(beside[min(max(at, 0), len(beside) - 1)])
        else:
            super().keyPressEvent(event)
