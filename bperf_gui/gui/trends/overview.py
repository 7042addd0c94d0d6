"""The overview's cards."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLayout, QPushButton

from bperf_gui.gui.trends.cards import Card
from bperf_gui.gui.widgets.parts import button, column, grid_table, label, prose, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.analysis import Analysis
from bperf_gui.report.overview.section import Section
from bperf_gui.report.overview.study import Overview
from bperf_gui.support.units import printable

_WITH_THE_GIST = {"resources", "wait-for"}
_OF_REQUESTS = {"endpoints", "queries", "kinds", "held-up", "slow", "failed-calls"}


class SectionsCard(Card):
    kind_clicked = Signal(str)
    """Its name."""

    def __init__(self, title: str, gist: str, sections: list[Section], theme: Theme) -> None:
        super().__init__(title, printable(gist.replace("`", "")), None, theme)
        self._sections = sections
        self.kind_buttons: dict[str, QPushButton] = {}

    def _build(self) -> Iterator[None]:
        for section in self._sections:
            if section.is_drawn:
                yield from self._add_plots(section.plots)
                continue
            sentences = [prose(printable(sentence)) for sentence in section.sentences]
            self._add(column(label(section.title, "section"), *sentences, spacing=4))
            if section.table:
                rows = [[printable(cell) for cell in cells] for cells in section.table.rows]
                self._add(table := grid_table(section.table.columns, rows, section.text_columns))
                self._add_buttons(section, table.layout())
            yield
            yield from self._add_plots(section.plots)

    def _add_buttons(self, section: Section, grid: QLayout | None) -> None:
        assert isinstance(grid, QGridLayout)
        end = grid.columnCount()
        for down, kind in enumerate(section.kinds, 1):
            self.kind_buttons[kind] = only = button("Only these", partial(self.kind_clicked.emit, kind))
            only.setToolTip("Show only this kind of request in every view and verdict")
            grid.addLayout(row(only, margin=2), down, end + 1)
        for down, example in enumerate(section.examples, 1):
            if not example:
                continue
            show = button("Show one", partial(self.request_clicked.emit, example.run, example.request))
            show.setToolTip("Open the timeline at the critical path of such a request")
            grid.addLayout(row(show, margin=2), down, end)


class OverviewCard(SectionsCard):
    """What goes on, whatever the verdicts are."""

    def __init__(self, overview: Overview, title: str, sections: list[Section], theme: Theme) -> None:
        super().__init__(title, " ".join(overview.sentences), sections, theme)
        self.overview = overview
        self.set_open(True)

    def _build(self) -> Iterator[None]:
        self._add(prose(printable(" ".join(self.overview.sentences))))
        yield from self._add_plots(self.overview.plots)
        yield from super()._build()


def overview_cards(overview: Overview, analysis: Analysis, theme: Theme) -> list[SectionsCard]:
    """The overview's card, and then its details. With a finding below it, the first card stays short."""
    shown = [section for section in overview.sections if section.plots or not section.is_drawn]
    first = [section for section in shown if section.id in _WITH_THE_GIST and not analysis.detected]
    title = "Overview" + f", at load {overview.level.load}" * (len(analysis.levels) > 1)
    cards: list[SectionsCard] = [OverviewCard(overview, title, first, theme)]
    if clients := overview.section("clients"):
        shown.remove(clients)
        cards.append(SectionsCard("Clients", "The load tester's figures beside ours.", [clients], theme))
        cards[-1].set_open(True)
    if own := [section for section in shown if section.id in _OF_REQUESTS]:
        cards.append(SectionsCard("Requests", _titles(own), own, theme))
        cards[-1].set_open(bool(overview.level.main.names) or len(overview.kinds) > 1)
    if rest := [section for section in shown if section not in (*first, *own)]:
        cards.append(SectionsCard("Resources", _titles(rest), rest, theme))
        cards[-1].set_open(not overview.section("time"))
    return cards


def _titles(sections: list[Section]) -> str:
    return " ".join(f"{section.title}." for section in sections)
