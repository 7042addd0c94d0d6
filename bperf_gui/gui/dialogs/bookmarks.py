"""The list of bookmarks."""

from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from bperf_gui.gui.dialogs.base import Dialog, Question
from bperf_gui.gui.model.bookmarks import Bookmark, Bookmarks
from bperf_gui.gui.widgets.parts import button, label
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import printable


def ask_for_name(parent: QWidget, bookmarks: Bookmarks, mark: Bookmark) -> None:
    def store(name: str) -> None:
        if not name:
            raise BperfError("A bookmark needs a name.")
        bookmarks.name(mark, name)

    Question(parent, "Bookmark", "Save", f"A name for {mark.where}:", mark.name, store).open()


class BookmarksDialog(Dialog):
    def __init__(self, parent: QWidget, bookmarks: Bookmarks) -> None:
        super().__init__(parent, "Bookmarks", "Go")
        self._bookmarks = bookmarks
        self._marks: list[Bookmark] = []
        self.cancel_button.setText("Close")
        self.list = QTreeWidget()
        self.list.setAccessibleName("Bookmarks")
        self.list.setHeaderLabels(["Name", "Where"])
        self.list.setRootIsDecorated(False)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.list.itemDoubleClicked.connect(self.ok_button.click)
        self._empty = label("This study has no bookmarks yet. Ctrl+B adds one at the cursor.", "muted", True)
        self.rename_button = button("Re&name…", lambda: ask_for_name(self, bookmarks, self._current()))
        self.remove_button = button("&Remove", lambda: bookmarks.name(self._current(), None))
        self.lay_out(self._empty, self.list, width=480, extra=(self.rename_button, self.remove_button))
        bookmarks.changed.connect(self._refresh)
        self._refresh()
        self.list.setFocus()

    def apply(self) -> None:
        self._bookmarks.go_to(self._current())

    def _current(self) -> Bookmark:
        return self._marks[self.list.currentIndex().row()]

    def _refresh(self) -> None:
        at, self._marks = max(self.list.currentIndex().row(), 0), self._bookmarks.all()
        self.list.clear()
        items = [QTreeWidgetItem(self.list, [printable(mark.name), mark.where]) for mark in self._marks]
        if items:
            self.list.setCurrentItem(items[min(at, len(items) - 1)])
        self._empty.setVisible(not items)
        for needs_one in self.ok_button, self.rename_button, self.remove_button:
            needs_one.setEnabled(bool(items))
