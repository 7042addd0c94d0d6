"""The live view. It is a window of its own, so that it stays in sight while a snapshot is studied."""

import datetime
import time
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from bperf_gui.gui.model.jobs import Job, Jobs
from bperf_gui.gui.watch.dialog import in_form_words
from bperf_gui.gui.watch.history import MOST_RESOURCES, History
from bperf_gui.gui.widgets.messages import COMPILING, Messages
from bperf_gui.gui.widgets.parts import OneLine, Page, button, column, grid_table, label, panel, prose, row
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.style import Glyph
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.support.units import duration, milliseconds, number, percent, printable
from bperf_gui.watching.glances import Glance
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.store import Snapshot
from bperf_gui.watching.triggers import Alarm
from bperf_gui.watching.watcher import Watcher

_REFRESH_MS = 500
_SIDE_WIDTH, _AXIS_WIDTH = 400, 72


class WatchWindow(QWidget):
    """Closing it ends the watch."""

    snapshot_chosen = Signal(list)

    def __init__(self, theme: Theme, plan: WatchPlan) -> None:
        """Raises BperfError for a probe that cannot be used."""
        self.history = history = History()
        self._watcher = watcher = Watcher(plan, history)
        super().__init__()  # With a parent, it would always cover the main window.
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Watch – B-Perf")
        self._theme, self._plan = theme, plan
        self._snapshots: list[Snapshot] = []
        self._alarm: Alarm | None = None
        self._shown: Glance | None = None
        self._is_closing = False
        self.open_buttons: list[QPushButton] = []
        self._lay_out()
        self._list_snapshots()
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        # Jobs of its own, as the main window would show it as work to wait for.
        self._jobs = Jobs(self)
        self._job: Job | None = self._jobs.start(
            "Watching", lambda job: watcher.run(job.progress), self._ended
        )
        self._refresh()

    def _lay_out(self) -> None:
        self.headline, self.state = OneLine(role="heading"), OneLine(role="muted")
        self.ask_button = button(
            "Take a &snapshot", partial(self._watcher.ask, "you asked for it"), "primary"
        )
        self.stop_button = button("S&top", self._stop)
        self.messages = Messages(self._theme)
        self.plots = [PlotView(self._theme) for _ in range(3)]
        for view in self.plots:  # So that the same time stands at the same place in each.
            view.canvas.getPlotItem().getAxis("left").setWidth(_AXIS_WIDTH)
        self._resources, self.snapshots = column(), Page()
        top = row(self.ask_button, self.stop_button)
        top.insertLayout(0, column(self.headline, self.state, spacing=2), 1)
        side = panel(
            column(
                label("What requests wait for", "section"),
                self._resources,
                label("Snapshots", "section"),
                self.snapshots,
            )
        )
        side.setFixedWidth(_SIDE_WIDTH)
        body = row(side, spacing=12)
        body.insertWidget(0, panel(column(*self.plots, margin=10), "card"), 1)
        whole = column(top, self.messages, spacing=10, margin=14)
        whole.addLayout(body, 1)
        self.setLayout(whole)
        self.resize(1120, 720)

    def shutdown(self) -> None:
        """Closes, and waits until nothing of the watch is left."""
        self.hide()
        self._jobs.shutdown()
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._job:  # Saving may take seconds, for which the windows must not freeze.
            self._is_closing = True
            self._stop()
            event.ignore()
            return
        self._jobs.shutdown()

    @property
    def is_watching(self) -> bool:
        return bool(self._job)

    def _stop(self) -> None:
        if self._job:
            self._job.progress.cancel()
        self._refresh()

    def _ended(self, job: Job) -> None:
        self._job = self._alarm = None
        self._timer.stop()
        self._refresh()
        self._list_snapshots()
        if job.failure:
            self.messages.add(in_form_words(job.failure))
        if self._is_closing:
            QTimer.singleShot(0, self, self.close)

    def _refresh(self) -> None:
        history, job = self.history, self._job
        is_running = bool(job and not job.progress.cancelled)
        self.ask_button.setEnabled(is_running and bool(history.what))
        self.stop_button.setEnabled(is_running)
        glance = history.glances[-1] if history.glances else None
        if not is_running:
            self.state.setText("Stopping, and cleaning up" if job else "Stopped")
        else:
            is_compiling = job and job.compiling and not glance
            self.state.setText(COMPILING if is_compiling else printable(history.what) or "Starting perf")
        self.headline.setText(printable(_headline(glance, is_running)))
        self._take_news()
        if glance is not self._shown or self._resources.isEmpty():
            self._list_resources(glance)
        if not self.isMinimized():
            for view, plot in zip(self.plots, history.plots(time.monotonic()), strict=True):
                view.set_plot(plot)

    def _take_news(self) -> None:
        while self.history.news:
            news = self.history.news.popleft()
            self._alarm = news if isinstance(news, Alarm) else None
            if isinstance(news, Snapshot):
                self._snapshots = [news, *(older for older in self._snapshots if older.folder.is_dir())]
            elif isinstance(news, str):
                self.messages.add(in_form_words(news))
            self._list_snapshots()

    def _list_resources(self, glance: Glance | None) -> None:
        self._shown = glance
        rows = [
            [
                printable(busy.words) + (" (full)" if busy.is_full else ""),
                "–" if busy.use is None else percent(busy.use),
                milliseconds(busy.wait_ms) if glance and glance.program else "–",
            ]
            for busy in (glance.resources[:MOST_RESOURCES] if glance else ())
        ]
        if (item := self._resources.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()
        # Always as many rows, so that the snapshots below stay under the pointer.
        rows += [[" ", "", ""]] * (MOST_RESOURCES - len(rows))
        table = panel(column(grid_table(["Resource", "Use", "Wait"], rows), margin=8), "card")
        self._resources.addWidget(table)
        table.show()  # Else it is missing from one frame.

    def _list_snapshots(self) -> None:
        self.open_buttons = []
        cards = [self._card(snapshot) for snapshot in self._snapshots[: self._plan.keep]]
        if self._alarm:
            words = label(printable(f"Triggered, as {self._alarm.reason}. A snapshot follows."), wrap=True)
            cards.insert(0, panel(column(words, margin=10), "advice"))
        nothing = label(printable(f"None yet. They are kept in {self._plan.output}."), "muted", wrap=True)
        self.snapshots.fill(column(*(cards or [nothing]), None))

    def _card(self, snapshot: Snapshot) -> QFrame:
        when = datetime.datetime.fromisoformat(snapshot.time).strftime("%a %H:%M:%S")
        kind = (
            "Incident"
            if snapshot.incidents
            else "Not analysed"
            if snapshot.incidents is None
            else "No incident"
        )
        self.open_buttons.append(
            button("Open", partial(self.snapshot_chosen.emit, [snapshot.folder]), "small")
        )
        self.open_buttons[-1].setAccessibleName(f"Open the snapshot of {when}")
        mark = ("detected", "alarm") if snapshot.incidents else ("cannot-tell", "muted")
        head = row(
            Glyph(*mark, self._theme),
            label(kind, "strong"),
            label(when, "muted"),
            None,
            self.open_buttons[-1],
        )
        titles = [f"{found['title'][:1].upper()}{found['title'][1:]}." for found in snapshot.incidents or ()]
        why = f"{duration(snapshot.seconds * 1e9)} were saved, as {snapshot.reason}."
        notes = [why, *(f"Note: {in_form_words(warning)}." for warning in snapshot.warnings)]
        lines = [label(printable(title), wrap=True) for title in titles]
        lines += [prose(printable(note), "muted") for note in notes]
        return panel(column(head, *lines, spacing=4, margin=10), "card")


def _headline(glance: Glance | None, is_running: bool) -> str:
    if not glance:
        return "Waiting for the first figures" if is_running else "No figures"
    if glance.failure:
        return f"No figures: {glance.failure}"
    if not glance.program:
        return "No requests are being served"
    rate = f"{glance.program}: {number(glance.throughput)} requests/s"
    if glance.median_ms is None or glance.p99_ms is None:
        return rate
    return f"{rate}, median {milliseconds(glance.median_ms)}, 99th percentile {milliseconds(glance.p99_ms)}"
