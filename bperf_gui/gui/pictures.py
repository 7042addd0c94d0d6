"""Saves a view as PNG or SVG."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QScrollArea, QWidget

from bperf_gui.report.files import check_writable, text_file
from bperf_gui.support.errors import BperfError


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
    written, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    generator.setOutputDevice(written)
    generator.setSize(view.size())
    generator.setViewBox(view.rect())
    generator.setResolution(view.logicalDpiX())
    generator.setTitle("B-Perf")
    generator.setDescription(view.accessibleName())
    with QPainter(generator) as painter:
        view.render(painter, QPoint())
    return bytes(written.data().data()).decode()
