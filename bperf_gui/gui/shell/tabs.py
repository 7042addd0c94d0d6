"""The middle of the window: Trends, Timeline, Flame, Suspects, Compare and Query."""

from PySide6.QtWidgets import QTabWidget

from bperf_gui.gui.compare.view import CompareView
from bperf_gui.gui.flame.tab import FlameTab
from bperf_gui.gui.model.library import Library, OpenStudy
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.query.tab import QueryTab
from bperf_gui.gui.suspects.tab import SuspectsTab
from bperf_gui.gui.timeline.view import TimelineView
from bperf_gui.gui.trends.view import TrendsView
from bperf_gui.gui.widgets.theme import Theme

TAB_NAMES = ("Trends", "Timeline", "Flame", "Suspects", "Compare", "Query")


class Tabs(QTabWidget):
    def __init__(self, library: Library, theme: Theme, settings: Settings) -> None:
        super().__init__()
        self._library, self._settings = library, settings
        self._study: OpenStudy | None = None
        self.trends = TrendsView(library, theme)
        self.timeline = TimelineView(library.focus, theme)
        self.flame = FlameTab(library, theme)
        self.suspects = SuspectsTab(library, theme)
        self.compare = CompareView(library, theme)
        self.query = QueryTab(library)
        pages = self.trends, self.timeline, self.flame, self.suspects, self.compare, self.query
        for page, name in zip(pages, TAB_NAMES, strict=True):
            self.addTab(page, name)
        self.tabBar().setAccessibleName("Views")
        self.timeline.restore_layout(settings.get("lanes", {}))
        self.tabBarClicked.connect(self.bring_forward)
        self.trends.level_opened.connect(self.show_timeline)
        library.focus.timeline_wanted.connect(self.show_timeline)
        library.focus.growth_wanted.connect(self._show_growth)
        library.focus.level_changed.connect(self._name_functions)
        library.changed.connect(self._follow_study)

    @property
    def current_name(self) -> str:
        return TAB_NAMES[self.currentIndex()]

    def show_timeline(self) -> None:
        """It takes the keyboard too, unless a panel has that."""
        focused = self.window().focusWidget()
        self.setCurrentWidget(self.timeline)
        if not focused or (self.isAncestorOf(focused) and not self.timeline.isAncestorOf(focused)):
            self.timeline.setFocus()

    def bring_forward(self, index: int) -> None:
        if page := self.widget(index):
            self.setCurrentWidget(page)
            page.setFocus()

    def remember(self) -> None:
        self._settings.merge("lanes", self.timeline.layout_state())

    def _show_growth(self) -> None:
        self.bring_forward(self.indexOf(self.flame))
        self.flame.show_growth()

    def _name_functions(self) -> None:
        if (study := self._library.current) and (level := self._library.focus.level):
            self.timeline.set_function_names(study.reading.function_names[level.run.index])

    def _follow_study(self) -> None:
        """A study opens on Trends, unless it is opened to be compared."""
        before, self._study = self._study, self._library.current
        is_new = self._study and self._study is not before and not self._study.analysis
        if is_new and not (before and self.currentWidget() is self.compare):
            self.bring_forward(self.indexOf(self.trends))
