"""Headings, paragraphs, cards and tables."""

import dataclasses
from collections.abc import Callable, Sequence

from PySide6.QtGui import QPainter

from bperf_gui.report.document import Table
from bperf_gui.report.pdf.pages import HEIGHT, WIDTH, Block, Drawing, height_of
from bperf_gui.report.pdf.text import (
    ACCENT,
    BODY,
    CELL,
    COLUMN_HEAD,
    HEADING,
    MUTED,
    NOTE,
    RULE,
    SUBHEADING,
    TITLE,
    Style,
)

GUTTER = 22
_LABEL_WIDTH = 76
HALF = (WIDTH - GUTTER) / 2
_SHORT_TABLE, _SHORT_PARAGRAPH, _SHORT_CELL = 10, 600, 18


def _frame(rows: str, style: str = "") -> str:
    return f'<table width="100%" cellspacing="0" cellpadding="0" style="{style}">{rows}</table>'


def _row(*cells: str) -> str:
    return _frame(f"<tr>{''.join(cells)}</tr>")


def _text(text: str, style: Style, commands: bool = True) -> str:
    return f'<p style="margin:0 0 4px 0; line-height:{style.line_height}px">{style.html(text, commands)}</p>'


def _spacer(height: float) -> str:
    return f'<td style="font-size:1px; padding-top:{max(height - 2, 0)}px"></td>'


def gap(height: float) -> Block:
    return Block(_row(_spacer(height)))


def drawing(width: float, height: float, draw: Callable[[QPainter], None]) -> Block:
    """`draw` paints with the origin at the top left."""
    made = Drawing(width - 1, height, draw)
    return Block(_row(f'<td style="font-size:1px"><img src="{id(made)}"></td>'), (made,))


def kept(blocks: Sequence[Block]) -> list[Block]:
    """On the same page as what follows."""
    return [dataclasses.replace(block, with_next=True) for block in blocks]


def together(blocks: Sequence[Block]) -> list[Block]:
    """On one page, if they fit on one."""
    if not blocks or height_of(blocks) > HEIGHT:
        return list(blocks)
    return [*kept(blocks[:-1]), dataclasses.replace(blocks[-1], divisible=False)]


def paragraph(text: str, style: Style = BODY, mark: str = "", commands: bool = True) -> list[Block]:
    """With `commands`, what stands between backticks is set as code."""
    before = f'<td width="14">{_text(mark, style)}</td>' if mark else ""
    html = _row(before, f'<td style="padding-bottom:4px">{_text(text, style, commands)}</td>')
    return [Block(html, divisible=len(text) > _SHORT_PARAGRAPH)]


def bullets(sentences: Sequence[str], style: Style = BODY) -> list[Block]:
    return [block for sentence in sentences for block in paragraph(sentence, style, "•")]


def title(kind: str, name: str, scope: str, notes: Sequence[str] = ()) -> list[Block]:
    return [
        *paragraph(f"B-Perf · {kind}", SUBHEADING._replace(colour=ACCENT)),
        *paragraph(name, TITLE, commands=False),
        *paragraph(scope, BODY._replace(colour=MUTED), commands=False),
        *(block for note in notes for block in paragraph(note, NOTE, commands=False)),
        gap(10),
    ]


def heading(text: str) -> list[Block]:
    cell = (
        f'<td style="padding:14px 0 3px 0; border-bottom:1px solid {RULE}">{HEADING.html(text, False)}</td>'
    )
    return kept([Block(_frame(f"<tr>{cell}</tr>", "border-collapse:collapse; margin-bottom:8px"))])


def subheading(text: str) -> list[Block]:
    return kept([gap(10), *paragraph(text, SUBHEADING, commands=False)])


def beside(left: Sequence[Block], right: Sequence[Block], split: float = HALF) -> Block:
    """`split` is the left side's width. The right side has WIDTH - split - GUTTER."""

    def side(blocks: Sequence[Block], width: float) -> str:
        return f'<td width="{width:.0f}" style="font-size:1px">{"".join(part.html for part in blocks)}</td>'

    html = _row(side(left, split), side([], GUTTER), side(right, WIDTH - split - GUTTER))
    return Block(html, tuple(drawing for block in (*left, *right) for drawing in block.drawings))


def card(
    texts: Sequence[tuple[str, Style]], edge: str, wash: str, facts: Sequence[tuple[str, str]] = ()
) -> list[Block]:
    """Paragraphs on a tinted ground, with a coloured edge. `facts` follow, each beside its label."""
    rows = "".join(
        f'<tr><td width="{_LABEL_WIDTH}">{_text(label, BODY._replace(bold=True))}</td>'
        f'<td style="padding-bottom:3px">{_text(text, BODY)}</td></tr>'
        for label, text in facts
    )
    inner = "".join(_text(text, style) for text, style in texts) + (
        _frame(rows, "margin-top:6px") if rows else ""
    )
    cells = f'<td width="4" bgcolor="{edge}"></td><td bgcolor="{wash}" style="padding:9px 12px">{inner}</td>'
    long = sum(len(text) for text, _ in texts) + sum(len(text) for _, text in facts) > 4 * _SHORT_PARAGRAPH
    return [Block(_frame(f"<tr>{cells}</tr>", "margin-bottom:8px"), divisible=long)]


def table(content: Table, text_columns: int) -> list[Block]:
    """The first `text_columns` are set left, the rest right. A long table repeats its head on each page."""

    def cell(column: int, text: str, style: Style, rule: str) -> str:
        look = f"padding:3px 0 3px {10 if column else 0}px; border-bottom:1px solid {rule}"
        if style is not COLUMN_HEAD and len(text) <= _SHORT_CELL:
            look += "; white-space:nowrap"
        side = "left" if column < text_columns else "right"
        return f'<td align="{side}" style="{look}">{style.html(text, False)}</td>'

    head = "".join(cell(column, text, COLUMN_HEAD, MUTED) for column, text in enumerate(content.columns))
    rows = ["".join(cell(at, text, CELL, RULE) for at, text in enumerate(texts)) for texts in content.rows]
    body = f"<thead><tr>{head}</tr></thead>" + "".join(f"<tr>{row}</tr>" for row in rows)
    html = _frame(body, "border-collapse:collapse; margin-bottom:12px")
    return [Block(html, divisible=len(rows) > _SHORT_TABLE)]
