"""Statistics of the selected range, else of the selected request's time, else of the whole trace."""

import numpy as np
from PySide6.QtWidgets import QCheckBox, QTabBar, QWidget

from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.model.focus import Focus, OpenLevel
from bperf_gui.gui.tables.histogram import Histogram
from bperf_gui.gui.tables.measure import Measure, Scope
from bperf_gui.gui.tables.measures import MEASURES
from bperf_gui.gui.tables.panel import TablePanel
from bperf_gui.gui.tables.sheet import Sheet
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import duration, printable


class StatisticsView(TablePanel):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__("Statistics", focus, theme, parent)
        self.topics = QTabBar(self, drawBase=False, expanding=False)
        self.topics.setAccessibleName("Kind of statistics")
        for title in MEASURES:
            self.topics.addTab(title)
        self.only_program = QCheckBox("Only the program", self)
        self.only_program.setChecked(True)
        self.lead_with(self.topics, self.only_program)
        self.strip.setContentsMargins(6, 2, 4, 0)
        self.histogram = Histogram(self)
        self.body.addWidget(self.histogram, 2)
        self._asked: tuple[str, Scope] | None = None
        self._measure: Measure | None = None
        self.topics.currentChanged.connect(self.refresh)
        self.only_program.toggled.connect(self.refresh)
        self.table.chosen.connect(self._choose)
        self.table.reached.connect(self._choose)
        self.forget()

    def forget(self) -> None:
        self._asked = self._measure = None
        super().forget()
        self._draw_histogram()

    def follow(self) -> None:
        if not (level := self.focus.level):
            return
        process = level.behaviour.subject.process
        self.only_program.setVisible(process is not None)
        self.only_program.setText(f"Only {printable(process or '').replace('&', '&&')}")
        words, start, end = self._stretch(level)
        topic = list(MEASURES)[self.topics.currentIndex()]
        request = None if self.focus.selection.range else self.focus.selection.request
        only_program = self.only_program.isChecked() and process is not None
        scope = Scope(level.behaviour, start, end, only_program, request)
        losses = level.trace.losses
        lost = ((losses["start"] < end) & (losses["end"] > start)).any()
        self.say(f"{words}; events were lost in it" if lost else words)
        if (topic, scope) == self._asked:
            self._mark()
            return

        def measure(progress: Progress) -> Measure:
            progress.check()
            return MEASURES[topic](scope)

        self._asked = topic, scope
        self.worker.start(measure, self._show)
        if self.worker.busy:
            self._show(Measure(Sheet(why_empty="Counting…")))

    def recolour(self) -> None:
        self._draw_histogram()

    def _stretch(self, level: OpenLevel) -> tuple[str, int, int]:
        selection, trace = self.focus.selection, level.trace
        if selection.range:
            start, end = sorted(selection.range)
            return f"Selected range: {duration(end - start)} from {exact_time(trace, start)}", start, end
        if selection.request is not None:
            request = level.behaviour.requests[selection.request]
            start, end = level.behaviour.life(selection.request)
            return f"During request {request['id']}: {duration(end - start)}", start, end
        return f"Whole trace: {duration(trace.end_ns - trace.start_ns)}", trace.start_ns, trace.end_ns

    def _show(self, measure: Measure) -> None:
        self._measure = measure
        self.table.show_sheet(measure.sheet)
        self._mark()
        self._draw_histogram()

    def _mark(self) -> None:
        """Selects the row of the selected thread or lock."""
        for part, values in self._measure.marks.items() if self._measure else ():
            wanted = getattr(self.focus.selection, part)
            rows = [] if wanted is None else np.flatnonzero(values == wanted).tolist()
            if self.table.current_row not in rows:
                self.table.reveal(rows[0] if rows else None)

    def _choose(self, row: int) -> None:
        if self._measure and self._measure.selects:
            self.focus.amend(**self._measure.selects(row))
        self._draw_histogram()

    def _draw_histogram(self) -> None:
        histograms = self._measure.histograms if self._measure and self._measure.sheet.size else None
        self.histogram.setVisible(bool(histograms))
        if histograms:
            self.histogram.show_counts(histograms, self.table.current_row, self.theme.colours)
