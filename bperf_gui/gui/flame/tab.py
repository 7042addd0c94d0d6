"""The Flame tab. It makes a graph only while it is on show."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSizePolicy, QSplitter, QStackedWidget, QWidget

from bperf_gui.behaviour.flames.tree import ROOT, FrameRole
from bperf_gui.gui.flame.graph import FlameGraph
from bperf_gui.gui.flame.side import FramePanel
from bperf_gui.gui.flame.subjects import GREW_IN_RANGE, FlameSubject, Scope, View, make_graph, views_of
from bperf_gui.gui.model.background import Background
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.widgets.parts import OneLine, button, column, label, panel, row
from bperf_gui.gui.widgets.plots import LegendView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.report.flames.layout import COLOURS, ROLE_NAMES
from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.support.units import percent, printable


class FlameTab(QWidget):
    export_wanted = Signal()

    def __init__(self, library: Library, theme: Theme) -> None:
        super().__init__()
        self._library, self._focus = library, library.focus
        self._work = Background(self)
        self._views: list[View] = []
        self._asked: object = None
        self.shown: FlameSubject | None = None

        self.views = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.views.setMaximumWidth(300)
        self.views.setAccessibleName("Kind of flame graph")
        self.follows, self.kernel = QCheckBox("Selection only"), QCheckBox("Kernel frames")
        self.runtime = QCheckBox("Library frames")
        self.runtime.setToolTip("Those of frameworks, libraries and the language's runtime")
        self.follows.setChecked(True)
        self.search = QLineEdit(placeholderText="Find a function", clearButtonEnabled=True)
        self.search.setMaximumWidth(220)
        self.search.setAccessibleName("Find a function")
        self.found, self.title = label("", "muted"), OneLine(role="strong")
        self.zoom_out, self.export = (
            button("Zoom out", self._zoom_out),
            button("Export…", self.export_wanted.emit),
        )
        self.graph, self.side, self.legend = FlameGraph(theme), FramePanel(), LegendView(theme)
        self.notes, self.message = label("", "muted", wrap=True), label("", "muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)

        sides = QSplitter(childrenCollapsible=False, handleWidth=8)
        sides.addWidget(panel(column(self.graph, self.legend, margin=6, spacing=4), "card"))
        sides.addWidget(self.side)
        sides.setSizes([6800, 3200])
        self._pages = QStackedWidget()
        self._pages.addWidget(self.message)
        self._pages.addWidget(sides)
        bar = row(
            self.views,
            self.kernel,
            self.runtime,
            self.follows,
            None,
            self.found,
            self.search,
            self.zoom_out,
            self.export,
        )
        page = column(bar, self.title, self._pages, self.notes, margin=12)
        page.setStretch(2, 1)
        self.setLayout(column(panel(page, "page")))
        # Even while hidden, its row of controls would set the window's least width.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setFocusProxy(self.graph)
        self._connect()

    def _connect(self) -> None:
        for signal in (
            self._library.changed,
            self._focus.selection_changed,
            self.kernel.toggled,
            self.runtime.toggled,
            self.follows.toggled,
        ):
            signal.connect(self._refresh)
        self.views.currentIndexChanged.connect(self._refresh)
        self.search.textChanged.connect(self._find)
        self.search.returnPressed.connect(self._go_to_match)
        self.graph.selected_changed.connect(self._describe)
        self.graph.zoom_changed.connect(self._zoomed)
        self.side.label_chosen.connect(self._go_to_label)
        self.side.request_chosen.connect(self._go_to_request)
        self._work.failed.connect(self._say)
        QShortcut(
            QKeySequence("/"), self.graph, self._start_search, context=Qt.ShortcutContext.WidgetShortcut
        )

    @property
    def busy(self) -> bool:
        return self._work.busy

    def shutdown(self) -> None:
        self._work.shutdown()

    def show_growth(self) -> None:
        """Call it while the tab is on show."""
        self.views.setCurrentText(GREW_IN_RANGE)

    def showEvent(self, _event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        level, study = self._focus.level, self._library.current
        if not (level and study and self.isVisible()):
            if not (level and isinstance(self._asked, tuple) and self._asked[0] is level):
                self._forget()
            return
        self._list_views(views_of(level, study, self._library.studies, self._focus))
        view = self._views[self.views.currentIndex()]
        scope = Scope.of(self._focus.selection, view)
        self.follows.setVisible(scope != Scope() and not view.stretch)
        switches = (
            (FrameRole.KERNEL, self.kernel),
            (FrameRole.RUNTIME, self.runtime),
            (FrameRole.LIBRARY, self.runtime),
        )
        hidden = tuple(role for role, switch in switches if not switch.isChecked())
        asked = level, view, scope if self.follows.isChecked() else Scope(), hidden
        if asked != self._asked:
            self._asked = asked
            self.title.setText("Drawing…")
            self._work.start(make_graph(*asked), self._show)

    def _forget(self) -> None:
        """Drops its references to a level that may be closed."""
        self._work.cancel()
        self._asked, self._views = None, []
        self._say("")

    def _list_views(self, views: list[View]) -> None:
        if views != self._views:
            self._views, chosen = views, self.views.currentText()
            with QSignalBlocker(self.views):
                self.views.clear()
                self.views.addItems([printable(view.name) for view in views])
                self.views.setCurrentIndex(max(self.views.findText(chosen), 0))

    def _say(self, text: str) -> None:
        self.shown = None
        self.graph.set_layout(None)
        self.message.setText(printable(text))
        self._pages.setCurrentIndex(0)
        self.title.clear()
        self.notes.hide()
        self.export.setEnabled(False)

    def _show(self, graph: FlameSubject) -> None:
        flame = graph.layout.flame
        if graph.layout.is_empty:
            self._say(
                "No time falls into this selection."
                if flame.own_before is None
                else "The latency did not change that way."
            )
        else:
            self.shown = graph
            self._pages.setCurrentIndex(1)
            self.side.show_graph(graph)
            self.graph.set_layout(graph.layout)
            self._open_on_own_code(graph)
            present = {flame.labels[function.label].role for function in graph.functions}
            self.legend.set_keys(
                [Key(ROLE_NAMES[role], Look(COLOURS[role])) for role in COLOURS if role in present]
            )
            self.export.setEnabled(True)
        self.title.setText(printable(graph.title))
        self.notes.setText("\n".join(printable(note).replace("`", "") for note in flame.notes))
        self.notes.setVisible(bool(flame.notes))
        self._find()

    def _open_on_own_code(self, graph: FlameSubject) -> None:
        own = graph.layout.widest_own_frame()
        if self.graph.box_of(own):  # Choosing a frame that is too narrow to be drawn would zoom.
            self.graph.select(own)
        self.side.offer_source()

    def _describe(self) -> None:
        if self.shown and (level := self._focus.level) and (study := self._library.current):
            symfs = study.reading.options.symfs
            roots = [*filter(None, [symfs]), level.trace.source.parts[0].parent, Path()]
            self.side.show_frame(self.shown.layout.flame, self.graph.selected, level, roots)

    def _zoomed(self) -> None:
        self.zoom_out.setEnabled(self.graph.zoom != ROOT)

    def _zoom_out(self) -> None:
        self.graph.zoom_to(ROOT)

    def _start_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _matches(self) -> np.ndarray | None:
        """A mask of labels."""
        if not self.shown or not (text := self.search.text().casefold()):
            return None
        return np.array([text in label.name.casefold() for label in self.shown.layout.flame.labels])

    def _find(self) -> None:
        self.graph.set_matches(labels := self._matches())
        self.found.clear()
        if self.shown and labels is not None:
            layout = self.shown.layout
            share = (
                layout.widths[layout.flame.outermost(labels[layout.flame.label])].sum() / layout.widths[ROOT]
            )
            self.found.setText(f"{percent(share)} of the time" if share else "No match")

    def _go_to_match(self) -> None:
        if self.shown and (labels := self._matches()) is not None:
            self._go_to_widest(labels[self.shown.layout.flame.label])

    def _go_to_label(self, label: int) -> None:
        if self.shown:
            self._go_to_widest(self.shown.layout.flame.label == label)

    def _go_to_widest(self, nodes: np.ndarray) -> None:
        if self.shown and nodes.any():
            self.graph.select(int(np.where(nodes, self.shown.layout.widths, -1).argmax()))

    def _go_to_request(self, row: int) -> None:
        self._focus.select_request(row)
        self._focus.timeline_wanted.emit(("path", "threads"))
