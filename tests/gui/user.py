"""Works the window as a user does, with mouse and key events."""

import numpy as np
from PySide6.QtCore import QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QImage, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLabel, QLineEdit, QMenu

from bperf_gui.gui.shell.tabs import TAB_NAMES
from bperf_gui.gui.trends.cards import Card

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
PATIENCE_TURNS = 60_000


class User:
    def __init__(self, window, qtbot):
        self.window, self._qtbot = window, qtbot
        self.library, self.focus, self.tabs, self.docks = (
            window.library,
            window.focus,
            window.tabs,
            window.docks,
        )

    def wait_until(self, condition):
        """In a real event loop, which lets the workers have the interpreter."""
        for _ in range(PATIENCE_TURNS):
            loop = QEventLoop()
            QTimer.singleShot(4, loop.quit)
            loop.exec()
            if condition():
                return
        raise AssertionError("it never happened")

    def settle(self):
        docks = self.docks
        self.wait_until(
            lambda: (
                not (
                    self.window.jobs.running
                    or any(card.is_building for card in self.window.findChildren(Card))
                    or any(
                        one.busy for one in (docks.details, docks.requests, docks.events, docks.statistics)
                    )
                )
            )
        )
        self.wait_until(lambda: True)

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        how = (
            Qt.DropAction.CopyAction | Qt.DropAction.MoveAction,
            data,
            LEFT,
            Qt.KeyboardModifier.ShiftModifier,
        )
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(400, 300), *how))
        QApplication.sendEvent(self.window, dropped := QDropEvent(QPointF(400, 300), *how))
        return dropped.dropAction()

    def open(self, *paths):
        self.drop(*paths)
        self.settle()

    def press(self, keys):
        front = QApplication.activeModalWidget() or self.window
        front.activateWindow()
        self.wait_until(front.isActiveWindow)
        QTest.keySequence(QApplication.focusWidget() or front, QKeySequence(keys))

    def type(self, edit, text, then=None):
        edit.setFocus()
        QTest.keyClick(edit, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClick(edit, Qt.Key.Key_Backspace)
        QTest.keyClicks(edit, str(text))
        if then:
            QTest.keyClick(edit, then)

    def click(self, widget, place=None):
        assert widget.isVisible()
        QTest.mouseClick(widget, LEFT, PLAIN, place or widget.rect().center())

    def push(self, text, within=None):
        buttons = (within or self.window).findChildren(QAbstractButton)
        self.click(next(one for one in buttons if one.isVisible() and one.text().replace("&", "") == text))

    def choose(self, title, *entries):
        """From a menu, and its submenus."""
        bar, menu = self.window.menuBar(), self.window.commands.menus[title]
        self.click(bar, bar.actionGeometry(menu.menuAction()).center())
        for text in entries:
            menu = self.pick(menu, text)

    def pick(self, menu, text):
        self.wait_until(menu.isVisible)
        action = next(one for one in menu.actions() if one.text().replace("&", "").startswith(text))
        assert action.isEnabled()
        inner = next((one for one in menu.findChildren(QMenu) if one.menuAction() is action), None)
        self.click(menu, menu.actionGeometry(action).center())
        return inner

    def tab(self, name):
        bar = self.tabs.tabBar()
        self.click(bar, bar.tabRect(TAB_NAMES.index(name)).center())
        self.settle()

    def click_in_studies(self, study, run=None):
        tree = self.docks.studies
        self.click(tree.viewport(), tree.visualItemRect(tree.item(study, run)).center())

    def click_row(self, table, position):
        self.click(table.viewport(), table.visualRect(table.model().index(position, 1)).center())

    def click_point(self, plot, series, point):
        self.click(plot.canvas.viewport(), plot.place_of(series, point))

    def dialog(self):
        self.wait_until(lambda: isinstance(QApplication.activeModalWidget(), QDialog))
        return QApplication.activeModalWidget()

    def give_file(self, path):
        self.type(self.dialog().findChild(QLineEdit, "fileNameEdit"), path, Qt.Key.Key_Return)
        self.settle()

    def answer(self, text):
        dialog = self.dialog()
        self.type(dialog.edit, text, Qt.Key.Key_Return)
        return dialog

    @property
    def messages(self):
        return list(self.window.messages.shown)

    @property
    def names(self):
        return [study.name for study in self.library.studies]

    @property
    def load(self):
        return self.focus.level.run.load


def words(widget):
    return "\n".join(one.text() for one in widget.findChildren(QLabel) if one.isVisible())


def pixels(widget):
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), image.width()).copy()


def coloured(widget, colour, tolerance=0):
    """A mask of the pixels in this colour."""
    if not tolerance:
        return pixels(widget) == QColor(colour).rgb()
    channels = pixels(widget)[..., None].view(np.uint8).astype(int)
    return (abs(channels - np.uint32([QColor(colour).rgb()]).view(np.uint8)) <= tolerance).all(axis=2)


def share_asleep(timeline):
    """How much of the critical path's track, from left to right, is in the sky blue of a wait for a timer."""
    blue, green, red, _ = np.moveaxis(
        pixels(timeline.stack.tracks["path"])[..., None].view(np.uint8).astype(int), 2, 0
    )
    return ((green - red >= 22) & (blue > green) & (red > 150)).any(axis=0).mean()
