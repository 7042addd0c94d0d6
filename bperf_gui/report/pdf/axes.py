"""What plots and paths share: ticks, pens and a legend."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from bperf_gui.report.pdf.pages import Block
from bperf_gui.report.pdf.text import LABEL

_SAMPLE, _KEY_GAP, _KEY_HEIGHT = 18, 12, 14


class Key(NamedTuple):
    label: str
    sample: Callable[[QPainter, QRectF], None]


def pen(colour: str, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    return QPen(QColor(colour), width, style, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.RoundJoin)


def round_ticks(low: float, high: float, most: int, whole: bool = False) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from low to high."""
    least = max((high - low) / most, whole)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def tick_text(value: float) -> str:
    return f"{round(value, 9) + 0.0:,.10g}".replace("-", "−")


def legend(keys: Sequence[Key], width: float) -> Block:
    placed, x, y = [], 0.0, 0.0
    for key in keys:
        label = LABEL.shortened(key.label, width - _SAMPLE - 4)
        needed = _SAMPLE + 4 + LABEL.width(label)
        if x and x + needed > width:
            x, y = 0, y + _KEY_HEIGHT
        placed.append((QRectF(x, y + 3, _SAMPLE, _KEY_HEIGHT - 6), label, key))
        x += needed + _KEY_GAP

    def draw(painter: QPainter) -> None:
        for box, label, key in placed:
            key.sample(painter, box)
            LABEL.draw(painter, box.right() + 4, box.center().y(), label)

    return Block(y + _KEY_HEIGHT + 6, draw)
