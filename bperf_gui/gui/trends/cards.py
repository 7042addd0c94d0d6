"""A card for each finding, and one for the levels themselves."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QLayout, QSizePolicy, QWidget

from bperf_gui.gui.model.yielding import reserve, workers_paused
from bperf_gui.gui.widgets.parts import OneLine, Tile, button, column, grid_table, label, panel, prose, row
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.style import VERDICT_TONES, VERDICT_WORDS, Glyph
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.inference.findings.plots import AnyPlot, Graph, Plot, StackedBars
from bperf_gui.inference.findings.wording import time_title
from bperf_gui.inference.indicator import plot_by_load
from bperf_gui.report.cells import LEVEL_COLUMNS, level_cells
from bperf_gui.report.plots.graphs import rows_of
from bperf_gui.support.units import number

_PLOT_HEIGHT_PX = 235
_GRAPH_ROW_PX, _AROUND_A_GRAPH_PX = 105, 60
_PAUSE_MS = 12
_UNTIL_PAINTED_S = 0.06


class Card(QFrame):
    """Its body is built when it is first opened, a part at a time, with pauses for the window to answer."""

    load_clicked = Signal(int)
    request_clicked = Signal(int, int)
    """The run's index, and the request's id."""

    def __init__(self, title: str, gist: str, verdict: Verdict | None, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        detected = verdict == Verdict.DETECTED
        self.setProperty("role", "alarm-card" if detected else "card")
        self.plots: list[PlotView] = []
        self.lossy_loads: set[int] = set()
        self._arrow = Glyph("right", "muted", theme)
        self._gist = OneLine(gist, "muted")
        line = row(self._arrow, margin=7)
        if verdict:
            word = label(VERDICT_WORDS[verdict], verdict.value)
            if not detected:
                word.setMinimumWidth(
                    max(map(word.fontMetrics().horizontalAdvance, VERDICT_WORDS.values())) + 6
                )
            line.addLayout(row(Glyph(verdict.value, VERDICT_TONES[verdict], theme), word, spacing=5))
        line.addWidget(OneLine(title, "heading" if detected else "strong"))
        self._gist.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        line.addWidget(self._gist, 1)
        self._gist_text = gist
        self.header = Tile(f"{VERDICT_WORDS[verdict]}: {title}" if verdict else title, line, "bare")
        self.header.clicked.connect(self._toggle)
        self._top = row(spacing=0, margin=1)
        self._top.addWidget(self.header, 1)
        self._content = column(spacing=10)
        self._content.setContentsMargins(14, 0, 14, 12)
        self.body = panel(self._content)
        self.setLayout(column(self._top, self.body, spacing=0))
        self.body.hide()
        self._steps = self._build()
        self._builder = QTimer(self, interval=_PAUSE_MS, singleShot=True)
        self._builder.timeout.connect(self._build_more)

    @property
    def is_building(self) -> bool:
        return self._builder.isActive()

    def set_open(self, opened: bool) -> None:
        self.body.setVisible(opened)
        self._gist.setText("" if opened else self._gist_text)
        self._arrow.name = "down" if opened else "right"
        self._arrow.update()
        if opened:
            reserve(_UNTIL_PAINTED_S)
            self._builder.start()

    def _toggle(self) -> None:
        self.set_open(self.body.isHidden())

    def _build(self) -> Iterator[None]:
        raise NotImplementedError

    def _build_more(self) -> None:
        with workers_paused():
            if next(self._steps, self) is not self:
                self._builder.start()
        reserve(_UNTIL_PAINTED_S)

    def _add(self, part: QWidget | QLayout) -> None:
        self._content.addLayout(column(part))

    def _add_plots(self, plots: Sequence[AnyPlot]) -> Iterator[None]:
        plots = sorted(plots, key=lambda plot: isinstance(plot, Graph))
        for view, plot in zip(plot_grid(plots, self._theme, self._add), plots, strict=True):
            yield
            view.set_plot(plot, self.lossy_loads)
            if isinstance(plot, StackedBars) and plot.loads:
                view.click_hint = "Click to open this level"
                view.point_clicked.connect(partial(self._bar_clicked, plot))
            elif isinstance(plot, Plot) and (plot.by_load or any(series.requests for series in plot.series)):
                view.click_hint = f"Click to open this {'level' if plot.by_load else 'request'}"
                view.point_clicked.connect(partial(self._point_clicked, plot))
            self.plots.append(view)
            yield

    def _bar_clicked(self, plot: StackedBars, _part: int, bar: int) -> None:
        self.load_clicked.emit(round(plot.loads[bar]))

    def _point_clicked(self, plot: Plot, series: int, point: int) -> None:
        if plot.by_load:
            self.load_clicked.emit(round(plot.series[series].x[point]))
        elif plot.series[series].requests:
            self.request_clicked.emit(*plot.series[series].requests[point])


def plot_grid(plots: Sequence[AnyPlot], theme: Theme, place: Callable[[QLayout], None]) -> Iterator[PlotView]:
    """Has `place` put the grid on its page, and then makes an empty view for each plot in turn.

    Graphs come last, and each takes a whole row.
    """
    count = sum(not isinstance(plot, Graph) for plot in plots)
    grid, across = QGridLayout(), max(min(count, 2 if count == 4 else 3), 1)
    grid.setHorizontalSpacing(18)
    grid.setVerticalSpacing(12)
    cells = [(*divmod(index, across), 1, _PLOT_HEIGHT_PX) for index in range(count)]
    cells += [
        (count + index, 0, across, _GRAPH_ROW_PX * rows_of(plot) + _AROUND_A_GRAPH_PX)
        for index, plot in enumerate(plots[count:])
        if isinstance(plot, Graph)
    ]
    for down, left, _, height in cells:
        grid.setColumnStretch(left, 1)
        grid.setRowMinimumHeight(down, height)
    place(grid)
    for down, left, width, height in cells:
        view = PlotView(theme)
        view.setFixedHeight(height)
        grid.addWidget(view, down, left, 1, width)
        yield view


class FindingCard(Card):
    example_wanted = Signal(object)

    def __init__(self, finding: Finding, theme: Theme) -> None:
        super().__init__(finding.headline, finding.summary.replace("`", ""), finding.verdict, theme)
        self.finding = finding
        self.show_me = None
        if finding.example and finding.verdict == Verdict.DETECTED:
            self.show_me = button("Show me", self._show_example, "primary")
            what = "stretch of time" if finding.example.request is None else "request"
            self.show_me.setToolTip(f"Open the timeline at a {what} that shows it")
            self._top.addLayout(row(self.show_me, margin=5))
        self.set_open(finding.verdict == Verdict.DETECTED)

    def _show_example(self) -> None:
        self.example_wanted.emit(self.finding)

    def _build(self) -> Iterator[None]:
        finding = self.finding
        self._add(prose(finding.summary))
        yield from self._add_plots(finding.plots)
        if finding.verdict == Verdict.DETECTED:
            title = label("Remedy", "strong")
            title.setAlignment(Qt.AlignmentFlag.AlignTop)
            line = row(title, spacing=12, margin=9)
            line.addWidget(prose(finding.remedy), 1)
            self._add(panel(line, "advice"))
        else:
            self._add(label(f"This indicator looks for: {finding.antipattern}.", "muted", wrap=True))
        if finding.evidence:
            sentences = [prose(sentence) for sentence in finding.evidence]
            self._add(column(label("Evidence", "section"), *sentences, spacing=4))
        yield
        if finding.checks:
            checks = [
                [check.what, check.measured, check.needed, "✓ met" if check.met else "✗ not met"]
                for check in finding.checks
            ]
            self._add(grid_table(["Condition", "Measured", "Needed", "Result"], checks))
            yield
        if finding.table:
            self._add(grid_table(*finding.table))


class LevelsCard(Card):
    """How the program scales, whatever the verdicts are."""

    def __init__(self, analysis: Analysis, theme: Theme) -> None:
        super().__init__("Load levels", "Latency and throughput at each load.", None, theme)
        self._levels = analysis.levels

    def _build(self) -> Iterator[None]:
        served = [(level, latency) for level in self._levels if (latency := level.succeeded.latency)]
        if len(served) > 1:
            levels = [level for level, _ in served]
            times = {"mean": [r.mean for _, r in served], "95th percentile": [r.p95 for _, r in served]}
            rates = {"measured": [level.succeeded.throughput for level in levels]}
            yield from self._add_plots(
                [
                    plot_by_load(time_title(levels[-1].has_arrivals), "ms", levels, dict(times)),
                    plot_by_load("Throughput", "Requests/s", levels, dict(rates)),
                ]
            )
        rows = []
        for level in self._levels:
            lost = number(level.lost_events) if level.lost_events else "some" if level.has_gaps else "none"
            rows.append([*level_cells(level), lost])
        columns = ["Load", *LEVEL_COLUMNS, "Lost events"]
        self._add(grid_table(columns, rows))
