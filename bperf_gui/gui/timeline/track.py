"""What all tracks have: a title bar, a column of names, and a plot on the shared axis."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.timeline.bar_styles import BarStyle, mixed
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Drag, Hit, Surface
from bperf_gui.gui.timeline.scene import MARGIN_PX, Scene

_GRIP_PX = 4
_SWATCH_PX = 14
_GAP_PX = 12


class Key(NamedTuple):
    """An item of a title bar: a swatch or a dot with its meaning, or a link."""

    text: str
    bar_style: BarStyle | None = None
    dot: str = ""
    hollow: bool = False
    click: Callable[[], object] | None = None


class Track(Surface):
    name: ClassVar[str]
    title: ClassVar[str]
    stretch_factor: ClassVar[float] = 1.0
    """Its share of the height that is left over."""
    names_follow_view: ClassVar[bool] = True
    """They hold figures of what is in view, or a scale."""

    fold_asked = Signal()
    dragged = Signal(float)
    """By its title, to this height within itself."""
    resize_asked = Signal(int)

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.setObjectName(self.name)
        self.setAccessibleName(self.title)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.control: QWidget | None = None
        """At the right end of the title bar."""
        self.top = scene.title_px
        self._title_shown: list[object] = []

    def why_empty(self) -> str:
        """Nothing, if the level has something to show here."""
        return ""

    def heights(self) -> tuple[int, int, int]:
        """Of the plot: the least that is of use, what is comfortable, and the most that is of use."""
        row = self.scene.row_px
        return round(2.6 * row), 4 * row, 9 * row

    def note(self) -> str:
        return ""

    def keys(self) -> list[Key]:
        return []

    def draw(self, brush: Brush) -> None:
        """The plot, and then `draw_names`. Both are clipped."""
        raise NotImplementedError

    def draw_names(self, brush: Brush) -> None:
        raise NotImplementedError

    def hit_plot(self, point: QPointF) -> Hit | None:
        raise NotImplementedError

    def hit_names(self, point: QPointF) -> Hit | None:
        return None

    def step(self, direction: int) -> None:
        """Selects the next or the previous thing in time."""

    def climb(self, direction: int) -> None:
        """Selects the row below or above."""

    def activate(self) -> None:
        """Does from the keyboard what a click on its first link does."""
        if click := next((key.click for key in self.keys() if key.click), None):
            click()

    @property
    def is_empty(self) -> bool:
        return not self.focus.level or bool(self.why_empty())

    @property
    def plot_height(self) -> int:
        return self.height() - self.top

    def follow_focus(self) -> None:
        if not self.is_empty:
            self.update()

    def follow_view(self) -> None:
        """Text is slow to draw, so what has not changed is left as it is."""
        if not self.isVisible() or self.is_empty:
            return
        axis = self.scene.axis()
        left = 0 if self.names_follow_view else axis.left
        self.update(left, self.top, round(axis.right - left), self.plot_height)
        if self._title_words() != self._title_shown:
            self.update(0, 0, self.width(), self.top)

    def _title_words(self) -> list[object]:
        return [] if self.is_empty else [self.note(), *(key._replace(click=None) for key in self.keys())]

    def paintEvent(self, event: QPaintEvent) -> None:
        with self.scene.brush(self) as brush:
            axis, colours, painter, height = brush.axis, brush.colours, brush.painter, self.plot_height
            brush.fill(0, 0, self.width(), self.height(), colours.surface)
            # A scroll bar that changes has Qt ask again for the margin behind it.
            if not self.is_empty and event.rect().left() < axis.right:
                painter.setClipRect(QRectF(axis.left, self.top, axis.width, height))
                self.scene.draw_grid(brush, self.top, height)
                self.draw(brush)
                self.scene.draw_losses(brush, self.top, height)
                self.scene.draw_selection(brush, self.top, height)
                painter.setClipping(False)
                # Some viewers of SVG do not clip.
                for left, width in (0, axis.left), (axis.right, MARGIN_PX):
                    brush.fill(left, self.top, width, height, colours.surface)
            if not self.is_empty and event.rect().left() < axis.left:
                painter.setClipRect(QRectF(0, self.top, axis.left, height))
                self.draw_names(brush)
                brush.fill(axis.left - 1, self.top, 1, height, colours.border)
                painter.setClipping(False)
            if event.rect().top() < self.top:
                self._title_shown = self._title_words()
                self._draw_title(brush)

    def _draw_title(self, brush: Brush) -> None:
        colours, middle = brush.colours, (self.top + 1) / 2
        brush.fill(0, 0, self.width(), self.top, mixed(colours.surface, colours.window, 0.85))
        brush.fill(0, 0, self.width(), 1, colours.border)
        if self.hasFocus():
            brush.fill(0, 1, 3, self.top - 1, colours.accent)
        brush.chevron(11, middle, is_open=True)
        brush.use(self.scene.bold)
        brush.text(self.title, 20, middle, colours.muted if self.is_empty else colours.text)
        brush.use(self.scene.small)
        if not self.focus.level:
            return
        placed = self.placed_keys()
        for key, left, _ in placed:
            if key.bar_style:
                brush.swatch(key.bar_style, left, middle - 5, _SWATCH_PX, 10)
            elif key.dot:
                brush.dots(np.array([left + _SWATCH_PX - 4]), np.array([middle]), key.dot, key.hollow)
            left += _SWATCH_PX + 4 if key.bar_style or key.dot else 0
            width = brush.text(key.text, left, middle, colours.accent if key.click else colours.muted)
            if key.click:
                brush.fill(left, round(middle + brush.lettering.height / 2) - 1, width, 1, colours.accent)
        room = (placed[0][1] if placed else self._keys_end()) - _GAP_PX - brush.axis.left
        brush.text(self.why_empty() or self.note(), brush.axis.left, middle, colours.muted, room)

    def _keys_end(self) -> int:
        return self.control.x() - _GAP_PX if self.control and not self.is_empty else self.width() - MARGIN_PX

    def placed_keys(self) -> list[tuple[Key, float, float]]:
        """Each with its left and right. Where room is short, the first ones give way."""
        placed: list[tuple[Key, float, float]] = []
        right = float(self._keys_end())
        for key in [] if self.is_empty else reversed(self.keys()):
            left = (
                right - self.scene.small.width(key.text) - (_SWATCH_PX + 4 if key.bar_style or key.dot else 0)
            )
            if left < self.scene.names_px:
                break
            placed.insert(0, (key, left, right))
            right = left - _GAP_PX
        return placed

    def hit(self, point: QPointF) -> Hit:
        axis = self.scene.axis()
        if point.y() < self.top:
            return self._hit_title(point.x())
        if point.y() >= self.height() - _GRIP_PX and point.x() < axis.left:
            return Hit([], shape=Qt.CursorShape.SizeVerCursor)
        if point.x() < axis.left:
            return self.hit_names(point) or Hit([])
        hit = self.hit_plot(point) or self.instant(point.x())
        lost = self.scene.loss_facts(axis.time(point.x()), axis.ns(1))
        hit = hit._replace(facts=hit.facts + (lost[:2] if hit.facts else lost))
        return hit._replace(shape=Qt.CursorShape.SizeVerCursor) if self.on_grip(point) else hit

    def _hit_title(self, x: float) -> Hit:
        hand = Qt.CursorShape.PointingHandCursor
        if x < self.scene.names_px:
            return Hit(
                [("", "Click to fold this track, or drag to move it")], self.fold_asked.emit, shape=hand
            )
        for key, left, right in self.placed_keys():
            if key.click and left <= x <= right:
                return Hit([], key.click, shape=hand)
        note = self.why_empty() or self.note()
        return Hit([("", note)] if note else [])

    def on_grip(self, point: QPointF) -> bool:
        return not self.is_empty and point.y() >= self.height() - _GRIP_PX

    def begin_drag(self, event: QMouseEvent) -> Drag | None:
        point = event.position()
        if point.y() < self.top:
            return lambda to: self.dragged.emit(to.y())
        if self.on_grip(point):
            return lambda to: self.resize_asked.emit(round(to.y()) - self.top)
        return super().begin_drag(event) if point.x() >= self.scene.names_px else None

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.position().x() < self.scene.names_px or event.modifiers() & Qt.KeyboardModifier.AltModifier:
            event.ignore()
        else:
            super().wheelEvent(event)

    def resizeEvent(self, _event: QResizeEvent) -> None:
        if self.control:
            width = min(self.control.maximumWidth(), self.width() // 4)
            self.control.setGeometry(self.width() - MARGIN_PX - width, 2, width, self.top - 3)
            self.control.setVisible(not self.is_empty)
