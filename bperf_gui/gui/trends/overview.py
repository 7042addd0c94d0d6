"""The overview's cards."""

from collections.abc import Iterator

from bperf_gui.gui.trends.cards import Card
from bperf_gui.gui.widgets.parts import column, grid_table, label, prose
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.overview.section import Section
from bperf_gui.inference.overview.study import Overview
from bperf_gui.support.units import printable

_WITH_THE_GIST = {"resources", "wait-for"}


class SectionsCard(Card):
    def __init__(self, title: str, gist: str, sections: list[Section], theme: Theme) -> None:
        super().__init__(title, printable(gist.replace("`", "")), None, theme)
        self._sections = sections

    def _build(self) -> Iterator[None]:
        for section in self._sections:
            if section.is_drawn:
                yield from self._add_plots(section.plots)
                continue
            sentences = [prose(printable(sentence)) for sentence in section.sentences]
            self._add(column(label(section.title, "section"), *sentences, spacing=4))
            yield from self._add_plots(section.plots)
            if section.table:
                rows = [[printable(cell) for cell in cells] for cells in section.table.rows]
                self._add(grid_table(section.table.columns, rows, section.text_columns))
            yield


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


def overview_cards(overview: Overview, analysis: Analysis, theme: Theme) -> list[Card]:
    """The overview itself, and then those with its details. A finding is not to lie far below it."""
    shown = [section for section in overview.sections if section.plots or not section.is_drawn]
    first = [section for section in shown if section.id in _WITH_THE_GIST and not analysis.detected]
    title = "Overview" + f", at load {overview.level.load}" * (len(analysis.levels) > 1)
    cards: list[Card] = [OverviewCard(overview, title, first, theme)]
    if rest := [section for section in shown if section not in first]:
        cards.append(SectionsCard("Resources", ". ".join(one.title for one in rest) + ".", rest, theme))
        cards[-1].set_open(not overview.section("time"))
    return cards
