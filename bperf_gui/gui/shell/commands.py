"""What the user can ask for: the menus and the toolbar."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu, QToolBar, QToolButton, QWidget

from bperf_gui.gui.model.samples import caption_of, samples
from bperf_gui.gui.shell.choosers import Choosers
from bperf_gui.gui.shell.docks import TABLE_NAMES
from bperf_gui.gui.shell.exports import Exports
from bperf_gui.gui.shell.prompts import Prompts
from bperf_gui.gui.shell.tabs import TAB_NAMES
from bperf_gui.gui.shell.watches import Watches
from bperf_gui.gui.shell.welcome import recent_name
from bperf_gui.gui.shell.workspace import Workspace
from bperf_gui.gui.timeline.view import TRACKS
from bperf_gui.gui.widgets.parts import menu_text
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.style import THEMES, icon
from bperf_gui.report.forms import Form
from bperf_gui.support.units import printable

Need = Callable[[], object]

_NUMBERED = "Query", "Trends", "Timeline", "Suspects", "Compare", *TABLE_NAMES, "Studies", "Details"
_VIEW_KEYS = {name: f"Ctrl+{number}" for number, name in enumerate(_NUMBERED)} | {"Flame": "Ctrl+Shift+F"}


class Commands(QObject):
    def __init__(self, window: Workspace) -> None:
        super().__init__(window)
        self._window = window
        self._exports, self.prompts = Exports(window), Prompts(window)
        self.watches = Watches(window)
        self._needs: dict[QAction, Need] = {}
        self._icons: dict[QAction, str] = {}
        library = window.library
        self._a_study: Need = lambda: library.current
        self._an_analysis: Need = lambda: library.analysis
        self._a_level: Need = lambda: library.focus.level
        self.menus = {
            name: window.menuBar().addMenu(f"&{name}") for name in ("File", "View", "Go", "Analysis", "Help")
        }
        self._fill_file(self.menus["File"])
        self._fill_view(self.menus["View"])
        self._fill_go(self.menus["Go"])
        self._fill_analysis(self.menus["Analysis"])
        self._add(
            self.menus["Help"], "&Shortcuts", partial(self.prompts.shortcuts, [*self.menus.values()]), "F1"
        )
        self._add(self.menus["Help"], "&About B-Perf", self.prompts.about)
        self._fill_toolbar()
        window.tabs.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        window.tabs.customContextMenuRequested.connect(self._offer_pictures)
        window.tabs.suspects.symbols_wanted.connect(self.prompts.symbols)
        window.tabs.flame.export_wanted.connect(self._exports.flame)
        window.tabs.compare.study_wanted.connect(self.prompts.open_folder)
        window.docks.studies.menu_wanted.connect(self._offer_for_study)
        library.changed.connect(self._enable)
        library.focus.history_changed.connect(self._enable)
        window.theme.changed.connect(self._recolour)
        self._enable()
        self._recolour()

    def _add(
        self, menu: QMenu, text: str, do: Callable[[], object], keys: str = "", need: Need | None = None
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: do())
        if need:
            self._needs[action] = need
        return action

    def _fill_file(self, menu: QMenu) -> None:
        window, exports, prompts = self._window, self._exports, self.prompts
        self.open_folder = self._add(menu, "&Open folder…", prompts.open_folder, "Ctrl+O")
        self.open_files = self._add(menu, "Open &files or archive…", prompts.open_files, "Ctrl+Shift+O")
        self._recent = menu.addMenu("Open recen&t")
        menu.aboutToShow.connect(self._list_recent)
        bundled = menu.addMenu("Open sa&mple")
        for name in samples():
            self._add(bundled, caption_of(name).title, partial(window.open_sample, name))
        self.record = self._add(menu, "&Record…", prompts.record, "Ctrl+R")
        self._add(menu, "&Watch…", self.watches.ask, "Ctrl+Shift+R")
        menu.addSeparator()
        self.save = self._add(menu, "&Save study.toml", prompts.save_study, "Ctrl+S", self._an_analysis)
        self.export_pdf = self._add(
            menu, "Export &PDF…", partial(exports.report, Form.PDF), "Ctrl+E", self._an_analysis
        )
        others = menu.addMenu("&Export as")
        for text, form, full in (
            ("&Web page (HTML)…", Form.HTML, True),
            ("&Markdown…", Form.MARKDOWN, False),
            ("&PDF with the appendix…", Form.PDF, True),
        ):
            self._add(others, text, partial(exports.report, form, full), need=self._an_analysis)
        others.addSeparator()
        self._add(others, "Levels as &CSV…", exports.csv, need=self._an_analysis)
        self._add(others, "Findings as &JSON…", exports.json, need=self._an_analysis)
        self._add(others, "This level as &Trace Event JSON…", exports.trace_events, need=self._a_level)
        self._add(menu, "Report's title and &notes…", exports.cover, need=self._an_analysis)
        pictures, docks = menu.addMenu("Save p&icture"), window.docks
        self._add(pictures, "Of this &tab…", self._picture_of_tab, "Ctrl+Shift+S", self._a_study)
        for text, view, what in (
            ("Of the ta&ble…", docks.tables, "table"),
            ("Of the &details…", docks.details, "details"),
            ("Of the &window…", window, "window"),
        ):
            self._add(pictures, text, partial(self._picture_of, view, what), need=self._a_study)
        menu.addSeparator()
        self._add(menu, "Re&load study", window.library.reanalyse, "F5", self._an_analysis)
        self.close = self._add(menu, "&Close study", self._close_study, "Ctrl+W", self._a_study)
        self._add(menu, "&Quit", window.close, "Ctrl+Q")

    def _fill_view(self, menu: QMenu) -> None:
        window = self._window
        for at, name in enumerate((*TAB_NAMES, *TABLE_NAMES, "Studies", "Details")):
            show = (
                partial(window.tabs.bring_forward, at)
                if name in TAB_NAMES
                else partial(window.docks.reveal, name)
            )
            self._add(menu, name, show, _VIEW_KEYS.get(name, ""), self._a_study)
            if name == TAB_NAMES[-1]:
                menu.addSeparator()
        menu.addSeparator()
        tracks = menu.addMenu("Show &track")
        for name, title in TRACKS.items():
            self._add(tracks, title, partial(window.focus.timeline_wanted.emit, (name,)), need=self._a_level)
        in_timeline = menu.addMenu("In the timeli&ne")
        in_timeline.addActions(window.tabs.timeline.commands)
        in_timeline.triggered.connect(window.tabs.show_timeline)
        self._needs[in_timeline.menuAction()] = self._a_level
        panels = menu.addMenu("&Panels")
        panels.addActions([dock.wanted for dock in window.docks.by_name.values()])
        panels.addSeparator()
        self._add(panels, "&Reset", window.docks.reset)
        themes, group = menu.addMenu("T&heme"), QActionGroup(self)
        for choice, text in THEMES.items():
            action = group.addAction(self._add(themes, text, partial(window.choose_theme, choice)))
            action.setCheckable(True)
            action.setChecked(choice == window.settings.get("theme", "system"))

    def _fill_go(self, menu: QMenu) -> None:
        focus, prompts = self._window.focus, self.prompts
        self.back = self._add(menu, "&Back", focus.back, "Alt+Left", lambda: focus.can_go_back)
        self.forward = self._add(menu, "&Forward", focus.forward, "Alt+Right", lambda: focus.can_go_forward)
        menu.addSeparator()
        self._add(menu, "&Lighter load", partial(self._step_level, -1), "Alt+Up", self._a_level)
        self._add(menu, "&Heavier load", partial(self._step_level, 1), "Alt+Down", self._a_level)
        self._add(menu, "Go to &time…", prompts.go_to_time, "Ctrl+G", self._a_level)
        menu.addSeparator()
        self._add(menu, "&Add bookmark…", prompts.add_bookmark, "Ctrl+B", self._a_level)
        self._add(menu, "Book&marks…", prompts.bookmarks, "Ctrl+Shift+B", self._a_level)

    def _fill_analysis(self, menu: QMenu) -> None:
        library, prompts, analysed = self._window.library, self.prompts, self._an_analysis
        self.choosers = Choosers(library)
        self._add(menu, "&Process", self.choosers.process.showPopup, need=analysed)
        self._add(menu, "&Request rule", self.choosers.rule.showPopup, need=analysed)
        self._add(menu, "&Loads…", prompts.loads, "Ctrl+L", analysed)
        self._add(menu, "&Thresholds…", prompts.thresholds, "Ctrl+T", analysed)
        self._add(menu, "S&ymbols…", prompts.symbols, need=analysed)
        self._add(menu, "Folder of &binaries…", prompts.binaries, need=analysed)
        self._add(
            menu,
            "&Split into levels",
            partial(library.reanalyse, split=True),
            need=lambda: library.analysis and library.analysis.can_split,
        )
        menu.addSeparator()
        show_compare = partial(self._window.tabs.bring_forward, TAB_NAMES.index("Compare"))
        self._add(menu, "&Compare two studies", show_compare, need=self._a_study)

    def _fill_toolbar(self) -> None:
        bar = QToolBar("Toolbar")
        bar.setObjectName("main")
        self._window.addToolBar(bar)
        # The toolbar cached its margins before the style sheet applied to its object name.
        bar.ensurePolished()
        QApplication.sendEvent(bar, QEvent(QEvent.Type.StyleChange))
        bar.setMovable(False)
        bar.toggleViewAction().setVisible(False)
        bar.setIconSize(QSize(16, 16))
        self._window.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        for action, drawing, text in (
            (self.back, "back", ""),
            (self.forward, "forward", ""),
            (self.open_folder, "open", "Open"),
            (self.record, "record", "Record"),
            (self.export_pdf, "export", "Export PDF"),
        ):
            self._icons[action] = drawing
            action.setIconVisibleInMenu(False)
            action.setToolTip(f"{action.iconText().rstrip('…')} ({action.shortcut().toString()})")
            bar.addAction(action)
            if text and isinstance(button := bar.widgetForAction(action), QToolButton):
                action.setIconText(text)
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            if action in (self.forward, self.export_pdf):
                bar.addSeparator()
        bar.addWidget(self.choosers)

    def _enable(self) -> None:
        for action, need in self._needs.items():
            action.setEnabled(bool(need()))

    def _recolour(self) -> None:
        for action, drawing in self._icons.items():
            action.setIcon(icon(drawing, self._window.theme.colours.text))

    def _list_recent(self) -> None:
        self._recent.clear()
        for paths in self._window.settings.recent():
            text = menu_text(printable("{}  ({})".format(*recent_name(paths))))
            self._add(self._recent, text, partial(self._window.open, paths))
        self._recent.setEnabled(not self._recent.isEmpty())

    def _close_study(self) -> None:
        if study := self._window.library.current:
            self._window.library.close(study)

    def _step_level(self, step: int) -> None:
        library = self._window.library
        assert library.current and library.focus.level
        runs = [run.index for run in library.current.reading.runs]
        if 0 <= (at := runs.index(library.focus.level.run.index) + step) < len(runs):
            library.visit(runs[at])

    def _picture_of_tab(self) -> None:
        tabs = self._window.tabs
        view = tabs.currentWidget()
        self._exports.picture(tabs.compare.shown() if view is tabs.compare else view, tabs.current_name)

    def _picture_of(self, view: QWidget, what: str) -> None:
        if not view.isVisible():
            docks = self._window.docks
            docks.reveal("Details" if view is docks.details else TABLE_NAMES[docks.tables.currentIndex()])
        self._exports.picture(view, what)

    def _offer_pictures(self, place: QPoint) -> None:
        menu, under = self._popup(), self._window.tabs.childAt(place)
        while under and not isinstance(under, PlotView):
            under = under.parentWidget()
        if isinstance(under, PlotView) and under.plot:
            self._add(
                menu, "Save a picture of this &plot…", partial(self._exports.picture, under, under.plot.title)
            )
        self._add(menu, "Save a picture of this &tab…", self._picture_of_tab)
        menu.popup(self._window.tabs.mapToGlobal(place))

    def _offer_for_study(self, place: QPoint) -> None:
        menu = self._popup()
        menu.addActions([self.export_pdf, self.save, self.close])
        menu.popup(place)

    def _popup(self) -> QMenu:
        menu = QMenu(self._window)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        return menu
