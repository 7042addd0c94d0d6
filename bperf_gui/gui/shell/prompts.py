"""The commands that first ask the user something."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu

from bperf_gui.gui.dialogs.analysis import LoadsDialog, ThresholdsDialog
from bperf_gui.gui.dialogs.base import Question
from bperf_gui.gui.dialogs.bookmarks import BookmarksDialog, ask_for_name
from bperf_gui.gui.dialogs.files import ask_what_to_open
from bperf_gui.gui.dialogs.help import AboutDialog, ShortcutsDialog
from bperf_gui.gui.dialogs.record import RecordDialog
from bperf_gui.gui.dialogs.times import parse_time
from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import OpenStudy
from bperf_gui.gui.model.loading import traces_in_order
from bperf_gui.gui.model.study_file import save_study_file
from bperf_gui.gui.shell.workspace import Workspace
from bperf_gui.recording.run import Recording
from bperf_gui.support.errors import BperfError


class Prompts:
    def __init__(self, window: Workspace) -> None:
        self._window, self._library = window, window.library
        self._ask = partial(ask_what_to_open, window, window.settings)

    def open_folder(self) -> None:
        self._ask("Open a study or a trace", QFileDialog.FileMode.Directory, self._window.open)

    def open_files(self) -> None:
        self._ask("Open traces or an archive", QFileDialog.FileMode.ExistingFiles, self._window.open)

    def symbols(self) -> None:
        def use(files: list[Path]) -> None:
            if self._library.analysis:
                self._library.reanalyse(symbols=files[0])

        self._ask("The program's ELF file, or the output of nm", QFileDialog.FileMode.ExistingFile, use)

    def binaries(self) -> None:
        def use(folders: list[Path]) -> None:
            if self._library.analysis:
                self._library.reanalyse(symfs=folders[0])

        self._ask("A folder with the traced machine's binaries", QFileDialog.FileMode.Directory, use)

    def record(self) -> None:
        dialog = RecordDialog(self._window, self._window.jobs, self._window.settings)
        dialog.recorded.connect(self._open_recording)
        dialog.open()

    def _open_recording(self, recording: Recording) -> None:
        if recording.warnings:
            self._window.messages.add("; ".join(recording.warnings))
        self._window.open([recording.folder])
        if recording.logs:
            self._window.messages.add(recording.where_logs_are())

    def save_study(self) -> None:
        assert self._library.current
        try:
            self._window.say(f"Saved {save_study_file(self._library.current.reading)}")
        except BperfError as error:
            self._window.messages.add(str(error))

    def loads(self) -> None:
        assert self._library.current
        self.ask_for_loads(self._library.current)

    def ask_for_loads(self, study: OpenStudy) -> None:
        """Also for a study that failed to open because its loads are unclear."""

        def ask(job: Job) -> None:
            wanted = study is self._library.current or not study.analysis
            if job.failure:
                self._window.messages.add(job.failure)
            elif job.result and wanted and not job.progress.cancelled:
                LoadsDialog(self._window, self._library, study, job.result).open()

        self._window.jobs.start(
            study.name, lambda job: traces_in_order(study.paths, study.reading.options, job.progress), ask
        )

    def thresholds(self) -> None:
        ThresholdsDialog(self._window, self._library).open()

    def go_to_time(self) -> None:
        focus = self._window.focus
        level = focus.level
        assert level
        trace, cursor = level.trace, focus.selection.cursor

        def go(text: str) -> None:
            focus.show_moment(level.run.index, parse_time(text, trace.start_ns, trace.end_ns))

        hint = "A time from the trace's start, such as 1.5 s or 250 ms; or a timestamp of the trace's clock."
        now = "" if cursor is None else exact_time(trace, cursor)
        Question(self._window, "Go to time", "Go", hint, now, go).open()

    def add_bookmark(self) -> None:
        ask_for_name(self._window, self._window.bookmarks, self._window.bookmarks.draft())

    def bookmarks(self) -> None:
        BookmarksDialog(self._window, self._window.bookmarks).open()

    def shortcuts(self, menus: list[QMenu]) -> None:
        window = self._window
        ShortcutsDialog(window, menus, window.tabs.timeline.commands).open()

    def about(self) -> None:
        AboutDialog(self._window, self._window.settings.file).open()
