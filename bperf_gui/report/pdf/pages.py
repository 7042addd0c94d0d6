"""Sets blocks on numbered pages."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRectF
from PySide6.QtGui import QColor, QPageSize, QPainter, QPdfWriter

from bperf_gui import __version__
from bperf_gui.report.pdf.text import LABEL, RULE
from bperf_gui.support.units import printable

# A4, in units of 1/96 inch.
WIDTH, HEIGHT = 674.0, 990.0
_LEFT, _TOP, _FOOT = 60, 56, 1080


@dataclass(frozen=True)
class Block:
    """A strip that is never divided between pages."""

    height: float
    draw: Callable[[QPainter], None] | None = None
    """With the origin at its top left. Without it the block is a gap, which a page's top swallows."""
    with_next: bool = False
    head: "Block | None" = None
    """Repeated above it where it begins a page."""


NEW_PAGE = Block(HEIGHT)


def draw_stacked(painter: QPainter, blocks: Iterable[Block], x: float = 0, y: float = 0) -> None:
    for block in blocks:
        if block.draw:
            painter.save()
            painter.translate(x, y)
            block.draw(painter)
            painter.restore()
        y += block.height


def height_of(blocks: Iterable[Block]) -> float:
    return sum(block.height for block in blocks)


def _unbroken_groups(blocks: Sequence[Block]) -> Iterable[list[Block]]:
    group: list[Block] = []
    for block in blocks:
        group.append(block)
        if not block.with_next:
            yield group
            group = []
    yield group


def _paginate(blocks: Sequence[Block]) -> list[list[Block]]:
    pages: list[list[Block]] = [[]]
    for group in filter(None, _unbroken_groups(blocks)):
        for part in [group] if height_of(group) <= HEIGHT else [[block] for block in group]:
            if pages[-1] and height_of(pages[-1]) + height_of(part) > HEIGHT:
                pages.append([part[0].head] if part[0].head else [])
            pages[-1] += part if pages[-1] else itertools.dropwhile(lambda block: not block.draw, part)
    return [page for page in pages if page]


def render(title: str, blocks: Iterable[Block]) -> bytes:
    pages = _paginate(list(blocks))
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    writer.setResolution(96)
    writer.setTitle(printable(title))
    writer.setCreator(f"B-Perf {__version__}")
    with QPainter(writer) as painter:
        for place, page in enumerate(pages, 1):
            if place > 1:
                writer.newPage()
            draw_stacked(painter, page, _LEFT, _TOP)
            painter.fillRect(QRectF(_LEFT, _FOOT - 12, WIDTH, 0.6), QColor(RULE))
            LABEL.draw(painter, _LEFT, _FOOT, LABEL.shortened(f"B-Perf · {title}", WIDTH - 100))
            LABEL.draw(painter, _LEFT + WIDTH, _FOOT, f"Page {place} of {len(pages)}", anchor=1)
    return bytes(buffer.data().data())
