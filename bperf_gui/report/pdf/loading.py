"""Loads Qt's libraries and the report's modules while the traces are read."""

import contextlib
import importlib
import threading


def load_in_background() -> None:
    threading.Thread(target=_load, name="Qt").start()


def _load() -> None:
    # Whoever draws reports the failure, with its remedy.
    with contextlib.suppress(ImportError):
        importlib.import_module("bperf_gui.report.pdf.study_report")
