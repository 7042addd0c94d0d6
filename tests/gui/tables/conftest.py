"""Shows one panel on a sample's heaviest level, and works it with the mouse and the keyboard."""

import csv

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFileDialog

from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.widgets.theme import Theme


class User:
    def __init__(self, qtbot, panel):
        self.qtbot, self.panel, self.focus = qtbot, panel, panel.focus
        self.level = panel.focus.level
        self.trace, self.behaviour = self.level.trace, self.level.behaviour

    def wait(self):
        self.qtbot.waitUntil(lambda: not self.panel.busy, timeout=120_000)

    def titles(self):
        model = self.panel.table.model()
        return [
            model.headerData(at, Qt.Orientation.Horizontal).lstrip("▴▾ ") for at in range(model.columnCount())
        ]

    def column(self, title):
        self.wait()
        model, at = self.panel.table.model(), self.titles().index(title)
        return [model.index(row, at).data() for row in range(model.rowCount())]

    def selected(self, title):
        """Of the selected rows, which must be in view."""
        self.wait()
        table = self.panel.table
        cells = table.selectionModel().selectedRows(self.titles().index(title))
        assert all(table.viewport().rect().intersects(table.visualRect(cell)) for cell in cells)
        return [cell.data() for cell in cells]

    def click(self, position, modifier=Qt.KeyboardModifier.NoModifier):
        table = self.panel.table
        cell = table.model().index(position, 0)
        table.scrollTo(cell)
        self.qtbot.mouseClick(
            table.viewport(), Qt.MouseButton.LeftButton, modifier, table.visualRect(cell).center()
        )
        self.wait()

    def sort_by(self, title):
        header = self.panel.table.horizontalHeader()
        place = QPoint(header.sectionViewportPosition(self.titles().index(title)) + 15, 8)
        self.qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=place)
        self.wait()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier, widget=None):
        self.qtbot.keyClick(widget or self.panel.table, key, modifier)
        self.wait()

    def enter(self, box, text):
        box.selectAll()
        self.qtbot.keyClick(box, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(box, text)
        self.press(Qt.Key.Key_Return, widget=box)

    def export(self, file):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(file), ""))
            self.qtbot.mouseClick(self.panel.export_button, Qt.MouseButton.LeftButton)
        self.wait()
        return list(csv.DictReader(file.read_text().splitlines())) if file.exists() else None


@pytest.fixture
def show(qtbot, open_levels):
    panels = []

    def make(kind, name="olb", size=(1200, 200)):
        focus = Focus()
        for level in reversed(open_levels(name)):
            focus.add_level(level)
        panel = kind(focus, Theme())
        panels.append(panel)
        panel.resize(*size)
        with qtbot.waitExposed(panel):
            panel.show()
        user = User(qtbot, panel)
        user.wait()
        return user

    yield make
    for panel in panels:
        panel.shutdown()
        panel.close()
        panel.deleteLater()


@pytest.fixture
def rename_threads(monkeypatch, open_levels):
    def rename(name):
        trace = open_levels("olb")[-1].trace
        monkeypatch.setattr(trace, "thread_names", [name] * len(trace.threads))

    return rename
