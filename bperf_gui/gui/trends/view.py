"""The Trends tab."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QWidget

from bperf_gui.behaviour.requests.rules import RULE_WORDS
from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import Library, OpenStudy
from bperf_gui.gui.trends.cards import Card, FindingCard, LevelsCard
from bperf_gui.gui.trends.incidents import IncidentCard
from bperf_gui.gui.trends.overview import overview_cards
from bperf_gui.gui.trends.predictions import PredictionCard
from bperf_gui.gui.widgets.messages import COMPILING, JobBar, notice
from bperf_gui.gui.widgets.parts import OneLine, Page, button, centred, column, label, menu_text, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Example, Finding, Verdict
from bperf_gui.inference.measures.runs_of_sends import SendRuns
from bperf_gui.report.overview.study import Overview, overview_of
from bperf_gui.support.notices import OtherSender
from bperf_gui.support.units import number, plural, printable

_WARNINGS_AT_FIRST = 2
_SHOWN_ZOOMED_OUT = {"ramp"}
"""Findings that show only in a view of many requests."""


class TrendsView(Page):
    level_opened = Signal()
    """The user has asked for a level's timeline."""

    def __init__(self, library: Library, theme: Theme) -> None:
        super().__init__()
        self.cards: list[Card] = []
        """The detected findings, the levels, the other findings, the overview's, and the incidents."""
        self.overview: Card | None = None
        self.predictions: PredictionCard | None = None
        self._library, self._theme = library, theme
        self._shown: Analysis | OpenStudy | None = None
        library.changed.connect(self._refresh)

    def _refresh(self) -> None:
        shown = self._library.analysis or self._library.current
        if shown is self._shown:
            return
        self._shown, self.cards, self.overview, self.predictions = shown, [], None, None
        if isinstance(shown, Analysis):
            self.fill(self._findings(shown))
        else:
            self.fill(centred(column(_Loading(self._library)), 460) if shown else column())

    def _findings(self, analysis: Analysis) -> QLayout:
        assert self._library.current
        overview = overview_of(analysis)
        heading = column(
            label(printable(_headline(analysis, overview)), "title", wrap=True),
            label(
                printable(_basis(analysis, self._library.current.reading.options.split)), "muted", wrap=True
            ),
            spacing=3,
        )
        for finding in analysis.detected[:1]:
            # Repeat the summary: the finding's card lies below the overview, off a small screen.
            line = row()
            said = f"{finding.summary}\nRemedy: {finding.remedy}" if finding.remedy else finding.summary
            line.addWidget(label("\n".join(map(printable, said.replace("`", "").split("\n"))), wrap=True), 1)
            if finding.example:
                line.addWidget(button("Show me", partial(self._show_example, finding), "primary"))
            heading.insertLayout(1, line)
        page = column(heading, spacing=6)
        page.setContentsMargins(16, 12, 12, 16)
        page.addSpacing(2)
        self._add_notices(analysis, page)
        findings = [FindingCard(finding, self._theme) for finding in analysis.findings]
        for card in findings:
            card.example_wanted.connect(self._show_example)
        detected, others = findings[: len(analysis.detected)], findings[len(analysis.detected) :]
        self.overview, *details = overview_cards(overview, analysis, self._theme)
        for detail in details:
            detail.kind_clicked.connect(self._show_kind)
        levels = LevelsCard(analysis, self._theme)
        levels.set_open(not analysis.detected and len(analysis.levels) > 1)
        incidents = [IncidentCard(*pair, len(analysis.runs) > 1, self._theme) for pair in analysis.incidents]
        for incident in incidents:
            incident.example_wanted.connect(self._show)
        self.cards = [*detected, levels, *others, self.overview, *details, *incidents]
        for one in (*incidents, self.overview, *detected, *details, levels, *others):
            if one in others[:1]:
                page.addWidget(label("Other indicators" if analysis.detected else "Indicators", "section"))
            one.lossy_loads = {level.load for level in analysis.levels if level.has_gaps}
            one.load_clicked.connect(self._show_load)
            one.request_clicked.connect(self._show_request)
            page.addWidget(one)
            if isinstance(one, FindingCard) and one.finding.resources:
                self.predictions = PredictionCard(analysis, self._library.jobs, self._theme)
                self.predictions.lossy_loads = one.lossy_loads
                page.addWidget(self.predictions)
        page.addStretch(1)
        return page

    def _add_notices(self, analysis: Analysis, page: QLayout) -> None:
        assert self._library.current
        reanalyse = self._library.reanalyse
        if analysis.can_split:
            text = "The load varies within this trace. Divide it into levels to see a trend."
            offer = "Split into levels", partial(reanalyse, split=True)
            page.addWidget(notice(text, self._theme, offer, warning=False))
        elif self._library.current.reading.options.split:
            text = "This is one trace, divided into levels by the load that is offered."
            page.addWidget(
                notice(text, self._theme, ("Undo", partial(reanalyse, split=False)), warning=False)
            )
        if analysis.kind:
            text = printable(f"Every view and verdict is of these requests alone: {analysis.kind}")
            page.addWidget(
                notice(text, self._theme, ("Show all", partial(reanalyse, kind=None)), warning=False)
            )
        sender = _other_sender(analysis)
        offered = OtherSender if sender else ()
        warnings = [printable(one) for one in analysis.warnings if not isinstance(one, offered)]
        if sender:
            text = printable(f"Another program, {sender}, makes runs of small sends.")
            offer = (
                menu_text(printable(f"Analyse {sender}")),
                partial(reanalyse, process=sender, requests=None),
            )
            page.addWidget(notice(text, self._theme, offer, warning=False))
        if len(warnings) > _WARNINGS_AT_FIRST:
            whole = notice("\n".join(warnings), self._theme)

            def show_all() -> None:
                first.hide()
                whole.show()

            first = notice(warnings[0], self._theme, (f"{len(warnings) - 1} more", show_all))
            page.addWidget(first)
            page.addWidget(whole)
            whole.hide()
        elif warnings:
            page.addWidget(notice("\n".join(warnings), self._theme))

    def _show_example(self, finding: Finding) -> None:
        assert finding.example
        show = partial(self._library.focus.show_example, finding.example, finding.id in _SHOWN_ZOOMED_OUT)
        self._library.visit(finding.example.run, show)

    def _show(self, example: Example) -> None:
        self._library.visit(example.run, partial(self._library.focus.show_example, example))

    def _show_request(self, run: int, request: int) -> None:
        self._show(Example(run, request, 0, 0, ("path",)))

    def _show_kind(self, name: str) -> None:
        self._library.reanalyse(kind=name)

    def _show_load(self, load: int) -> None:
        assert isinstance(self._shown, Analysis)
        for level in self._shown.levels:
            if level.load == load:
                self._library.visit(level.main.index)
                self.level_opened.emit()


def _other_sender(analysis: Analysis) -> str | None:
    """With nothing detected, the wrong end of a connection may have been chosen."""
    measures = [] if analysis.detected else analysis.levels[-1].main.measures.values()
    return next((measure.elsewhere for measure in measures if isinstance(measure, SendRuns)), None)


def _headline(analysis: Analysis, overview: Overview) -> str:
    if names := list(dict.fromkeys(finding.antipattern for finding in analysis.detected)):
        return f"{analysis.name}: {', '.join(names)}"
    if overview.headline:
        return f"{analysis.name}: {overview.headline}"
    if all(finding.verdict == Verdict.CANNOT_TELL for finding in analysis.findings):
        return f"{analysis.name}: too little was recorded to tell"
    unknown = sum(finding.verdict == Verdict.CANNOT_TELL for finding in analysis.findings)
    doubt = f", but {unknown} of {len(analysis.findings)} indicators cannot tell" if unknown else ""
    return f"{analysis.name}: no antipattern detected{doubt}"


def _basis(analysis: Analysis, is_split: bool) -> str:
    loads = [level.load for level in analysis.levels]
    span = f"load {loads[0]}" if len(loads) == 1 else f"{len(loads)} loads from {loads[0]} to {loads[-1]}"
    requests = plural(sum(level.requests for level in analysis.levels), "request")
    rule = RULE_WORDS.get(analysis.request_rule, analysis.request_rule)
    chosen = f" B-Perf chose the {' and the '.join(analysis.chosen)}." if analysis.chosen else ""
    # The levels of a split trace each count all of its events.
    events = number(analysis.runs[0].events if is_split else sum(run.events for run in analysis.runs))
    if not any(level.requests for level in analysis.levels):
        return f"{events} events, with no request ({rule}) of {analysis.process or 'any process'}.{chosen}"
    return (
        f"{requests} ({rule}) of {analysis.process or 'all processes'} at {span}, in {events} events.{chosen}"
    )


class _Loading(QWidget):
    def __init__(self, library: Library) -> None:
        super().__init__()
        study = library.current
        assert study
        self._library = library
        self._doing, self._note = OneLine("Starting", "muted"), label("", wrap=True)
        self._note.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        bar = JobBar(lambda: study.job)
        bar.ticked.connect(self._describe)
        cancel = button("Cancel", partial(library.close, study))
        title = OneLine(printable(f"Analysing {study.name}"), "title")
        self.setLayout(column(title, bar, row(self._doing, None, cancel), self._note, spacing=10))

    def _describe(self, job: Job) -> None:
        self._doing.setText(printable(job.doing))
        if level := self._library.focus.level:
            self._note.setText(f"Load {level.run.load} is ready: the Timeline tab shows it meanwhile.")
        elif job.compiling:
            self._note.setText(COMPILING)
