"""What the dialogs share. None runs an event loop of its own, so the window's work goes on behind them."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from bperf_gui.gui.widgets.parts import Part, button, column, label, row
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import printable


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str, verb: str | None) -> None:
        """`verb` names the button that calls `apply`. With None there is only Close."""
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.error = label("", "error", wrap=True)
        self.error.hide()
        self.cancel_button = button("Cancel" if verb else "Close", self.reject)
        self.ok_button = button(verb or "", self._confirm, "primary")
        self._default = self.ok_button if verb else self.cancel_button

    def lay_out(self, *parts: Part, width: int, extra: tuple[QWidget, ...] = ()) -> None:
        verbs = dict.fromkeys([self.cancel_button, self._default])
        self.setLayout(column(*parts, self.error, row(*extra, None, *verbs), spacing=10, margin=16))
        self._default.setDefault(True)
        self.setMinimumWidth(width)

    def apply(self) -> None:
        """Raises BperfError to stay open and say why."""

    def complain(self, text: str) -> None:
        self.error.setText("\n".join(map(printable, text.splitlines())))
        self.error.setVisible(bool(text))

    def _confirm(self) -> None:
        try:
            self.apply()
        except BperfError as error:
            self.complain(str(error))
        else:
            self.conclude()

    def conclude(self) -> None:
        self.accept()


class Question(Dialog):
    """Asks for one line of text."""

    def __init__(
        self, parent: QWidget, title: str, verb: str, hint: str, text: str, answer: Callable[[str], None]
    ) -> None:
        super().__init__(parent, title, verb)
        self._answer = answer
        self.edit = QLineEdit(text)
        self.edit.setAccessibleName(title)
        self.edit.selectAll()
        self.lay_out(label(hint, wrap=True), self.edit, width=420)
        self.edit.setFocus()

    def apply(self) -> None:
        self._answer(self.edit.text().strip())
