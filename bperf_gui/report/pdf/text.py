"""Fonts and colours. Text is set as it is: nothing in it is ever read as markup."""

import html
import re
from typing import NamedTuple

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from bperf_gui.support.units import printable

INK, MUTED, RULE, WASH = "#1b1f24", "#565f69", "#d0d5db", "#f3f5f7"
ACCENT, ALARM, ALARM_WASH, GOOD, GOOD_WASH = "#0b5c94", "#b3261e", "#fdf1ef", "#1a6b45", "#edf7f1"

_SANS = ["Noto Sans", "Liberation Sans", "Nimbus Sans", "DejaVu Sans"]
_MONO = ["Noto Sans Mono", "Liberation Mono", "DejaVu Sans Mono"]
_BEFORE_A_UNIT = re.compile(r"(?<=\d) (?=(?:[mµn]?s|[kMG]?B)\b)")


class Style(NamedTuple):
    size: int
    """In the page's unit, 1/96 inch."""
    colour: str = INK
    bold: bool = False
    mono: bool = False

    @property
    def line_height(self) -> int:
        return round(self.size * 1.42)

    def font(self) -> QFont:
        font = QFont(_MONO if self.mono else _SANS)
        font.setStyleHint(QFont.StyleHint.Monospace if self.mono else QFont.StyleHint.SansSerif)
        font.setPixelSize(self.size - self.mono)
        font.setBold(self.bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        # A ligature would be copied, and searched for, as another character.
        font.setFeature(QFont.Tag("liga"), 0)
        return font

    def html(self, text: str, commands: bool) -> str:
        """With `commands`, what stands between backticks is set as code."""
        safe = html.escape(_BEFORE_A_UNIT.sub("\N{NO-BREAK SPACE}", printable(text)))
        safe = safe.replace("-", "-\N{WORD JOINER}")  # So that an option stays on one line.
        if commands:
            safe = re.sub("`([^`]+)`", rf'<span style="{self._replace(mono=True)._css()}">\1</span>', safe)
        return f'<span style="{self._css()}">{safe}</span>'

    def _css(self) -> str:
        family = f"; font-family:{','.join(map(repr, _MONO))},monospace" if self.mono else ""
        weight = "bold" if self.bold else "normal"
        return f"font-size:{self.size - self.mono}px; color:{self.colour}; font-weight:{weight}{family}"

    def width(self, text: str) -> float:
        return QFontMetricsF(self.font()).horizontalAdvance(printable(text))

    def shortened(self, text: str, width: float) -> str:
        return QFontMetricsF(self.font()).elidedText(printable(text), Qt.TextElideMode.ElideMiddle, width)

    def draw(self, painter: QPainter, x: float, middle: float, text: str, anchor: float = 0) -> None:
        """`anchor` is the part of the text that lies left of x."""
        painter.setFont(self.font())
        painter.setPen(QColor(self.colour))
        left = x - anchor * self.width(text) if anchor else x
        painter.drawText(QPointF(left, middle + 0.36 * self.size), printable(text))


TITLE, HEADING, SUBHEADING = Style(24, bold=True), Style(15, bold=True), Style(13, bold=True)
LEAD, BODY, NOTE = Style(14), Style(12), Style(11, MUTED)
CELL, COLUMN_HEAD, LABEL = Style(11), Style(11, MUTED, bold=True), Style(10, MUTED)
