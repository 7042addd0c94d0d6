"""What the mouse does on anything that lies along the time axis."""

import dataclasses
import html
from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from bperf_gui.gui.model.describe import Facts
from bperf_gui.gui.timeline.scene import Scene

REACH_PX = 3
NOTCH = 120

_ZOOM_FOR_A_NOTCH = 0.8
_PAN_FOR_A_NOTCH = 0.1
_SLACK_PX = 4

Drag = Callable[[QPointF], None]


class Hit(NamedTuple):
    """What is under the pointer."""

    facts: Facts
    click: Callable[[], object] | None = None
    follow: Callable[[], object] | None = None
    """For a click with Ctrl."""
    stretch: tuple[int, int] | None = None
    """What a double click fits."""
    shape: Qt.CursorShape = Qt.CursorShape.ArrowCursor


class Surface(QWidget):
    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene, self.focus = scene, scene.focus
        self._pressed: QPointF | None = None
        self._drag: Drag | None = None
        self._dragging = False
        self._clicked = Hit([])
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        scene.changed.connect(self.update)
        self.focus.view_changed.connect(self.follow_view)
        self.focus.selection_changed.connect(self.follow_focus)

    def follow_focus(self) -> None:
        self.update()

    def follow_view(self) -> None:
        self.follow_focus()

    def hit(self, point: QPointF) -> Hit:
        raise NotImplementedError

    def begin_drag(self, event: QMouseEvent) -> Drag | None:
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return self.measuring(event.position().x())
        return self.panning(event.position().x())

    def end_drag(self) -> None:
        self.unsetCursor()

    def panning(self, from_x: float) -> Drag:
        axis = self.scene.axis()

        def pan(point: QPointF) -> None:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            shift = axis.ns(from_x - point.x())
            self.focus.move_view(axis.start + shift, axis.end + shift, "pan")

        return pan

    def measuring(self, from_x: float) -> Drag:
        anchor, is_first = self.scene.axis().time(from_x), True

        def measure(point: QPointF) -> None:
            nonlocal is_first
            start, end = sorted((anchor, self.scene.axis().time(point.x())))
            if start < end:
                self.focus.select(
                    dataclasses.replace(self.focus.selection, range=(start, end), cursor=None), is_first
                )
                is_first = False

        return measure

    def instant(self, x: float) -> Hit:
        """Where there is nothing else, a click sets the cursor."""
        time = self.scene.axis().time(x)
        return Hit([], lambda: self.focus.amend(cursor=time, span=None, event=None, range=None))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        QToolTip.hideText()
        if self.focus.level and event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton):
            self._pressed, self._dragging = event.globalPosition(), False
            self._drag = self.begin_drag(event)
        else:
            event.ignore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self.focus.level:
            return
        if self._pressed is not None:
            self._dragging |= (event.globalPosition() - self._pressed).manhattanLength() > _SLACK_PX
            if self._dragging and self._drag:
                self._drag(event.position())
            return
        hit = self.hit(event.position())
        self.setCursor(hit.shape)
        QToolTip.showText(event.globalPosition().toPoint(), _table(hit.facts), self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed, self._drag = self._pressed, None, None
        if pressed is None or not self.focus.level:
            return
        if self._dragging:
            self.end_drag()
        elif event.button() == Qt.MouseButton.LeftButton:
            hit = self.hit(event.position())
            self._clicked = Hit([], stretch=hit.stretch)
            with_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            if act := (hit.follow if with_control and hit.follow else hit.click):
                act()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        # The first click may have moved what was under the pointer.
        if self._clicked.stretch and event.button() == Qt.MouseButton.LeftButton:
            self.focus.fit(*self._clicked.stretch)
        else:
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self.focus.level:
            return
        QToolTip.hideText()
        turn = event.angleDelta()
        if abs(turn.x()) > abs(turn.y()) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.scene.pan(-(turn.x() or turn.y()) / NOTCH * _PAN_FOR_A_NOTCH)
        else:
            self.scene.zoom(_ZOOM_FOR_A_NOTCH ** (turn.y() / NOTCH), self.zoom_centre(event.position().x()))

    def zoom_centre(self, x: float) -> int:
        return self.scene.axis().time(x)

    def leaveEvent(self, _event: QEvent) -> None:
        QToolTip.hideText()


def _table(facts: Facts) -> str:
    """Whatever a trace holds stays text."""
    cell = "<td style='white-space:pre'>"
    rows = []
    for at, (what, value) in enumerate(facts):
        label, shown = html.escape(f"{what}  " if what else ""), html.escape(value)
        rows.append(f"<tr>{cell}{label}</td>{cell}{shown if at else f'<b>{shown}</b>'}</td></tr>")
    return f"<table>{''.join(rows)}</table>" if rows else ""
