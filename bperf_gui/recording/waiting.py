"""Waiting that can be cancelled."""

import time
from collections.abc import Callable

from bperf_gui.support.progress import Progress

# Each poll shows up in the trace, so poll seldom.
_BETWEEN_LOOKS_S = 0.05


def wait_until(done: Callable[[], bool], progress: Progress, seconds: float | None = None) -> bool:
    """False if the time ran out first."""
    began = time.monotonic()
    while not done():
        progress.check()
        if seconds is not None and time.monotonic() - began >= seconds:
            return False
        time.sleep(_BETWEEN_LOOKS_S)
    return True
