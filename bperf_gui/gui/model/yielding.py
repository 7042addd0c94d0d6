"""The one way in which workers yield: each check of their `Progress` waits for the window's turn to end.

Python shares its time evenly between threads, so busy workers would slow a frame several times.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from bperf_gui.support.progress import Progress

# A worker may hold a lock that the window needs, so a turn never lasts longer.
_LONGEST_TURN_S = 0.1
_NAP_S = 0.002

_turn_ends = 0.0
_reserved_until = 0.0


@contextlib.contextmanager
def right_of_way() -> Iterator[None]:
    """For the window's thread, while it handles an event."""
    global _turn_ends
    earlier, _turn_ends = _turn_ends, time.monotonic() + _LONGEST_TURN_S
    try:
        yield
    finally:
        _turn_ends = earlier


def reserve(seconds: float) -> None:
    """The same for what comes in later events, such as the layout and the paint of a new widget."""
    global _reserved_until
    _reserved_until = time.monotonic() + min(seconds, _LONGEST_TURN_S)


def yielding_progress(listener: Callable[[str, float], None] | None = None) -> Progress:
    return Progress(listener, on_check=_give_way)


def _give_way() -> None:
    if threading.current_thread() is not threading.main_thread():
        while time.monotonic() < max(_turn_ends, _reserved_until):
            time.sleep(_NAP_S)
