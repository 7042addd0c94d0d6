"""Type and ink. Text is drawn as it is: nothing in it is ever read as markup."""

import bisect
import functools
import itertools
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
    def line_height(self) -> float:
        return self.size * 1.42

    def font(self) -> QFont:
        font = QFont(_MONO if self.mono else _SANS)
        font.setStyleHint(QFont.StyleHint.Monospace if self.mono else QFont.StyleHint.SansSerif)
        font.setPixelSize(self.size - self.mono)
        font.setBold(self.bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        # A ligature would be copied, and searched for, as another character.
        font.setFeature(QFont.Tag("liga"), 0)
        return font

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


TITLE, HEADING, SUBHEADING = Style(26, bold=True), Style(18, bold=True), Style(13, bold=True)
LEAD, BODY, NOTE = Style(14), Style(12), Style(11, MUTED)
CELL, COLUMN_HEAD, LABEL = Style(11), Style(11, MUTED, bold=True), Style(10, MUTED)

Line = list[tuple[str, Style]]


def wrap(text: str, style: Style, width: float, commands: bool = False) -> list[Line]:
    """Breaks at spaces only, so that an option stays whole. With `commands`, what is in backticks is mono."""
    parts = re.split("`([^`]+)`", text) if commands else [text]
    letters = [style._replace(mono=True) if at % 2 else style for at, part in enumerate(parts) for _ in part]
    plain = "".join(parts)
    breakable = _BEFORE_A_UNIT.sub("_", plain)

    def line(start: int, end: int) -> Line:
        edges = [start, *(at for at in range(start + 1, end) if letters[at] != letters[at - 1]), end]
        return [(plain[a:b], letters[a]) for a, b in itertools.pairwise(edges) if a < b]

    def too_wide(start: int, end: int) -> bool:
        return line_width(line(start, end)) > width

    lines, start = [], 0
    while start < len(plain):
        # No letter is narrower than one unit.
        ends = range(start + 1, min(len(plain), start + int(width)) + 1)
        fitting = bisect.bisect(ends, False, key=functools.partial(too_wide, start))
        end = start + max(fitting, 1)
        space = breakable.rfind(" ", start + 1, end + 1) if end < len(plain) else -1
        lines.append(line(start, space if space > 0 else end))
        start = space + 1 if space > 0 else end
    return lines or [[]]


def line_width(line: Line) -> float:
    return sum(style.width(text) for text, style in line)


def draw_line(painter: QPainter, x: float, middle: float, line: Line) -> None:
    for text, style in line:
        style.draw(painter, x, middle, text)
        x += style.width(text)
