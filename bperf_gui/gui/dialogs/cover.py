"""Asks for a report's title and notes."""

from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from bperf_gui.gui.dialogs.base import Dialog
from bperf_gui.gui.widgets.parts import label
from bperf_gui.report.forms import Cover


class CoverDialog(Dialog):
    def __init__(self, parent: QWidget, cover: Cover, chosen: Callable[[Cover], None]) -> None:
        super().__init__(parent, "Title and notes", "Keep")
        self._chosen = chosen
        self.title, self.notes = QLineEdit(cover.title), QPlainTextEdit(cover.notes)
        self.title.setPlaceholderText("The study's name")
        self.title.setAccessibleName("Title")
        self.notes.setAccessibleName("Notes")
        self.notes.setTabChangesFocus(True)
        hint = label(
            "They head each report that you export of this study while it is open.", "muted", wrap=True
        )
        self.lay_out(label("Title"), self.title, label("Notes"), self.notes, hint, width=480)

    def apply(self) -> None:
        self._chosen(Cover(self.title.text(), self.notes.toPlainText()))
