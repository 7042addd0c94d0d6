"""Settings of the Python interpreter that keep the window alive while workers run."""

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator

from PySide6.QtCore import QTimer

# Each call from Qt into Python waits this long for a busy worker, and one frame makes hundreds.
_SWITCH_INTERVAL_S = 0.0002
_TICK_MS = 100
_YOUNG_OBJECTS = 2000
_YOUNG_ROUNDS = 5
_OLD_ROUNDS = 50

full_collection_wanted = threading.Event()
"""Set it to ask for a full collection."""


class Worker(threading.Thread):
    """While one lives, no full collection is made."""


@contextlib.contextmanager
def shared_interpreter() -> Iterator[None]:
    """Garbage is collected in this thread only, as a widget that is destroyed in a worker crashes Qt.

    The timer also lets Python handle Ctrl-C, which it cannot do while Qt waits for an event.
    """
    interval, automatic = sys.getswitchinterval(), gc.isenabled()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    gc.disable()
    timer = QTimer(interval=_TICK_MS)
    timer.timeout.connect(_collect)
    timer.start()
    try:
        yield
    finally:
        timer.stop()
        sys.setswitchinterval(interval)
        if automatic:
            gc.enable()


def _collect() -> None:
    young, young_rounds, old_rounds = gc.get_count()
    # A full collection takes a tenth of a second, so it waits until nothing else is going on.
    due = full_collection_wanted.is_set() or old_rounds > _OLD_ROUNDS
    if due and not any(isinstance(thread, Worker) for thread in threading.enumerate()):
        full_collection_wanted.clear()
        gc.collect()
    elif young > _YOUNG_OBJECTS:
        gc.collect(1 if young_rounds > _YOUNG_ROUNDS else 0)
