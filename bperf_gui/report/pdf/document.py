"""Writes the PDF reports, with or without a display, from any thread. Qt is loaded only to draw."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.studies import Comparison
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report.files import check_writable, text_file
from bperf_gui.report.pdf.child import draw_in_child
from bperf_gui.study.flames import Titled
from bperf_gui.support.errors import BperfError

_PACKAGES = "libegl1 libgl1 libdbus-1-3 libfontconfig1 libglib2.0-0 libx11-6 libxkbcommon0"


def write_pdf(
    analysis: Analysis, file: Path, suspects: Ranking | None = None, flames: Sequence[Titled] = ()
) -> None:
    if not _is_main_thread():
        draw_in_child(file, partial(write_pdf, analysis, file, suspects, flames))
        return
    with _ready_to_draw(file):
        from bperf_gui.report.pdf.pages import render
        from bperf_gui.report.pdf.study_report import study_report

        content = render(analysis.name, study_report(analysis, suspects, flames))
    _save(content, file)


def write_comparison_pdf(comparison: Comparison, file: Path) -> None:
    if not _is_main_thread():
        draw_in_child(file, partial(write_comparison_pdf, comparison, file))
        return
    with _ready_to_draw(file):
        from bperf_gui.report.pdf.comparison_report import comparison_report, comparison_title
        from bperf_gui.report.pdf.pages import render

        content = render(comparison_title(comparison), comparison_report(comparison))
    _save(content, file)


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _save(content: bytes, file: Path) -> None:
    with text_file(file) as stream:
        stream.buffer.write(content)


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
