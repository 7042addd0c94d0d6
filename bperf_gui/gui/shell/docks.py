"""The panels around the tabs. Each tab keeps its own choice of which of them show."""

from functools import partial

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QStackedWidget, QTabBar, QToolButton, QWidget

from bperf_gui.gui.details.view import DetailsPanel
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.shell.studies import StudiesTree
from bperf_gui.gui.tables.events import EventsTable
from bperf_gui.gui.tables.requests import RequestsTable
from bperf_gui.gui.tables.statistics import StatisticsView
from bperf_gui.gui.widgets.parts import label, panel, row
from bperf_gui.gui.widgets.style import icon
from bperf_gui.gui.widgets.theme import Theme

TABLE_NAMES = ("Requests", "Events", "Statistics")

_AREAS = {
    "Studies": Qt.DockWidgetArea.LeftDockWidgetArea,
    "Details": Qt.DockWidgetArea.RightDockWidgetArea,
    "Tables": Qt.DockWidgetArea.BottomDockWidgetArea,
}
_AT_FIRST = {"Trends": ["Studies", "Tables"], "Timeline": list(_AREAS)}
_STUDIES_PX, _DETAILS_PX = 195, 275
_TABLES_SHARE = 0.24
# In a lower window, the tables would cover the first finding's chart.
_ROOM_FOR_BOTH_PX = 750


class _Dock(QDockWidget):
    """Its title bar can hold tabs, which saves a row."""

    def __init__(self, name: str, content: QWidget, title: QWidget | None, theme: Theme) -> None:
        super().__init__(name)
        self.setObjectName(name)
        self.setWidget(content)
        self.wanted = QAction(f"&{name}", self, checkable=True)
        self._theme = theme
        self._buttons = {"float": QToolButton(), "close": QToolButton()}
        for button, hint in zip(self._buttons.values(), ("Float or dock", "Hide"), strict=True):
            button.setToolTip(f"{hint} {name}")
            button.setAccessibleName(button.toolTip())
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setIconSize(QSize(12, 12))
        self._buttons["float"].clicked.connect(self._toggle_floating)
        self._buttons["close"].clicked.connect(self.close)
        line = row(title or label(name, "dock-title"), None, *self._buttons.values(), spacing=0)
        line.setContentsMargins(0, 0, 4, 0)
        self.setTitleBarWidget(panel(line, "dock-bar"))
        theme.changed.connect(self._recolour)
        self._recolour()

    def closeEvent(self, _event: QCloseEvent) -> None:
        if self.wanted.isChecked() and self.wanted.isEnabled():
            self.wanted.trigger()

    def _toggle_floating(self) -> None:
        self.setFloating(not self.isFloating())

    def _recolour(self) -> None:
        for name, button in self._buttons.items():
            button.setIcon(icon(name, self._theme.colours.muted))


class Docks:
    def __init__(self, window: QMainWindow, library: Library, theme: Theme, settings: Settings) -> None:
        self._window, self._settings = window, settings
        focus = library.focus
        self.studies = StudiesTree(library, theme)
        self.details = DetailsPanel(focus, theme)
        self.requests, self.events = RequestsTable(focus, theme), EventsTable(focus, theme)
        self.statistics = StatisticsView(focus, theme)
        self.tables, self.table_tabs = QStackedWidget(), QTabBar(expanding=False)
        self.table_tabs.setAccessibleName("Tables")
        for name, table in zip(TABLE_NAMES, (self.requests, self.events, self.statistics), strict=True):
            self.table_tabs.addTab(name)
            self.tables.addWidget(table)
        self.table_tabs.currentChanged.connect(self.tables.setCurrentIndex)
        self.by_name = {
            "Studies": _Dock("Studies", self.studies, None, theme),
            "Details": _Dock("Details", self.details, None, theme),
            "Tables": _Dock("Tables", self.tables, self.table_tabs, theme),
        }
        self._tab: str | None = None
        self._chosen = {
            tab: names for tab, names in settings.get("panels", {}).items() if isinstance(names, list)
        }
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        for name, dock in self.by_name.items():
            dock.wanted.triggered.connect(partial(self._toggle, name))

    def show_for(self, tab: str | None) -> None:
        """None, for the welcome page, shows none."""
        if tab != self._tab:
            self._tab = tab
            self._apply()

    def reveal(self, name: str) -> None:
        """Shows a panel or one of the tables, and gives it the keyboard."""
        if name in TABLE_NAMES:
            self.table_tabs.setCurrentIndex(TABLE_NAMES.index(name))
        self._choose("Tables" if name in TABLE_NAMES else name, True)
        tables = self.requests.table, self.events.table, self.statistics.table
        views: dict[str, QWidget] = {"Studies": self.studies, "Details": self.details.text}
        (views | dict(zip(TABLE_NAMES, tables, strict=True)))[name].setFocus()

    def reset(self) -> None:
        self._chosen = {}
        for name, dock in self.by_name.items():
            dock.setFloating(False)
            self._window.addDockWidget(_AREAS[name], dock)
        studies, details, tables = self.by_name.values()
        self._window.resizeDocks([studies, details], [_STUDIES_PX, _DETAILS_PX], Qt.Orientation.Horizontal)
        height = round(self._window.height() * _TABLES_SHARE)
        self._window.resizeDocks([tables], [height], Qt.Orientation.Vertical)
        self._apply()

    def restore(self) -> None:
        chosen = self._chosen
        self.reset()
        self._chosen = chosen
        stored = self._settings.get("docks", "").encode(errors="replace")
        self._window.restoreState(QByteArray.fromBase64(stored))
        self._apply()

    def remember(self) -> None:
        self._settings.set("docks", bytes(self._window.saveState().toBase64().data()).decode())
        self._settings.set("panels", self._chosen)

    def shutdown(self) -> None:
        for view in self.details, self.requests, self.events, self.statistics:
            view.shutdown()
        self.show_for(None)

    def _shown(self) -> list[str]:
        if not self._tab:
            return []
        is_cramped = self._tab == "Trends" and self._window.height() < _ROOM_FOR_BOTH_PX
        return self._chosen.get(
            self._tab, ["Studies"] if is_cramped else _AT_FIRST.get(self._tab, ["Studies"])
        )

    def _toggle(self, name: str) -> None:
        self._choose(name, self.by_name[name].wanted.isChecked())

    def _choose(self, name: str, shown: bool) -> None:
        if self._tab:
            self._chosen[self._tab] = [other for other in self._shown() if other != name] + [name] * shown
            self._apply()

    def _apply(self) -> None:
        for name, dock in self.by_name.items():
            dock.setVisible(name in self._shown())
            dock.wanted.setChecked(name in self._shown())
            dock.wanted.setEnabled(self._tab is not None)
