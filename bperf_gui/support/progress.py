"""How long work says where it is, and learns that it should stop."""

import threading
from collections.abc import Callable

from bperf_gui.support.errors import Cancelled

CHECK_INTERVAL_S = 0.05
"""How often a thread that waits for other work calls `Progress.check`."""


class Progress:
    """Passes (what is being done, fraction done) to `listener`, which any thread may call."""

    def __init__(
        self, listener: Callable[[str, float], None] | None = None, on_check: Callable[[], None] | None = None
    ) -> None:
        """`on_check` is called whenever the work could stop. It may make the work wait."""
        self._listener, self._on_check = listener, on_check
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """Makes the work raise `Cancelled` at its next report."""
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self) -> None:
        if self._on_check:
            self._on_check()
        if self.cancelled:
            raise Cancelled

    def report(self, doing: str, fraction: float) -> None:
        self.check()
        if self._listener:
            self._listener(doing, min(max(fraction, 0.0), 1.0))

    def relayed(self, listener: Callable[[str, float], None]) -> "Progress":
        """A progress with another listener, cancelled together with this one."""
        other = Progress(listener, self._on_check)
        other._cancelled = self._cancelled
        return other

    def part(self, begin: float, end: float) -> "Progress":
        """The progress of a step that takes this one from `begin` to `end`."""
        return self.relayed(lambda doing, fraction: self.report(doing, begin + fraction * (end - begin)))
