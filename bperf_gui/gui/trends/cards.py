"""A card that folds, and the plots on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QLayout, QSizePolicy, QWidget

from bperf_gui.gui.model.yielding import reserve, workers_paused
from bperf_gui.gui.widgets.parts import OneLine, Tile, column, label, panel, row
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.style import VERDICT_TONES, Glyph
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.inference.findings.plots import AnyPlot, Graph, Plot, StackedBars
from bperf_gui.report.document import VERDICT_WORDS, Tone
from bperf_gui.report.plots.graphs import rows_of

_PLOT_HEIGHT_PX = 235
_GRAPH_ROW_PX, _AROUND_A_GRAPH_PX = 105, 60
_PAUSE_MS = 12
_UNTIL_PAINTED_S = 0.06
_LOOKS = {Tone.ALARM: Verdict.DETECTED, Tone.GOOD: Verdict.NOT_DETECTED, Tone.MUTED: Verdict.CANNOT_TELL}


class Card(QFrame):
    """Its body is built when it is first opened, a part at a time, with pauses for the window to answer."""

    load_clicked = Signal(int)
    request_clicked = Signal(int, int)
    """The run's index, and the request's id."""
    example_wanted = Signal(object)
    kind_clicked = Signal(str)
    """Its name."""

    def __init__(
        self, title: str, gist: str, theme: Theme, verdict: Verdict | None = None, tone: Tone | None = None
    ) -> None:
        """An indicator's card has a `verdict`, and an answer's a `tone`."""
        super().__init__()
        self._theme = theme
        self.setProperty("role", "alarm-card" if tone == Tone.ALARM else "card")
        self.plots: list[PlotView] = []
        self.lossy_loads: set[int] = set()
        self.load_hint = "Click to open this level"
        self._arrow = Glyph("right", "muted", theme)
        self._gist = OneLine(gist, "muted")
        line = row(self._arrow, margin=7)
        if verdict:
            word = label(VERDICT_WORDS[verdict], verdict.value)
            word.setMinimumWidth(max(map(word.fontMetrics().horizontalAdvance, VERDICT_WORDS.values())) + 6)
            line.addLayout(row(Glyph(verdict.value, VERDICT_TONES[verdict], theme), word, spacing=5))
        if tone:
            line.addWidget(Glyph(_LOOKS[tone].value, tone.value, theme))
        line.addWidget(OneLine(title, _LOOKS[tone].value if tone else "strong"))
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
        if not plots:
            return
        plots = sorted(plots, key=lambda plot: isinstance(plot, Graph))
        for view, plot in zip(plot_grid(plots, self._theme, self._add), plots, strict=True):
            yield
            view.set_plot(plot, self.lossy_loads)
            if isinstance(plot, StackedBars) and plot.loads:
                view.click_hint = self.load_hint
                view.point_clicked.connect(partial(self._bar_clicked, plot))
            elif isinstance(plot, Plot) and (plot.by_load or any(series.requests for series in plot.series)):
                view.click_hint = self.load_hint if plot.by_load else "Click to open this request"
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
