"""Sets blocks on numbered pages. A Qt text document wraps lines, sizes tables and breaks pages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from PySide6.QtCore import QBuffer, QEventLoop, QIODevice, QMarginsF, QRectF, QSizeF
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QPyTextObject,
    QTextDocument,
    QTextFormat,
    QTextOption,
)

from bperf_gui import __version__
from bperf_gui.report.pdf.text import BODY, INK, LABEL, RULE
from bperf_gui.support.units import printable

# A4, in units of 1/96 inch.
WIDTH, HEIGHT = 674.0, 990.0
_LEFT, _TOP, _FOOT = 60, 56, 1080
_LEAST_START = 70
"""Of a block that may be divided: so much of it, a table's head and two rows, fits where it begins."""


class Drawing(NamedTuple):
    width: float
    height: float
    draw: Callable[[QPainter], None]
    """With the origin at its top left."""


@dataclass(frozen=True)
class Block:
    """Make these with the functions of `blocks`, which escape all text."""

    html: str
    """One `<table>`, so that the document has one frame for each block."""
    drawings: tuple[Drawing, ...] = ()
    """Each takes the place of the `<img>` whose source is its `id`."""
    with_next: bool = False
    divisible: bool = False


NEW_PAGE = Block("")


class _Drawings(QPyTextObject):
    def __init__(self, blocks: Sequence[Block], document: QTextDocument) -> None:
        super().__init__(document)
        self._by_source = {str(id(drawing)): drawing for block in blocks for drawing in block.drawings}
        self.failure: Exception | None = None

    def intrinsicSize(self, _document: QTextDocument, _position: int, image: QTextFormat) -> QSizeF:
        drawing = self._by_source[image.toImageFormat().name()]
        return QSizeF(drawing.width, drawing.height)

    def drawObject(
        self, painter: QPainter, box: Any, _document: QTextDocument, _position: int, image: QTextFormat
    ) -> None:
        painter.save()
        painter.translate(box.topLeft())
        try:
            self._by_source[image.toImageFormat().name()].draw(painter)
        except Exception as error:  # An exception cannot propagate through Qt.
            self.failure = error
        painter.restore()


def _document(blocks: Sequence[Block], page_height: float) -> tuple[QTextDocument, _Drawings]:
    QEventLoop()  # The layout starts timers, and a worker thread has no event dispatcher until it makes this.
    document = QTextDocument(undoRedoEnabled=False, documentMargin=0, defaultFont=BODY.font())
    options = QTextOption()
    options.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    options.setUseDesignMetrics(True)
    document.setDefaultTextOption(options)
    drawings = _Drawings(blocks, document)
    document.documentLayout().registerHandler(QTextFormat.ObjectTypes.ImageObject, drawings)
    document.setPageSize(QSizeF(WIDTH, page_height))
    document.setHtml("".join(block.html for block in blocks))
    return document, drawings


def height_of(blocks: Iterable[Block]) -> float:
    document, _ = _document(list(blocks), -1)
    return document.size().height()


def _keep_together(document: QTextDocument, blocks: Sequence[Block]) -> None:
    """Qt knows no "keep with next". So a group of blocks that it would divide gets a break before it."""
    frames, layout = iter(document.rootFrame().childFrames()), document.documentLayout()
    group, new_page, started = [], False, False
    for block in blocks:
        if block is NEW_PAGE:
            new_page = started
            continue
        group.append(next(frames))
        if block.with_next:
            continue
        document.pageCount()  # Finishes the layout.
        top, last = layout.frameBoundingRect(group[0]).top(), layout.frameBoundingRect(group[-1])
        bottom = min(last.top() + _LEAST_START, last.bottom()) if block.divisible else last.bottom()
        divided = top // HEIGHT != (bottom - 1) // HEIGHT and top % HEIGHT > 1
        if new_page or (divided and bottom - top < 1.5 * HEIGHT):
            style = group[0].frameFormat()
            style.setPageBreakPolicy(QTextFormat.PageBreakFlag.PageBreak_AlwaysBefore)
            group[0].setFrameFormat(style)
        group, new_page, started = [], False, True


def page_count(content: Iterable[Block]) -> int:
    blocks = list(content)
    document, _ = _document(blocks, HEIGHT)
    _keep_together(document, blocks)
    return document.pageCount()


def render(title: str, content: Iterable[Block]) -> bytes:
    blocks = list(content)
    document, drawings = _document(blocks, HEIGHT)
    _keep_together(document, blocks)
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    writer.setResolution(96)
    writer.setTitle(printable(title))
    writer.setCreator(f"B-Perf {__version__}")
    count = document.pageCount()
    with QPainter(writer) as painter:
        for page in range(count):
            if page:
                writer.newPage()
            _draw_page(painter, document, page)
            painter.fillRect(QRectF(_LEFT, _FOOT - 12, WIDTH, 0.6), QColor(RULE))
            LABEL.draw(painter, _LEFT, _FOOT, LABEL.shortened(f"B-Perf · {title}", WIDTH - 100))
            LABEL.draw(painter, _LEFT + WIDTH, _FOOT, f"Page {page + 1} of {count}", anchor=1)
    if drawings.failure:
        raise drawings.failure
    return bytes(buffer.data().data())


def _draw_page(painter: QPainter, document: QTextDocument, page: int) -> None:
    context = QAbstractTextDocumentLayout.PaintContext()
    context.clip = QRectF(-2, page * HEIGHT + 0.5, WIDTH + 4, HEIGHT - 1)
    palette = QPalette()
    palette.setColor(QPalette.ColorRole.Text, QColor(INK))
    context.palette = palette
    painter.save()
    painter.translate(_LEFT, _TOP - page * HEIGHT)
    painter.setClipRect(context.clip)
    document.documentLayout().draw(painter, context)
    painter.restore()
