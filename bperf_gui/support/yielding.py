"""Lets the window finish a frame. Python shares its time evenly, so busy workers slow one several times."""

import contextlib
import threading
import time
from collections.abc import Iterator

# A worker may hold a lock that the window needs, so it never waits for longer.
_LONGEST_TURN_S = 0.1
_NAP_S = 0.002

_turn = (0, 0.0)
"""The thread that has the right of way, and until when."""


@contextlib.contextmanager
def right_of_way() -> Iterator[None]:
    global _turn
    earlier, _turn = _turn, (threading.get_ident(), time.monotonic() + _LONGEST_TURN_S)
    try:
        yield
    finally:
        _turn = earlier


def give_way() -> None:
    """For long loops of plain Python to call now and then."""
    while _turn[0] not in (0, threading.get_ident()) and time.monotonic() < _turn[1]:
        time.sleep(_NAP_S)
