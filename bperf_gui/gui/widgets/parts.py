"""Small parts that the pages share. Qt guesses at markup in most texts; these keep a trace's text plain."""

import html
import itertools
import re
from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

Part = QWidget | QLayout | None
"""None is a stretch."""
_LONGEST_FIGURE = 12  # In characters. A figure is never parted from its unit.


def label(text: str, role: str = "", wrap: bool = False) -> QLabel:
    """`role` picks its look in the style sheet."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setIndent(0)  # Qt indents a label that has padding in the style sheet.
    if wrap:
        made.setWordWrap(True)
        made.setMinimumWidth(40)  # Else one long path widens the page.
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        made.setAlignment(Qt.AlignmentFlag.AlignTop)
    return made


def prose(text: str, role: str = "") -> QLabel:
    """Sentences, in which a command between backticks is set as code."""
    made = label(text, role, wrap=True)
    marked, commands = re.subn("`([^`]+)`", r"<code>\1</code>", html.escape(text))
    if commands:
        made.setTextFormat(Qt.TextFormat.RichText)
        made.setText(marked.replace("\n", "<br>"))
    return made


def tip(text: str) -> str:
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def menu_text(text: str) -> str:
    return text.replace("&", "&&").replace("\t", " ")


def button(text: str, pressed: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: pressed())
    return made


def row(*parts: Part, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing, margin)


def column(*parts: Part, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margin)


def _filled(layout: QBoxLayout, parts: Sequence[Part], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def panel(layout: QLayout, role: str = "") -> QFrame:
    made = QFrame()
    made.setProperty("role", role)
    made.setLayout(layout)
    return made


def grid_table(columns: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> QFrame:
    """A few rows that scroll with their page. The first `text_columns` hold words, the others figures."""
    grid = QGridLayout()
    grid.setSpacing(0)
    grid.setContentsMargins(0, 0, 0, 0)
    for down, cells in enumerate([columns, *rows]):
        for across, text in enumerate(cells):
            cell = label(
                text,
                "cell" if down else "column",
                wrap=not down or across < text_columns or len(text) > _LONGEST_FIGURE,
            )
            cell.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
            side = Qt.AlignmentFlag.AlignLeft if across < text_columns else Qt.AlignmentFlag.AlignRight
            cell.setAlignment(side | Qt.AlignmentFlag.AlignVCenter)
            grid.addWidget(cell, down, across)
    for across in range(len(columns)):
        longest = max(len(cells[across]) for cells in [columns, *rows])
        grid.setColumnStretch(across, min(longest, 60) + 4)
    return panel(grid)


class Page(QScrollArea):
    """Scrolls up and down, and never sideways."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def fill(self, layout: QLayout) -> None:
        # The old content may hold the button whose click led here.
        if old := self.takeWidget():
            old.setParent(self)
            old.hide()
            old.deleteLater()
        self.setWidget(content := panel(layout, "page"))
        # Qt puts new widgets last in the whole window's order.
        stops = [
            child for child in content.findChildren(QWidget) if child.focusPolicy() & Qt.FocusPolicy.TabFocus
        ]
        for first, second in itertools.pairwise([self, *stops]):
            QWidget.setTabOrder(first, second)


class OneLine(QLabel):
    """Ends in an ellipsis where there is no room for all of it."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, _event: QPaintEvent) -> None:
        room = self.contentsRect()
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, room.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(room, self.alignment() | Qt.TextFlag.TextSingleLine, shown)


class Tile(QPushButton):
    """A button with a layout in place of a text."""

    def __init__(self, name: str, layout: QLayout, role: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setProperty("role", role)
        self.setLayout(layout)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoDefault(True)  # So that Enter presses it.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._layout = layout

    def sizeHint(self) -> QSize:
        return self._layout.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return self._layout.minimumSize()


def centred(content: QLayout, width: int) -> QBoxLayout:
    holder = panel(content)
    holder.setMaximumWidth(width)
    across = row(None, margin=16)
    across.addWidget(holder, 1000)
    across.addStretch(1)
    return column(None, across, None, None, spacing=0)
