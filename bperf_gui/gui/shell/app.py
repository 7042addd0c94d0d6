"""Starts the window."""

import gc
import signal
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from bperf_gui import __version__
from bperf_gui.gui.model.interpreter import shared_interpreter
from bperf_gui.gui.model.samples import DEMO
from bperf_gui.gui.model.settings import Settings, settings_file
from bperf_gui.gui.shell.window import MainWindow
from bperf_gui.gui.widgets.style import program_icon
from bperf_gui.study.study import Options

_SIGNALLED = 128


def run_window(paths: Sequence[Path], options: Options, demo: bool) -> int:
    """`options` are for these studies. Those that are opened later get only its reader and cache."""
    application = QApplication(["bperf"])
    application.setApplicationVersion(__version__)
    application.setDesktopFileName("bperf")
    application.setWindowIcon(program_icon())
    gc.freeze()  # The modules stay for good, so no collection needs to go through them.
    status = 0

    def stop(number: int, _frame: object) -> None:
        nonlocal status
        status = _SIGNALLED + number
        QTimer.singleShot(0, window.close)

    with shared_interpreter():
        window = MainWindow(Settings(settings_file()), Options(reader=options.reader, cache=options.cache))
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, stop)
        if demo:
            window.library.open_samples(DEMO, options)
        if paths:
            window.library.open(paths, options)
        window.closed.connect(application.quit)
        window.show()
        application.exec()
    return status
