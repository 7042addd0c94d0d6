"""Below the tracks: those that are folded, and the legend of states."""

import functools

from PySide6.QtCore import QEvent, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QKeyEvent, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from bperf_gui.gui.timeline.bar_styles import IN_CALL, STATES, BarStyle, faded
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.stack import TrackStack
from bperf_gui.gui.timeline.track import Track
from bperf_gui.gui.widgets.parts import tip

_SWATCH_PX = 16
_RUNNING, *_OTHER_STATES = STATES.values()
_LOST = BarStyle("Lost events", "")


def _flow(widths: list[float], room: int) -> list[tuple[int, int]]:
    """The left edge and the line of each."""
    places, x, line = [], 0.0, 0
    for width in widths:
        if x and x + width > room:
            x, line = 0, line + 1
        places.append((round(x), line))
        x += width
    return places


class Chip(QAbstractButton):
    """Stands for a folded track."""

    def __init__(self, track: Track, parent: QWidget) -> None:
        super().__init__(parent)
        self._track, self._scene = track, track.scene
        self.setText(track.title)
        self.setAccessibleName(f"Unfold {track.title}")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.resize(round(self._scene.small.width(track.title)) + 28, self._scene.title_px)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and self._scene.focus.level:
            self.setToolTip(tip(self._track.why_empty() or "Click to unfold this track"))
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.accept()  # Otherwise the timeline's shortcut takes the key.
            if event.type() == QEvent.Type.KeyPress:
                self.click()
            return True
        return super().event(event)

    def paintEvent(self, _event: QPaintEvent) -> None:
        with self._scene.brush(self) as brush:
            colours, middle = brush.colours, (self.height() + 1) / 2
            if self.underMouse() or self.hasFocus():
                brush.fill(0, 1, self.width(), self.height(), colours.selection)
            brush.chevron(11, middle, is_open=False)
            brush.painter.setOpacity(0.75 if self._track.is_empty else 1)
            brush.text(self.text(), 20, middle, colours.muted if self._track.is_empty else colours.text)


class Footer(QWidget):
    def __init__(self, scene: Scene, stack: TrackStack) -> None:
        super().__init__()
        self._scene, self._stack = scene, stack
        self.chips = {name: Chip(track, self) for name, track in stack.tracks.items()}
        for name, chip in self.chips.items():
            chip.clicked.connect(functools.partial(self._unfold, name))
        self._legend_top = 0
        self._legend: list[tuple[BarStyle, tuple[int, int]]] = []
        scene.theme.changed.connect(self.update)

    def _unfold(self, name: str) -> None:
        self._stack.unfold(name)
        self._stack.tracks[name].setFocus()

    def arrange(self) -> None:
        scene, level = self._scene, self._scene.focus.level
        folded = [self.chips[name] for name in self._stack.order if name in self._stack.folded]
        places = _flow([chip.width() for chip in folded], self.width())
        for chip, (x, line) in zip(folded, places, strict=True):
            chip.move(x, line * scene.title_px)
        for chip in self.chips.values():
            chip.setVisible(chip in folded)
        self._legend_top = (places[-1][1] + 1) * scene.title_px if places else 2
        bar_styles = [_RUNNING, IN_CALL, *_OTHER_STATES] + (
            [_LOST] if level and len(level.trace.losses) else []
        )
        places = _flow(
            [scene.small.width(bar_style.name) + _SWATCH_PX + 14 for bar_style in bar_styles], self.width()
        )
        self._legend = list(zip(bar_styles, places, strict=True))
        self.setFixedHeight(self._legend_top + (places[-1][1] + 1) * scene.row_px + 1)
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, self.minimumHeight())

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self.arrange()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with self._scene.brush(self) as brush:
            colours, row = brush.colours, self._scene.row_px
            brush.fill(0, 0, self.width(), self.height(), colours.window)
            brush.fill(0, 0, self.width(), 1, colours.border)
            for bar_style, (x, line) in self._legend:
                middle = self._legend_top + line * row + row // 2
                if bar_style is _LOST:
                    for fill in (
                        faded(colours.alarm, 0.1),
                        QBrush(faded(colours.alarm), Qt.BrushStyle.BDiagPattern),
                    ):
                        brush.painter.fillRect(QRectF(x + 8, middle - 5, _SWATCH_PX, 10), fill)
                else:
                    brush.swatch(bar_style, x + 8, middle - 5, _SWATCH_PX, 10)
                brush.text(bar_style.name, x + _SWATCH_PX + 12, middle, colours.muted)
