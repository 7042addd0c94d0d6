"""What went wrong, and what is going on: neither ever blocks the window."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from bperf_gui.gui.model.jobs import Job, Jobs
from bperf_gui.gui.widgets.parts import OneLine, button, column, panel, prose, row
from bperf_gui.gui.widgets.style import Glyph
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.support.units import printable

COMPILING = (
    "B-Perf is compiling its analysis for this machine. That happens once, and takes about half a minute."
)

_MOST_MESSAGES = 3
_LONGEST_MESSAGE = 600
_REFRESH_MS = 100

Offer = tuple[str, Callable[[], object]]


def notice(text: str, theme: Theme, *offers: Offer, warning: bool = True) -> QFrame:
    line = row(spacing=8)
    line.setContentsMargins(10, 6, 8, 6)
    line.addWidget(Glyph("notice", "alarm" if warning else "accent", theme))
    words = prose(text)
    words.setAlignment(Qt.AlignmentFlag.AlignVCenter)
    line.addWidget(words, 1)
    for name, action in offers:
        line.addWidget(button(name, action))
    return panel(line, "warning" if warning else "advice")


class Messages(QWidget):
    """Each stays until it is dismissed, or newer ones push it out."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.shown: dict[str, QFrame] = {}
        self._theme = theme
        self._column = column(spacing=4, margin=6)
        self.setLayout(self._column)
        self.hide()

    def add(self, text: str, *offers: Offer) -> None:
        text = printable(text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…")
        if text in self.shown:
            return
        self.shown[text] = notice(text, self._theme, *offers, ("Dismiss", lambda: self.dismiss(text)))
        self._column.addWidget(self.shown[text])
        self.show()
        if len(self.shown) > _MOST_MESSAGES:
            self.dismiss(next(iter(self.shown)))

    def dismiss(self, text: str) -> None:
        if gone := self.shown.pop(text, None):
            gone.hide()
            gone.deleteLater()
        self.setVisible(bool(self.shown))


class JobBar(QProgressBar):
    """Follows whichever job `watched` gives, for as long as it is on screen."""

    ticked = Signal(object)

    def __init__(self, watched: Callable[[], Job | None]) -> None:
        super().__init__()
        self.setRange(0, 1000)
        self.setTextVisible(False)
        self._watched = watched
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._tick)

    def showEvent(self, _event: object) -> None:
        self._timer.start()
        self._tick()

    def hideEvent(self, _event: object) -> None:
        self._timer.stop()

    def _tick(self) -> None:
        if job := self._watched():
            self.setValue(round(job.fraction * self.maximum()))
            self.ticked.emit(job)


class Activity(QWidget):
    """In the status bar while there is work: what it is, how far it has got, and Cancel."""

    def __init__(self, jobs: Jobs, cancel: Callable[[Job], None]) -> None:
        super().__init__()
        self._jobs, self._cancel = jobs, cancel
        self.doing = OneLine(role="muted")
        self.doing.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.cancel = button("Cancel", self._cancel_newest, "small")
        bar = JobBar(self._newest)
        bar.setFixedWidth(160)
        bar.ticked.connect(self._describe)
        line = row()
        line.addWidget(self.doing, 1)
        line.addLayout(row(bar, self.cancel))
        self.setLayout(line)
        self.hide()
        jobs.changed.connect(self._refresh)

    def _newest(self) -> Job | None:
        return min(reversed(self._jobs.running), key=lambda job: job.progress.cancelled, default=None)

    def _cancel_newest(self) -> None:
        if job := self._newest():
            self._cancel(job)

    def _refresh(self) -> None:
        self.setVisible(bool(self._jobs.running))

    def _describe(self, job: Job) -> None:
        doing = "Stopping" if job.progress.cancelled else job.doing
        why_slow = " (first run: compiling)" if job.compiling else ""
        self.doing.setText(printable(f"{job.title} · {doing}{why_slow}"))
        self.cancel.setEnabled(not job.progress.cancelled)
