"""Works a timeline with mouse and key events, and reads what it draws."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QImage, QKeySequence, QTextDocumentFragment, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.timeline.bar_styles import fill_of
from bperf_gui.gui.timeline.view import TimelineView
from bperf_gui.gui.widgets.theme import Theme

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def point(x, y):
    return QPoint(round(x), round(y))


def pixels(widget):
    QApplication.processEvents()
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)[:, :, 2::-1].astype(int)


def like(image, colour, tolerance=16):
    """A mask. The wash over a selected request changes each colour a little."""
    return abs(image - QColor(colour).getRgb()[:3]).max(axis=-1) <= tolerance


class Driver:
    def __init__(self, levels, size=(900, 640)):
        self.focus, self.theme = Focus(), Theme()
        self.view = TimelineView(self.focus, self.theme)
        self.scene, self.tracks = self.view.scene, self.view.stack.tracks
        self.view.resize(*size)
        self.view.show()
        self.view.activateWindow()
        assert QTest.qWaitForWindowActive(self.view)
        for level in reversed(levels):
            self.focus.add_level(level)
        QApplication.processEvents()

    @property
    def trace(self):
        return self.focus.level.trace

    @property
    def requests(self):
        return self.focus.level.behaviour.requests

    @property
    def selection(self):
        return self.focus.selection

    @property
    def width_ns(self):
        return self.focus.view[1] - self.focus.view[0]

    def x(self, time):
        return self.scene.axis().x(time)

    def click(self, widget, x, y, keys=PLAIN):
        assert widget.isVisible()
        assert widget.rect().contains(point(x, y))
        QTest.mouseClick(widget, LEFT, keys, point(x, y))

    def double_click(self, widget, x, y):
        QTest.mouseDClick(self.view.windowHandle(), LEFT, PLAIN, widget.mapTo(self.view, point(x, y)))

    def drag(self, widget, start, end, keys=PLAIN):
        start, end = (widget.mapTo(self.view, point(*place)) for place in (start, end))
        QTest.mousePress(widget, LEFT, keys, widget.mapFrom(self.view, start))
        for step in range(1, 5):
            QTest.mouseMove(widget, widget.mapFrom(self.view, start + (end - start) * (step / 4)))
        QTest.mouseRelease(widget, LEFT, keys, widget.mapFrom(self.view, end))

    def wheel(self, widget, x, y, notches, keys=PLAIN):
        place, how = QPointF(x, y), (Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False)
        QApplication.sendEvent(widget, QWheelEvent(place, place, QPoint(), QPoint(0, 120 * notches), *how))

    def hover(self, widget, x, y):
        """The words of the tooltip."""
        for across in x - 1, x:
            QTest.mouseMove(self.view.windowHandle(), widget.mapTo(self.view, point(across, y)))
        return " ".join(QTextDocumentFragment.fromHtml(QToolTip.text()).toPlainText().split())

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.view, QKeySequence(key))

    def unfold(self, name):
        chip = self.view.footer.chips[name]
        self.click(chip, 20, chip.height() / 2)
        QApplication.processEvents()
        return self.tracks[name]

    def follow_link(self, track, words):
        left, right = next(place for key, *place in track.placed_keys() if key.text.startswith(words))
        self.click(track, (left + right) / 2, track.top / 2)

    def dot_of(self, row):
        track, request = self.tracks["requests"], self.requests[row]
        return self.x(request["start"]), track.ys(
            track.scale(), np.array([request["end"] - request["start"]])
        )[0]

    def row_of(self, thread):
        """The middle of its row in the track of threads."""
        track = self.tracks["threads"]
        return track.row_top(track.rows.row_of(int(thread))) + track.row_px // 2

    def inked(self, widget, bar_style):
        """A mask of the pixels in its plot that have this bar_style's fill."""
        mask = like(pixels(widget), fill_of(bar_style, self.theme.colours))
        mask[: round(widget.top * widget.devicePixelRatio())] = False
        mask[:, : round(self.scene.names_px * widget.devicePixelRatio())] = False
        return mask

    def longest_wait(self, request):
        """The row of the span in which a request waits longest for another thread."""
        spans, request = self.trace.spans.rows, self.requests[request]
        own = (spans["thread"] == request["thread"]) & (spans["waker"] >= 0)
        return int(((spans["end"] - spans["start"]) * own).argmax())

    def middle_of(self, span):
        span = self.trace.spans.rows[span]
        return self.x((span["start"] + span["end"]) // 2), self.row_of(span["thread"])
