"""Saves a view as PNG or SVG."""

import html
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, QRect, QRectF
from PySide6.QtGui import QFontInfo, QPainter, QRegion
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsView, QScrollArea, QWidget

from bperf_gui.report.files import check_writable, text_file
from bperf_gui.support.errors import BperfError

_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'


def save_picture(view: QWidget, file: Path) -> None:
    """A page that scrolls is saved whole."""
    if isinstance(view, QScrollArea):
        view = view.widget() or view
    if file.suffix.lower() == ".svg":
        with text_file(file) as stream:
            stream.write(_as_svg(view))
        return
    check_writable(file)
    if not view.grab().save(str(file), "PNG"):
        raise BperfError(f"{file}: cannot be written")


def _as_svg(view: QWidget) -> str:
    size = f'width="{view.width()}" height="{view.height()}"'
    drawn = "\n".join(_nested(view, view.rect(), itertools.count()))
    # Qt names its default font by an alias that other programs do not know.
    family = html.escape(QFontInfo(view.font()).family())
    drawn = drawn.replace(f'font-family="{view.font().family()}"', f'font-family="{family}, sans-serif"')
    ground = f'<rect {size} fill="{view.palette().window().color().name()}"/>'
    head = f'<svg {_NAMESPACES} {size} viewBox="0 0 {view.width()} {view.height()}">'
    return f"{head}\n{ground}\n{drawn}\n</svg>\n"


def _nested(widget: QWidget, place: QRect, numbers: Iterator[int]) -> Iterator[str]:
    """Each widget is an SVG inside its parent's: given a whole tree, Qt misplaces the clipping."""
    yield f'<svg x="{place.x()}" y="{place.y()}" width="{place.width()}" height="{place.height()}">'
    yield re.sub(r'(<\w+ id="|url\(#)', rf"\1w{next(numbers)}-", _drawing(widget))
    for child in [] if isinstance(widget, QGraphicsView) else widget.children():
        if isinstance(child, QWidget) and child.isVisible() and not child.isWindow():
            yield from _nested(child, child.geometry(), numbers)
    yield "</svg>"


def _drawing(widget: QWidget) -> str:
    written, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    generator.setOutputDevice(written)
    generator.setSize(widget.size())
    generator.setResolution(widget.logicalDpiX())
    with QPainter(generator) as painter:
        if isinstance(widget, QGraphicsView):
            widget.render(painter, QRectF(widget.viewport().rect()), widget.viewport().rect())
        else:
            widget.render(painter, QPoint(), QRegion(), QWidget.RenderFlag(0))
    document = bytes(written.data().data()).decode()
    return document[document.index("<defs>") : document.rindex("</svg>")]
