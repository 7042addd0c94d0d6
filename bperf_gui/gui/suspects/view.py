"""The ranking of suspects, beside the plot of the chosen one."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QHeaderView, QSplitter, QStackedLayout, QTableView, QWidget

from bperf_gui.behaviour.projections.entities import FUNCTION, LOCK, SYSCALL
from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.suspects.table import SuspectsTable
from bperf_gui.gui.tables.view import CELL_STYLE
from bperf_gui.gui.widgets.parts import column, label, panel, row, tip
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.suspects.model import Ranking, Suspect
from bperf_gui.inference.suspects.ranking import PLOTS_OF_A_KIND
from bperf_gui.report.suspects import COLUMNS, HOW_TO_READ, summary
from bperf_gui.support.units import printable

_KIND_NAMES = {FUNCTION: "Functions", SYSCALL: "System calls", LOCK: "Locks"}
_ROWS_THAT_SET_WIDTHS = 30


class SuspectsView(QWidget):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._focus = focus
        self._ranking: Ranking | None = None
        self.current: Suspect | None = None

        self.message = label("", "muted", wrap=True)
        self.headline = label("", "strong", wrap=True)
        self.guide = label("", "muted", wrap=True)
        self.notes = label("", "muted", wrap=True)
        self.kinds = QComboBox()
        self.kinds.setAccessibleName("Kind of suspect")
        self.kinds.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._model = SuspectsTable(theme, self)
        self.table = _table_of(self._model)
        self.plot = PlotView(theme)
        self.plot.click_hint = "Click to see this request in the timeline"
        self.no_plot = label(
            f"Only the first {PLOTS_OF_A_KIND} of each kind are plotted.", "muted", wrap=True
        )
        for centred in self.message, self.no_plot:
            centred.setAlignment(Qt.AlignmentFlag.AlignCenter)

        sides = QSplitter()
        sides.setChildrenCollapsible(False)
        sides.setHandleWidth(8)
        sides.addWidget(self.table)
        sides.addWidget(panel(column(self.plot, self.no_plot, margin=8), "card"))
        sides.setSizes([5600, 4400])
        top = row(column(self.headline, self.guide, spacing=2), column(self.kinds, None), spacing=16)
        top.setStretch(0, 1)
        page = column(top, sides, self.notes, margin=12)
        page.setStretch(1, 1)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(panel(column(self.message, margin=48), "page"))
        self._pages.addWidget(panel(page, "page"))

        self.kinds.currentIndexChanged.connect(self._list)
        self.table.selectionModel().currentRowChanged.connect(self._show_current)
        self.plot.point_clicked.connect(self._go_to_request)
        theme.changed.connect(self.table.viewport().update)
        self.set_suspects(None)

    def set_suspects(self, ranking: Ranking | None) -> None:
        """None while they are still being ranked."""
        self._ranking = ranking
        notes = [printable(note).replace("`", "") for note in ranking.notes] if ranking else []
        self._pages.setCurrentIndex(1 if ranking and ranking.suspects else 0)
        self.message.setText("\n\n".join(notes) if ranking else "Ranking the suspects…")
        if ranking and ranking.suspects:
            self.headline.setText(summary(ranking) or (notes.pop(0) if notes else ""))
            self.guide.setText(f"{ranking.slow_means} {HOW_TO_READ} Click a point to see its request.")
            self.guide.setToolTip(tip(f"The score is fitted to {ranking.variant.description}."))
            self.notes.setText("\n".join(notes))
            self.notes.setVisible(bool(notes))
        present = {suspect.kind for suspect in ranking.suspects} if ranking else set()
        self.kinds.clear()
        self.kinds.addItem("All kinds")
        for kind, name in _KIND_NAMES.items():
            if kind in present:
                self.kinds.addItem(name, kind)
        self.kinds.setVisible(len(present) > 1)

    def _list(self) -> None:
        kind, suspects = self.kinds.currentData(), self._ranking.suspects if self._ranking else []
        self.current = None
        self._model.set_suspects(
            [(at, suspect) for at, suspect in enumerate(suspects, 1) if kind in (None, suspect.kind)]
        )
        self.table.selectRow(0)

    def _show_current(self) -> None:
        index = self.table.currentIndex()
        self.current = self._model.suspect(index.row()) if index.isValid() else None
        plot = self.current.plot if self.current else None
        if plot:
            self.plot.set_plot(plot)
        self.plot.setVisible(plot is not None)
        self.no_plot.setVisible(plot is None)

    def _go_to_request(self, series: int, point: int) -> None:
        if not self.current:
            return
        run, request = self.current.points[series][point]
        if level := self._focus.levels.get(run):
            self._focus.select_request(level.behaviour.row_of(request), run)
            self._focus.timeline_wanted.emit(("path", "threads"))


def _table_of(model: SuspectsTable) -> QTableView:
    table = QTableView()
    table.setModel(model)
    table.setAccessibleName("Suspects, the most suspicious first")
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
    table.setTabKeyNavigation(False)
    table.setShowGrid(False)
    table.setStyleSheet(CELL_STYLE)
    table.setWordWrap(False)
    table.setAlternatingRowColors(True)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 8)
    header = table.horizontalHeader()
    header.setHighlightSections(False)
    header.setResizeContentsPrecision(_ROWS_THAT_SET_WIDTHS)
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(COLUMNS.index("Suspect"), QHeaderView.ResizeMode.Stretch)
    return table
