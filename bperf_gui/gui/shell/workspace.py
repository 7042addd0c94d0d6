"""The window's parts, which its commands act on. It knows none of those commands."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QApplication, QMainWindow

from bperf_gui.gui.model.bookmarks import Bookmarks
from bperf_gui.gui.model.jobs import Jobs
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.shell.docks import Docks
from bperf_gui.gui.shell.tabs import Tabs
from bperf_gui.gui.tables.prepare import prepare_level as prepare_tables
from bperf_gui.gui.timeline.prepare import prepare_level as prepare_timeline
from bperf_gui.gui.widgets.messages import Messages
from bperf_gui.gui.widgets.style import apply_style, colours_for
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.study.study import Options
from bperf_gui.support.units import printable

_NOTE_MS = 8000

PREPARERS = prepare_timeline, prepare_tables


class Workspace(QMainWindow):
    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__()
        self.settings, self._options = settings, options
        self.theme = Theme(parent=self)
        self._apply_theme()
        self.jobs = Jobs(self)
        self.library = Library(self.jobs, PREPARERS, self)
        self.focus = self.library.focus
        self.messages = Messages(self.theme)
        self.tabs = Tabs(self.library, self.theme, settings)
        self.docks = Docks(self, self.library, self.theme, settings)
        self.bookmarks = Bookmarks(self.library, settings, self)
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)

    def open(self, paths: Sequence[Path]) -> None:
        self.library.open(paths, self._options)

    def open_sample(self, name: str) -> None:
        self.library.open_samples([name], self._options)

    def say(self, text: str) -> None:
        """For what went well. What went wrong goes to `messages`."""
        self.statusBar().showMessage(printable(text), _NOTE_MS)

    def choose_theme(self, choice: str) -> None:
        self.settings.set("theme", choice)
        self._apply_theme()

    def _apply_theme(self) -> None:
        colours = colours_for(self.settings.get("theme", "system"))
        apply_style(colours)
        self.theme.set_colours(colours)
