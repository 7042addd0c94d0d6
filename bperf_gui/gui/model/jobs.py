"""Work that runs beside the window, and tells it of its results."""

import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from bperf_gui.gui.model.interpreter import Worker
from bperf_gui.gui.model.yielding import workers_paused, yielding_progress
from bperf_gui.support.compiled import compilation_listeners
from bperf_gui.support.errors import BperfError, Cancelled

_FRAME_MS = 10


def explain(error: BaseException) -> str:
    """One line for the user. What was not foreseen also leaves its traceback in the terminal."""
    if isinstance(error, BperfError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "There is not enough memory; close another study, and try again."
    traceback.print_exception(error)
    return f"B-Perf has a bug here ({type(error).__name__}: {error}). The terminal has the details."


class Job:
    """The worker writes `doing` and `fraction`, and the window reads them when it draws."""

    def __init__(self, title: str, deliver: Callable[[Callable[[], None]], None]) -> None:
        self.title = title
        self.doing, self.fraction = "Starting", 0.0
        self.progress = yielding_progress(self._note)
        self.compiling = False
        self.error: Exception | None = None
        self.result: Any = None
        self._deliver = deliver

    @property
    def failure(self) -> str | None:
        """None if it succeeded or was cancelled."""
        quiet = self.error is None or isinstance(self.error, Cancelled)
        return None if quiet else str(self.error)

    def post(self, action: Callable[[], None]) -> None:
        """Has the window's thread call this, unless the job is cancelled by then, and lets it draw."""
        drawn = threading.Event()

        def unless_cancelled() -> None:
            # PySide watches the owner of a bound method, and corrupts memory if that dies in a worker.
            QTimer.singleShot(_FRAME_MS, lambda: drawn.set())
            if not self.progress.cancelled:
                action()

        self._deliver(unless_cancelled)
        while not (self.progress.cancelled or drawn.wait(_FRAME_MS / 1000)):
            pass

    def _note(self, doing: str, fraction: float) -> None:
        self.doing, self.fraction = doing, fraction


class Jobs(QObject):
    changed = Signal()
    _posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.running: dict[Job, tuple[threading.Thread, Callable[[Job], None]]] = {}
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        compilation_listeners.append(self._note_compilation)

    def start(self, title: str, work: Callable[[Job], object], ended: Callable[[Job], None]) -> Job:
        """`ended` is called in the window's thread, however the work ends."""
        job = Job(title, self._posted.emit)
        thread = Worker(target=self._run, args=(job, work), name=title)
        self.running[job] = thread, ended
        thread.start()
        self.changed.emit()
        return job

    def shutdown(self) -> None:
        """Cancels all work, and waits for it."""
        while self.running:
            for job in self.running:
                job.progress.cancel()
            self._end(next(iter(self.running)))
        if self._note_compilation in compilation_listeners:
            compilation_listeners.remove(self._note_compilation)

    def _run(self, job: Job, work: Callable[[Job], object]) -> None:
        try:
            job.result = work(job)
        except (BperfError, Cancelled) as error:
            job.error = error.with_traceback(None)
        except Exception as error:
            job.error = BperfError(explain(error))
        finally:
            self._posted.emit(partial(self._end, job))

    def _call(self, action: Callable[[], None]) -> None:
        with workers_paused():
            action()

    def _end(self, job: Job) -> None:
        if job in self.running:
            self.running[job][0].join()
            _, ended = self.running.pop(job)
            ended(job)
            self.changed.emit()

    def _note_compilation(self, _function: str) -> None:
        for job in tuple(self.running):
            job.compiling = True
