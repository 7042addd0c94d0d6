"""What a change did, in words, plots and tables."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from bperf_gui.gui.trends.cards import plot_grid
from bperf_gui.gui.widgets.messages import notice
from bperf_gui.gui.widgets.parts import Page, column, grid_table, label, panel, row
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.style import VERDICT_WORDS
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.comparison.kind_changes import kind_changes, kinds_table
from bperf_gui.inference.comparison.studies import Change, Comparison, LevelChange
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.inference.findings.plots import Plot
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.report.cells import moved_cells
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE
from bperf_gui.support.units import milliseconds, number, percent, printable

_DIRECTIONS = {"faster": "▼ faster", "slower": "▲ slower", "same": "same"}


class SummaryPage(Page):
    load_clicked = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.plots: list[PlotView] = []
        self._path: tuple[LevelChange | None, QWidget] | None = None

    def set_comparison(self, comparison: Comparison | None) -> None:
        self.plots, self._path = [], None
        self._predicted = label("", wrap=True)
        self._predicted.hide()
        page = column(spacing=8)
        page.setContentsMargins(16, 4, 12, 16)
        if comparison:
            page.addWidget(label(printable(comparison.summary), "heading", wrap=True))
            page.addWidget(self._predicted)
            if regressions := comparison.regressions:
                page.addWidget(notice(printable(f"Regression: {'; '.join(regressions)}."), self._theme))
            if comparison.levels and (reasons := comparison.blind_spots):
                page.addWidget(notice(printable(f"Cannot tell: {'; '.join(reasons)}."), self._theme))
            if comparison.warnings:
                page.addWidget(notice("\n".join(map(printable, comparison.warnings)), self._theme))
            if comparison.levels:
                page.addWidget(self._plots(comparison))
                page.addWidget(_card("Latency", _changes(comparison.levels)))
            if comparison.top and (kinds := kinds_table(kind_changes(comparison))):
                title = f"Each kind of request, at load {comparison.top.load}"
                rows = [list(map(printable, cells)) for cells in kinds.rows]
                page.addWidget(_card(title, grid_table(kinds.columns, rows)))
            self._lower = row(_card("Verdicts", _verdicts(comparison.findings)))
            self._path = None, QWidget()
            self._lower.addWidget(self._path[1])
            self._lower.setStretch(0, 1)
            page.addLayout(self._lower)
            page.addStretch(1)
        self.fill(page)

    def show_prediction(self, sentence: str) -> None:
        self._predicted.setText(printable(sentence))
        self._predicted.show()

    def show_path(self, level: LevelChange) -> None:
        if self._path and self._path[0] is not level:
            self._path[1].hide()
            self._path[1].deleteLater()
            self._path = (
                level,
                _card(f"Where the time moved, at load {level.load}", _path(level)),
            )
            self._lower.addWidget(self._path[1], 1)

    def _plots(self, comparison: Comparison) -> QFrame:
        content, plots = column(margin=12), comparison.plots
        lossy = {
            level.load for level in (*comparison.before.levels, *comparison.after.levels) if level.has_gaps
        }
        for view, plot in zip(plot_grid(plots, self._theme, content.addLayout), plots, strict=True):
            view.set_plot(plot, lossy)
            view.click_hint = "Click to see both timelines at this load"
            view.point_clicked.connect(partial(self._point_clicked, plot))
            self.plots.append(view)
        return panel(content, "card")

    def _point_clicked(self, plot: Plot, series: int, point: int) -> None:
        self.load_clicked.emit(round(plot.series[series].x[point]))


def _card(title: str, content: QWidget | QLayout) -> QFrame:
    return panel(column(label(title, "strong"), content, None, spacing=4, margin=12), "card")


def _verdicts(findings: list[tuple[Finding, Finding]]) -> QFrame:
    titles = {indicator.id: indicator.title for indicator in all_indicators()}

    def word(finding: Finding) -> str:
        blamed = "".join(f": {printable(blame.name)}" for blame in finding.resources[:1])
        return "▲ " * (finding.verdict == Verdict.DETECTED) + VERDICT_WORDS[finding.verdict] + blamed

    rows = [[titles[before.id], word(before), word(after)] for before, after in findings]
    return grid_table(["Indicator", "Before", "After"], rows, text_columns=3)


def _changes(levels: list[LevelChange]) -> QLayout:
    def cells(change: Change) -> list[str]:
        within = " ({} to {})".format(*map(number, change.interval)) if change.interval else ""
        times = f"{milliseconds(change.before_ms)} → {milliseconds(change.after_ms)}"
        return [times, f"×{number(change.ratio)}{within}", _DIRECTIONS[change.direction]]

    rows = [
        [
            level.label,
            *cells(level.mean),
            *cells(level.tail),
        ]
        for level in levels
    ]
    note = (
        "In brackets: the ratio's 95% interval. "
        f"A change counts only if all of it lies more than {percent(RUN_TO_RUN_NOISE)} from 1."
    )
    table = grid_table(["Load", "Mean", "Ratio", "Change", "95th percentile", "Ratio", "Change"], rows)
    return column(table, label(note, "muted", wrap=True))


def _path(level: LevelChange) -> QFrame:
    rows = [list(map(printable, cells)) for cells in moved_cells(level)]
    return grid_table(["For each request", "Before", "After", "Change"], rows)
