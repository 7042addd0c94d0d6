"""The main window: the workspace with its commands. It keeps its layout for the next start."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QStackedWidget

from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import OpenStudy
from bperf_gui.gui.model.samples import is_sample
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.model.yielding import workers_paused
from bperf_gui.gui.shell.commands import Commands
from bperf_gui.gui.shell.kind_chip import KindChip
from bperf_gui.gui.shell.studies import level_name, lost_words
from bperf_gui.gui.shell.welcome import WelcomePage
from bperf_gui.gui.shell.workspace import Workspace
from bperf_gui.gui.widgets.messages import Activity
from bperf_gui.gui.widgets.parts import OneLine, column, panel
from bperf_gui.study.study import Options
from bperf_gui.support.errors import LoadsUnclear
from bperf_gui.support.units import plural, printable

_FIRST_SIZE = 1440, 900
# The window manager adds a title bar and borders, whose size is not known before the window shows.
_FRAME_SIZE = 16, 48


class MainWindow(Workspace):
    closed = Signal()

    def __init__(self, settings: Settings, options: Options | None = None) -> None:
        super().__init__(settings, options or Options())
        self.commands = commands = Commands(self)
        self.welcome = WelcomePage(commands.open_folder, commands.open_files, commands.record)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.tabs)
        self.setCentralWidget(panel(column(self.messages, self._pages, spacing=0)))
        self.place = OneLine(role="muted")
        self.place.setContentsMargins(8, 0, 8, 0)
        self.activity = Activity(self.jobs, self._cancel)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().addWidget(self.place, 1)
        self.statusBar().addPermanentWidget(self.activity)
        self.tabs.setCornerWidget(KindChip(self.library))
        self.setAcceptDrops(True)
        self._connect()
        self._restore()
        self.welcome.refresh(settings.recent())
        self._refresh()
        if settings.problem:
            self.messages.add(settings.problem)

    def _connect(self) -> None:
        self.welcome.study_chosen.connect(self.open)
        self.welcome.sample_chosen.connect(self.open_sample)
        self.settings.failed.connect(self.messages.add)
        self.library.changed.connect(self._refresh)
        self.library.opened.connect(self._opened)
        self.library.failed.connect(self._failed)
        self.focus.level_changed.connect(self._describe_place)
        self.tabs.currentChanged.connect(self._refresh)
        self.bookmarks.changed.connect(self._mark_timeline)

    def event(self, event: QEvent) -> bool:
        """All widgets are painted within the window's own request for an update."""
        with workers_paused():
            return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := _dropped(event):
            # With a move, the file manager would delete the trace.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.open(paths)

    def closeEvent(self, _event: QCloseEvent) -> None:
        if self.isVisible():
            self.tabs.remember()
            self.docks.remember()
            self.settings.set("geometry", bytes(self.saveGeometry().toBase64().data()).decode())
        self.hide()  # A worker may take a moment to stop.
        self.library.close_all()
        self.jobs.shutdown()
        self.library.close_all()  # A recording that had just ended has opened its study.
        self.jobs.shutdown()
        self.commands.watches.shutdown()
        self.docks.shutdown()
        self.tabs.query.shutdown()
        self.tabs.flame.shutdown()
        self.closed.emit()

    def _restore(self) -> None:
        stored = QByteArray.fromBase64(self.settings.get("geometry", "").encode(errors="replace"))
        if not self.restoreGeometry(stored):
            self.resize(QSize(*_FIRST_SIZE).boundedTo(self.screen().availableSize() - QSize(*_FRAME_SIZE)))
        self.docks.restore()

    def _refresh(self) -> None:
        study = self.library.current
        if not study and self.tabs.isVisible():
            self.welcome.refresh(self.settings.recent())
        self._pages.setCurrentWidget(self.tabs if study else self.welcome)
        self.docks.show_for(self.tabs.current_name if study else None)
        self.setWindowTitle(printable(f"{study.name} – B-Perf") if study else "B-Perf")
        self._describe_place()

    def _describe_place(self) -> None:
        study, level = self.library.current, self.focus.level
        parts = [study.name] if study else []
        if study and level:
            run = level.run
            parts += [level_name(run, study.reading.runs), plural(run.requests, "request")]
            parts += [plural(run.events, "event"), *([lost_words(run)] if run.has_gaps else [])]
        self.place.setText(printable(" · ".join(parts)))

    def _mark_timeline(self) -> None:
        self.tabs.timeline.set_bookmarks(self.bookmarks.here())

    def _opened(self, study: OpenStudy) -> None:
        if not is_sample(study.paths[0]):
            self.settings.add_recent(study.paths)

    def _failed(self, study: OpenStudy, error: Exception) -> None:
        why = str(error)
        text = why if study.name in why else f"{study.name}: {why}"
        if isinstance(error, LoadsUnclear):
            self.messages.add(text, ("Give the loads…", lambda: self.commands.prompts.ask_for_loads(study)))
        else:
            self.messages.add(text)

    def _cancel(self, job: Job) -> None:
        if any(study.job is job for study in self.library.studies):
            self.library.cancel()
        job.progress.cancel()


def _dropped(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
