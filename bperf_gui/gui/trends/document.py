"""A document's answers and chapters as cards."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLayout, QPushButton

from bperf_gui.gui.trends.cards import Card
from bperf_gui.gui.widgets.parts import button, column, grid_table, label, prose, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.plots import AnyPlot
from bperf_gui.report.document import Answer, Chapter, Document, Fact, Section
from bperf_gui.support.units import printable


class AnswerCard(Card):
    def __init__(self, answer: Answer, chart: AnyPlot | None, theme: Theme) -> None:
        super().__init__(printable(answer.kind), _gist(answer.title), theme, tone=answer.tone)
        self.answer, self._chart = answer, chart
        self._facts = QGridLayout()
        self._facts.setHorizontalSpacing(14)
        self._facts.setVerticalSpacing(4)
        self._facts.setColumnStretch(1, 1)
        self.set_facts(answer.facts)
        self._add(column(prose(printable(answer.title), "heading"), self._facts, spacing=6))
        if answer.stretch:
            stretch = button("Select the stretch", partial(self.example_wanted.emit, answer.stretch))
            self._top.addLayout(row(stretch))
        self.show_me = None
        if answer.example:
            self.show_me = button("Show me", partial(self.example_wanted.emit, answer.example), "primary")
            what = "stretch of time" if answer.example.request is None else "request"
            self.show_me.setToolTip(f"Open the timeline at a {what} that shows it")
            self._top.addLayout(row(self.show_me, margin=5))
        self.set_open(True)

    def set_facts(self, facts: list[Fact]) -> None:
        """Some take a while to work out."""
        self.answer = self.answer._replace(facts=facts)
        while (item := self._facts.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()
        for down, fact in enumerate(facts):
            self._facts.addWidget(label(fact.label, "strong"), down, 0, Qt.AlignmentFlag.AlignTop)
            self._facts.addWidget(prose(printable(fact.text)), down, 1)

    def _build(self) -> Iterator[None]:
        yield from self._add_plots([self._chart] if self._chart else [])


class ChapterCard(Card):
    """Requests and flame graphs have tabs of their own."""

    def __init__(self, chapter: Chapter, is_open: bool, theme: Theme) -> None:
        super().__init__(printable(chapter.title), _gist(chapter.gist), theme, chapter.verdict)
        self.chapter = chapter
        self.kind_buttons: dict[str, QPushButton] = {}
        self.set_open(is_open)

    def _build(self) -> Iterator[None]:
        for section in self.chapter.sections:
            texts = [label(printable(section.title), "section")] if section.title else []
            if texts := texts + [prose(printable(sentence)) for sentence in section.sentences]:
                self._add(column(*texts, spacing=4))
            yield from self._add_plots(section.plots)
            if section.table:
                rows = [list(map(printable, cells)) for cells in section.table.rows]
                table = grid_table(list(map(printable, section.table.columns)), rows, section.text_columns)
                self._add(table)
                self._add_buttons(section, table.layout())
            for note in section.notes:
                self._add(prose(printable(note), "muted"))
            yield

    def _add_buttons(self, section: Section, grid: QLayout | None) -> None:
        assert isinstance(grid, QGridLayout)
        end = grid.columnCount()
        for down, kind in enumerate(section.kinds, 1):
            self.kind_buttons[kind] = only = button("Only these", partial(self.kind_clicked.emit, kind))
            only.setToolTip("Show only this kind of request in every view and verdict")
            grid.addLayout(row(only, margin=2), down, end + 1)
        for down, example in enumerate(section.examples, 1):
            if example:
                show = button("Show one", partial(self.request_clicked.emit, example.run, example.request))
                show.setToolTip("Open the timeline at the critical path of such a request")
                grid.addLayout(row(show, margin=2), down, end)


def _gist(text: str) -> str:
    return printable(text.replace("`", ""))


class DocumentCards:
    """The appendix and the checks begin folded."""

    def __init__(self, document: Document, theme: Theme) -> None:
        self._document = document
        self.answers = [
            AnswerCard(answer, None if place else document.chart, theme)
            for place, answer in enumerate(document.answers)
        ]
        self.evidence = [ChapterCard(chapter, True, theme) for chapter in document.evidence]
        self.appendix = [ChapterCard(chapter, False, theme) for chapter in document.appendix]
        self.checks = [ChapterCard(chapter, False, theme) for chapter in document.checks]
        self.all: list[Card] = [*self.answers, *self.evidence, *self.appendix, *self.checks]
        for card in self.all:
            card.lossy_loads = set(document.lossy_loads)

    def chapter(self, wanted: str) -> ChapterCard:
        return next(
            card for card in (*self.evidence, *self.appendix, *self.checks) if card.chapter.id == wanted
        )

    def add_chapters_to(self, page: QLayout) -> None:
        for heading, cards in ("", self.evidence), ("Appendix", self.appendix), ("Other checks", self.checks):
            if heading and cards:
                page.addWidget(label(heading, "section"))
            for card in cards:
                page.addWidget(card)
