"""A request's way through the tiers: a row for each call, and the critical path through them."""

import itertools
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from bperf_gui.behaviour.waits.groups import GROUPS, group_of
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.findings.waterfall import GUESS_NOTE, Piece, Row
from bperf_gui.names.brief import brief
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.charts import legend
from bperf_gui.report.pdf.pages import WIDTH, Block
from bperf_gui.report.pdf.paths import NAMES_WIDTH, draw_arrow, draw_time_axis, text_on, time_x
from bperf_gui.report.pdf.text import LABEL, NOTE, RULE, WASH, Style
from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.support.units import duration, plural

_NAME, _ON_A_BAR = Style(10), Style(9)
_PITCH, _BAR, _INDENT, _THINNEST = 24, 14, 8, 0.5
_NAME_LINE = 11
_MOST_ROWS, _MOST_ARROWS, _MOST_ARROWHEADS = 20, 200, 24
_SHORTEST_LABEL, _GAP_IN_A_LABEL = 90, 0.025


def shows_more_than_the_path(example: Example) -> bool:
    """The request calls another tier, or waits in its socket."""
    rows = example.waterfall
    return len(rows) > 1 or any(piece.in_socket for row in rows for piece in row.pieces)


def waterfall_drawing(example: Example, span_ns: int | None = None) -> list[Block]:
    """`span_ns` is the length of the time axis, by default the request's own."""
    rows, span = example.waterfall[:_MOST_ROWS], max(span_ns or example.end_ns - example.start_ns, 1)
    seen = {group_of(piece.resource) for row in rows for piece in row.pieces}
    keys = [Key(group.name, Look(PATH_STATES[group.look.label])) for group in GROUPS if group in seen]
    keys += [Key("waits for a call", Look(RULE))] * (len(rows) > 1)
    above = _NAME_LINE if any(row.name for row in rows) else 0
    drawn = blocks.drawing(
        WIDTH,
        len(rows) * (_PITCH + above) + 32,
        lambda painter: _draw(painter, rows, example.start_ns, span, above),
    )
    notes = [GUESS_NOTE] * any(row.guessed for row in rows)
    if left_out := len(example.waterfall) - len(rows):
        notes.append(f"{plural(left_out, 'later call')} not drawn.")
    remarks = blocks.paragraph(" ".join(notes), NOTE) if notes else []
    return [*blocks.kept([drawn]), legend(keys, WIDTH), *remarks]


def _draw(painter: QPainter, rows: Sequence[Row], start_ns: int, span_ns: int, above: int) -> None:
    """`above` is the room over each bar for its endpoint or query."""
    pitch = _PITCH + above

    def middle_of(at: int) -> float:
        return (at + 1) * pitch - _PITCH / 2

    def box(start: int, end: int, at: int, height: float) -> QRectF:
        left, right = (time_x(min(max(time - start_ns, 0), span_ns), span_ns) for time in (start, end))
        return QRectF(left, middle_of(at) - height / 2, max(right - left, _THINNEST), height)

    for at, row in enumerate(rows):
        if at % 2 == 0:
            painter.fillRect(QRectF(0, at * pitch, WIDTH, pitch), QColor(WASH))
        middle, left, took = middle_of(at), 4 + _INDENT * row.depth, duration(row.time_ns)
        LABEL.draw(painter, NAMES_WIDTH - 8, middle, took, anchor=1)
        _NAME.draw(
            painter, left, middle, _NAME.shortened(row.label, NAMES_WIDTH - 14 - left - LABEL.width(took))
        )
    draw_time_axis(painter, span_ns, len(rows) * pitch)
    for at, row in enumerate(rows):
        for call in row.calls:
            painter.fillRect(box(*call, at, 4), QColor(RULE))
        for piece in row.pieces:
            colour = QColor(PATH_STATES[group_of(piece.resource).look.label])
            painter.fillRect(box(piece.start_ns, piece.end_ns, at, _BAR), colour)
        for piece in row.to_label(_GAP_IN_A_LABEL * span_ns):
            _label(painter, piece, box(piece.start_ns, piece.end_ns, at, _BAR))
        name = _ON_A_BAR.shortened(brief(row.name), WIDTH - NAMES_WIDTH - 8)
        begins = min(box(*row.calls[0], at, 0).left() + 4, WIDTH - 4 - _ON_A_BAR.width(name))
        _ON_A_BAR.draw(painter, begins, middle_of(at) - _BAR, name)
    path = sorted((piece.start_ns, at) for at, row in enumerate(rows) for piece in row.pieces)
    hops = [(time, before, at) for (_, before), (time, at) in itertools.pairwise(path) if before != at]
    for time, *ends in hops if len(hops) <= _MOST_ARROWS else ():
        tail, head = (middle_of(at) for at in ends)
        draw_arrow(painter, time_x(time - start_ns, span_ns), tail, head, len(hops) <= _MOST_ARROWHEADS)


def _label(painter: QPainter, piece: Piece, box: QRectF) -> None:
    state = group_of(piece.resource).look.label
    style, room = text_on(state, _ON_A_BAR), box.width() - 6
    if room >= min(_SHORTEST_LABEL, style.width(piece.words)):
        style.draw(
            painter, box.center().x(), box.center().y(), style.shortened(piece.words, room), anchor=0.5
        )
