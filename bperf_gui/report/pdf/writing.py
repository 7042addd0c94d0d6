"""Writes a PDF, with or without a display, from any thread. Qt is loaded only to draw."""

import contextlib
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bperf_gui.report.document import Document
from bperf_gui.report.files import check_writable, text_file
from bperf_gui.report.pdf.child import draw_in_child
from bperf_gui.support.errors import BperfError

_PACKAGES = "libegl1 libgl1 libdbus-1-3 libfontconfig1 libglib2.0-0 libx11-6 libxkbcommon0"


def write_pdf(document: Document, file: Path, full: bool = False) -> None:
    if not _is_main_thread():
        draw_in_child(file, partial(write_pdf, document, file, full))
        return
    with _ready_to_draw(file):
        from bperf_gui.report.pdf.layout import blocks_of
        from bperf_gui.report.pdf.pages import render

        content = render(document.title, blocks_of(document, full))
    with text_file(file) as stream:
        stream.buffer.write(content)


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


@contextlib.contextmanager
def _ready_to_draw(file: Path) -> Iterator[None]:
    check_writable(file)
    try:
        from PySide6.QtGui import QFont, QGuiApplication, QRawFont
    except ImportError as error:
        raise BperfError(
            f"{file}: Qt draws the PDF and cannot be loaded ({' '.join(str(error).split())}); "
            f"on Debian or Ubuntu: sudo apt install {_PACKAGES}"
        ) from None
    with contextlib.ExitStack() as stack:
        if not (running := QGuiApplication.instance()):
            # A desktop's theme would look for a display. Shut down after use: a process can have one only.
            arguments = ["bperf", "-platform", "offscreen", "-platformtheme", "none"]
            stack.callback(QGuiApplication(arguments).shutdown)
        elif not isinstance(running, QGuiApplication):
            raise BperfError(f"{file}: cannot be drawn under a QCoreApplication; use a QGuiApplication")
        # With no font at all, Qt makes one up that draws boxes.
        if not QRawFont.fromFont(QFont()).fontTable("cmap"):
            raise BperfError(
                f"{file}: this machine has no font to write it in; "
                "on Debian or Ubuntu: sudo apt install fonts-dejavu-core"
            )
        yield
