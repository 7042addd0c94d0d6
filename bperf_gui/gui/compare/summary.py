"""What a change did: the cards of the comparison's report."""

from PySide6.QtCore import Signal

from bperf_gui.gui.trends.document import DocumentCards
from bperf_gui.gui.widgets.messages import notice
from bperf_gui.gui.widgets.parts import Page, column
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.comparison.studies import Comparison, LevelChange
from bperf_gui.report.content.comparison import comparison_document
from bperf_gui.support.units import printable


class SummaryPage(Page):
    load_clicked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.cards: DocumentCards | None = None
        self._levels: list[LevelChange] | None = None
        self._level: LevelChange | None = None

    def show_comparison(self, comparison: Comparison | None, level: LevelChange | None) -> None:
        """`level` is the one whose time is taken apart."""
        if not comparison:
            if self.cards:
                self.fill(column())
            self.cards = self._levels = None
            return
        document = comparison_document(comparison, level)
        # A prediction arrives later, in a copy of the comparison that has the same levels.
        if self.cards and comparison.levels is self._levels and level is self._level:
            if (facts := document.answers[0].facts) != self.cards.answers[0].answer.facts:
                self.cards.answers[0].set_facts(facts)
            return
        self._levels, self._level, self.cards = comparison.levels, level, DocumentCards(document, self._theme)
        page = column(*self.cards.answers, spacing=6)
        page.setContentsMargins(16, 4, 12, 16)
        if warnings := [*document.cautions, *document.warnings]:
            page.addWidget(notice("\n".join(map(printable, warnings)), self._theme))
        self.cards.add_chapters_to(page)
        page.addStretch(1)
        for card in self.cards.all:
            card.load_hint = "Click to see both timelines at this load"
            card.load_clicked.connect(self.load_clicked)
        self.fill(page)
