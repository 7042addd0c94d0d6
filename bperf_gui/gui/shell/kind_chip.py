"""Says that the views show only one kind of request, and ends that."""

from PySide6.QtWidgets import QPushButton

from bperf_gui.gui.model.library import Library
from bperf_gui.gui.widgets.parts import menu_text
from bperf_gui.support.units import printable

_LONGEST_NAME = 40


class KindChip(QPushButton):
    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self.setProperty("role", "primary")
        self.setStyleSheet("margin: 2px 8px 3px 0; padding: 2px 10px")
        self.setToolTip("Show all requests again")
        self.clicked.connect(self._show_all)
        library.changed.connect(self._refresh)
        self.hide()

    def _show_all(self) -> None:
        self._library.reanalyse(kind=None)

    def _refresh(self) -> None:
        kind = self._library.analysis.kind if self._library.analysis else None
        self.setVisible(kind is not None)
        self.setText(menu_text(printable(f"Only: {kind[:_LONGEST_NAME]}  ✕")) if kind else "")
