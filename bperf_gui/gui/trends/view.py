"""The Trends tab."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QWidget

from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import Library, OpenStudy
from bperf_gui.gui.trends.document import DocumentCards
from bperf_gui.gui.trends.predictions import PredictionCard
from bperf_gui.gui.widgets.messages import COMPILING, JobBar, notice
from bperf_gui.gui.widgets.parts import OneLine, Page, button, centred, column, label, menu_text, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.measures.runs_of_sends import SendRuns
from bperf_gui.report.content.answers import answers_of
from bperf_gui.report.content.material import gain_of
from bperf_gui.report.content.study import study_document
from bperf_gui.report.document import Document
from bperf_gui.report.overview.study import overview_of
from bperf_gui.support.notices import OtherSender
from bperf_gui.support.units import printable

_WARNINGS_AT_FIRST = 2
_SHOWN_ZOOMED_OUT = {"ramp"}
"""Findings that show only in a view of many requests."""


class TrendsView(Page):
    level_opened = Signal()
    """The user has asked for a level's timeline."""

    def __init__(self, library: Library, theme: Theme) -> None:
        super().__init__()
        self.cards: DocumentCards | None = None
        self.predictions: PredictionCard | None = None
        self._library, self._theme = library, theme
        self._shown: Analysis | OpenStudy | None = None
        library.changed.connect(self._refresh)

    def _refresh(self) -> None:
        shown = self._library.analysis or self._library.current
        if shown is self._shown:
            return
        self._shown, self.cards, self.predictions = shown, None, None
        if isinstance(shown, Analysis):
            self.fill(self._findings(shown))
        else:
            self.fill(centred(column(_Loading(self._library)), 460) if shown else column())

    def _findings(self, analysis: Analysis) -> QLayout:
        document = study_document(analysis)
        self.cards = cards = DocumentCards(document, self._theme)
        heading = row(OneLine(printable(document.title), "title"), spacing=12)
        heading.addWidget(OneLine(printable(document.scope), "muted"), 1)
        page = column(heading, cards.answers[0], spacing=6)
        page.setContentsMargins(16, 8, 12, 16)
        notices = column(spacing=6)
        self._add_notices(analysis, document, notices)
        page.insertLayout(1, notices)
        for answer in cards.answers[1:]:
            page.addWidget(answer)
        if analysis.limit and analysis.levels[1:]:
            self.predictions = PredictionCard(analysis, self._library.jobs, self._theme)
            self.predictions.lossy_loads = set(document.lossy_loads)
            page.addWidget(self.predictions)
            self._library.jobs.start(
                "Predicting", lambda _: gain_of(analysis), partial(self._show_gain, analysis)
            )
        cards.add_chapters_to(page)
        page.addStretch(1)
        for card in cards.all:
            card.load_clicked.connect(self._show_load)
            card.request_clicked.connect(self._show_request)
            card.kind_clicked.connect(self._show_kind)
        for answer in cards.answers:
            answer.example_wanted.connect(
                partial(self._show, zoomed_out=answer.answer.id in _SHOWN_ZOOMED_OUT)
            )
        return page

    def _show_gain(self, analysis: Analysis, job: Job) -> None:
        if job.result and self.cards and self._shown is analysis:
            answers = answers_of(analysis, overview_of(analysis), job.result.answer, None)
            for card, answer in zip(self.cards.answers, answers, strict=True):
                card.set_facts(answer.facts)

    def _add_notices(self, analysis: Analysis, document: Document, page: QLayout) -> None:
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
        warnings = [
            printable(said)
            for said in (*document.cautions, *document.warnings)
            if not isinstance(said, offered)
        ]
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

    def _show(self, example: Example, zoomed_out: bool = False) -> None:
        self._library.visit(example.run, partial(self._library.focus.show_example, example, zoomed_out))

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
