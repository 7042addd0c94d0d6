"""A flame graph across the page."""

from collections.abc import Iterator

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from bperf_gui.behaviour.flames.tree import ROOT, Flame
from bperf_gui.report.flames.layout import COLOURS, ROLE_NAMES, FlameLayout, name_of
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.charts import legend
from bperf_gui.report.pdf.pages import HEIGHT, WIDTH, Block
from bperf_gui.report.pdf.text import Style
from bperf_gui.report.plots.figure import Key, Look

_NAME = Style(8)
_ROW, _NARROWEST, _NARROWEST_LABEL = 12, 1.5, 26
_TALLEST = 0.5 * HEIGHT


def flame_blocks(flame: Flame) -> Iterator[Block]:
    if (layout := FlameLayout(flame)).is_empty:
        return
    boxes = layout.boxes(ROOT, WIDTH - 1, _NARROWEST)
    rows = boxes[-1].depth + 1
    row = min(_ROW, _TALLEST / rows)

    def draw(painter: QPainter) -> None:
        for node, depth, left, right in boxes:
            colour = QColor(COLOURS[flame.label_of(node).role])
            painter.fillRect(QRectF(left, depth * row, max(right - left - 0.5, 0.5), row * 0.93), colour)
            if right - left >= _NARROWEST_LABEL:
                style = Style(max(round(_NAME.size * row / _ROW), 1))
                style.draw(
                    painter,
                    left + 2,
                    (depth + 0.47) * row,
                    style.shortened(name_of(flame, node), right - left - 5),
                )

    present = {flame.label_of(box.node).role for box in boxes}
    keys = [Key(ROLE_NAMES[role], Look(COLOURS[role])) for role in COLOURS if role in present]
    yield from blocks.together([blocks.drawing(WIDTH, rows * row + 4, draw), legend(keys, WIDTH)])
