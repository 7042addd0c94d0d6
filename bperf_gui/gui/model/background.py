"""Work that may take longer than a frame."""

import concurrent.futures
import time
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from bperf_gui.gui.model.yielding import yielding_progress
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress

Result = TypeVar("Result")

# The window waits this long for a result, so that small traces do not flicker.
# After a slow job, do not wait for the next.
_WAIT_S = 0.008


class Background(QObject):
    """Does one job at a time in a thread of its own. A new job cancels the one before."""

    failed = Signal(str)
    progressed = Signal(str, float)
    busy_changed = Signal()
    _ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool: concurrent.futures.ThreadPoolExecutor | None = None
        self._job: tuple[concurrent.futures.Future, Progress, Callable[[Any], None]] | None = None
        self._was_quick = True
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(self, work: Callable[[Progress], Result], done: Callable[[Result], None]) -> None:
        """`done` is called in this object's thread, perhaps before `start` returns."""
        self.cancel()
        self._pool = self._pool or concurrent.futures.ThreadPoolExecutor(1, "tables")
        progress = yielding_progress(self.progressed.emit)
        timeout = _WAIT_S if self._was_quick else 0
        future = self._pool.submit(self._timed, work, progress)
        self._job = future, progress, done
        if concurrent.futures.wait([future], timeout).done:
            self._deliver()
        else:
            future.add_done_callback(lambda _: None if progress.cancelled else self._ended.emit())
            self.busy_changed.emit()

    def cancel(self) -> None:
        if self._job:
            (future, progress, _), self._job = self._job, None
            progress.cancel()
            future.cancel()
            self.busy_changed.emit()

    def shutdown(self) -> None:
        self.cancel()
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def _timed(self, work: Callable[[Progress], Result], progress: Progress) -> Result:
        began = time.monotonic()
        try:
            return work(progress)
        finally:
            self._was_quick = time.monotonic() - began < _WAIT_S

    def _deliver(self) -> None:
        if not self._job or not self._job[0].done():
            return
        (future, _, done), self._job = self._job, None
        self.busy_changed.emit()
        failure = future.exception()
        if failure is None:
            done(future.result())
        elif not isinstance(failure, Cancelled):
            self.failed.emit(str(failure) if isinstance(failure, BperfError) else f"Failed: {failure!r}")
