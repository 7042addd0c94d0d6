"""Headings, paragraphs, cards and tables."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from bperf_gui.inference.findings import Table
from bperf_gui.report.pdf.pages import HEIGHT, WIDTH, Block, draw_stacked, height_of
from bperf_gui.report.pdf.text import (
    ACCENT,
    BODY,
    CELL,
    COLUMN_HEAD,
    HEADING,
    MUTED,
    RULE,
    SUBHEADING,
    TITLE,
    Line,
    Style,
    draw_line,
    line_width,
    wrap,
)

GUTTER = 22
HALF = (WIDTH - GUTTER) / 2
_CELL_GAP, _CELL_PADDING, _CARD_PADDING = 14, 2.5, 12
_MOST_LINES_IN_A_CELL, _MOST_FURTHER_GAP, _SHORT_TABLE = 40, 70, 10


def gap(height: float) -> Block:
    return Block(height)


def kept(blocks: Sequence[Block]) -> list[Block]:
    """On the same page as what follows."""
    return [dataclasses.replace(block, with_next=True) for block in blocks]


def together(blocks: Sequence[Block]) -> list[Block]:
    """On one page, if they fit on one."""
    return [*kept(blocks[:-1]), *blocks[-1:]] if height_of(blocks) <= HEIGHT else list(blocks)


def _line(line: Line, height: float, indent: float, mark: str) -> Block:
    def draw(painter: QPainter) -> None:
        if mark:
            BODY.draw(painter, 2, height / 2, mark)
        draw_line(painter, indent, height / 2, line)

    return Block(height, draw)


def paragraph(
    text: str, style: Style = BODY, width: float = WIDTH, mark: str = "", commands: bool = True
) -> list[Block]:
    indent = 14 if mark else 0
    *first, last = (
        _line(line, style.line_height, indent, "" if at else mark)
        for at, line in enumerate(wrap(text, style, width - indent, commands))
    )
    return [*kept(first), dataclasses.replace(last, height=last.height + 4)]


def bullets(sentences: Sequence[str], style: Style = BODY, width: float = WIDTH) -> list[Block]:
    return [block for sentence in sentences for block in paragraph(sentence, style, width, "•")]


def title(kind: str, name: str, scope: str) -> list[Block]:
    return [
        *paragraph(f"B-Perf · {kind}", SUBHEADING._replace(colour=ACCENT)),
        *paragraph(name, TITLE, commands=False),
        *paragraph(scope, BODY._replace(colour=MUTED), commands=False),
        gap(14),
    ]


def heading(text: str, style: Style = HEADING) -> list[Block]:
    rule = Block(9, lambda painter: painter.fillRect(QRectF(0, 0, WIDTH, 0.8), QColor(RULE)))
    return kept([gap(22), *paragraph(text, style, commands=False), rule])


def subheading(text: str, width: float = WIDTH) -> list[Block]:
    return kept([gap(10), *paragraph(text, SUBHEADING, width, commands=False)])


def beside(left: Sequence[Block], right: Sequence[Block], split: float = HALF) -> Block:
    def draw(painter: QPainter) -> None:
        draw_stacked(painter, left)
        draw_stacked(painter, right, split + GUTTER)

    return Block(max(height_of(left), height_of(right)), draw)


def card(texts: Sequence[tuple[str, Style]], edge: str, wash: str) -> list[Block]:
    """Paragraphs on a tinted ground, with a coloured edge."""
    inner = [block for text, style in texts for block in paragraph(text, style, WIDTH - 3 * _CARD_PADDING)]
    strips = [gap(_CARD_PADDING - 2), *inner, gap(_CARD_PADDING - 6)]

    def tinted(blocks: Sequence[Block]) -> Block:
        def draw(painter: QPainter) -> None:
            painter.fillRect(QRectF(0, 0, WIDTH, height_of(blocks)), QColor(wash))
            painter.fillRect(QRectF(0, 0, 4, height_of(blocks)), QColor(edge))
            draw_stacked(painter, blocks, _CARD_PADDING + 4)

        return Block(height_of(blocks), draw)

    whole = height_of(strips) < HEIGHT / 2
    return [*([tinted(strips)] if whole else (tinted([strip]) for strip in strips)), gap(8)]


def table(
    content: Table,
    words: Collection[int] = (0,),
    width: float = WIDTH,
    styles: Mapping[tuple[int, int], Style] | None = None,
    shares: Sequence[float] = (),
) -> list[Block]:
    """Columns of `words` are set left, figures right. `styles` are by row and column.

    `shares` of the width align one table with the next; without them, the content sets the columns.
    """
    cells = [
        [(text, (styles or {}).get((row, column), CELL)) for column, text in enumerate(texts)]
        for row, texts in enumerate(content.rows)
    ]
    heads = [(text, COLUMN_HEAD) for text in content.columns]
    room = width - _CELL_GAP * (len(heads) - 1)
    widths = [room * share for share in shares] or _column_widths(heads, cells, room)
    spare = room - sum(widths)
    wider = min(spare / (len(widths) - 1), _MOST_FURTHER_GAP)
    widths[max(words, key=widths.__getitem__)] += spare - wider * (len(widths) - 1)
    head = _row(heads, widths, _CELL_GAP + wider, words, MUTED)
    rows = [
        dataclasses.replace(_row(row, widths, _CELL_GAP + wider, words, RULE), head=head) for row in cells
    ]
    # A short table stays whole, and a long one leaves neither its head nor a single row alone on a page.
    joined = range(len(rows)) if len(rows) <= _SHORT_TABLE else (0, 1, len(rows) - 2)
    rows = [
        dataclasses.replace(row, with_next=at < len(rows) - 1 and at in joined) for at, row in enumerate(rows)
    ]
    return [*kept([head]), *rows, gap(12)]


def _column_widths(heads: Line, cells: Sequence[Line], room: float) -> list[float]:
    """Where room is short the heads wrap first, and then the widest columns."""

    def widest(head_parts: Sequence[Sequence[str]]) -> list[float]:
        return [
            1 + max([*map(COLUMN_HEAD.width, parts), *(line_width([row[at]]) for row in cells)])
            for at, parts in enumerate(head_parts)
        ]

    widths = widest([[text] for text, _ in heads])
    if sum(widths) > room:
        widths = widest([text.split(" ") for text, _ in heads])
    left = room
    for done, at in enumerate(sorted(range(len(widths)), key=widths.__getitem__)):
        widths[at] = min(widths[at], left / (len(widths) - done))
        left -= widths[at]
    return widths


def _row(cells: Line, widths: Sequence[float], between: float, words: Collection[int], rule: str) -> Block:
    wrapped = [wrap(text, style, width) for (text, style), width in zip(cells, widths, strict=True)]
    wrapped = [
        lines if len(lines) <= _MOST_LINES_IN_A_CELL else [*lines[:_MOST_LINES_IN_A_CELL], [("…", CELL)]]
        for lines in wrapped
    ]
    height = max(map(len, wrapped)) * CELL.line_height + 2 * _CELL_PADDING

    def draw(painter: QPainter) -> None:
        x = 0.0
        for column, (lines, width) in enumerate(zip(wrapped, widths, strict=True)):
            for at, line in enumerate(lines):
                left = x if column in words else x + width - line_width(line)
                draw_line(painter, left, _CELL_PADDING + (at + 0.5) * CELL.line_height, line)
            x += width + between
        painter.fillRect(QRectF(0, height - 0.5, x - between, 0.5), QColor(rule))

    return Block(height, draw)
