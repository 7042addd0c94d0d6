"""The timeline."""

from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.focus import Focus
from bperf_gui.gui.theme import Theme

LANES = {
    "resources": "Resources",
    "threads": "Threads",
    "path": "Critical path",
    "requests": "Requests",
    "waits": "Waits and wakes",
    "heap-calls": "malloc and free",
    "heap": "Memory in use",
    "fragmentation": "Fragmentation",
    "messages": "Messages",
    "retransmissions": "Retransmissions",
}
MOUSE_HELP: list[tuple[str, str]] = [("Wheel", "Zoom about the pointer")]


class TimelineView(QWidget):
    layout_changed = Signal()

    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.commands: list[QAction] = []
        self._unfolded = list(LANES)
        focus.timeline_wanted.connect(self.show_lanes)

    def layout_state(self) -> dict[str, Any]:
        return {"order": list(LANES), "folded": [name for name in LANES if name not in self._unfolded]}

    def restore_layout(self, state: dict[str, Any]) -> None:
        self.update()

    def show_lanes(self, names: Iterable[str]) -> None:
        self._unfolded = list(names)
        self.layout_changed.emit()

    def set_bookmarks(self, bookmarks: list[tuple[int, str]]) -> None:
        self._bookmarks = bookmarks

    def set_function_names(self, name_of: Callable[[int, int], str]) -> None:
        self._name_of = name_of
