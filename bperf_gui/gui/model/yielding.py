"""The one way in which workers yield: each check of their `Progress` waits while the window is busy.

Python shares its time evenly between threads, so busy workers would slow a frame several times.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from bperf_gui.support.progress import Progress

# A worker may hold a lock that the window needs, so it never pauses for longer.
_LONGEST_PAUSE_S = 0.1
_POLL_S = 0.002

_paused_until = 0.0
_reserved_until = 0.0


@contextlib.contextmanager
def workers_paused() -> Iterator[None]:
    """For the window's thread, while it handles an event."""
    global _paused_until
    earlier, _paused_until = _paused_until, time.monotonic() + _LONGEST_PAUSE_S
    try:
        yield
    finally:
        _paused_until = earlier


def reserve(seconds: float) -> None:
    """The same for what comes in later events, such as the layout and the paint of a new widget."""
    global _reserved_until
    _reserved_until = time.monotonic() + min(seconds, _LONGEST_PAUSE_S)


def yielding_progress(listener: Callable[[str, float], None] | None = None) -> Progress:
    return Progress(listener, on_check=_wait_for_window)


def _wait_for_window() -> None:
    if threading.current_thread() is not threading.main_thread():
        while time.monotonic() < max(_paused_until, _reserved_until):
            time.sleep(_POLL_S)
