"""Loads Qt's libraries and the report's modules while the suspects are ranked."""

import contextlib
import importlib
import threading


def load_in_background() -> None:
    """Call it while no other thread is running."""
    # Shiboken removes a finder from `sys.meta_path`, which can make another thread's import fail.
    _load("shiboken6")
    threading.Thread(target=_load, args=("bperf_gui.report.pdf.study_report",), name="Qt").start()


def _load(module: str) -> None:
    # `write_pdf` reports the failure, with its remedy.
    with contextlib.suppress(ImportError):
        importlib.import_module(module)
