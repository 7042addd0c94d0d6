"""The Query tab: SQL over the study's tables."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QPlainTextEdit,
    QSplitter,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.model.loading import Reading
from bperf_gui.gui.query.results import answer_sheet, place_of
from bperf_gui.gui.tables.sheet import Sheet
from bperf_gui.gui.tables.view import SheetView
from bperf_gui.gui.widgets.parts import OneLine, button, column, panel, row, tip
from bperf_gui.query.catalogue import sql_tables
from bperf_gui.query.engine import Answer, ask
from bperf_gui.query.examples import EXAMPLES
from bperf_gui.query.sources import OpenRun
from bperf_gui.support.units import plural, printable

MOST_ROWS = 100_000

_HOW = "Write a SELECT or choose an example, and press Run (Ctrl+Enter)."
_KEYS = "Ctrl+Return", "Ctrl+Enter"


class QueryTab(QWidget):
    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self._reading: Reading | None = None
        self._job: Job | None = None
        self._answered: tuple[Answer, list[OpenRun]] | None = None
        self.schema = QTreeWidget()
        self.schema.setHeaderHidden(True)
        self.schema.setAccessibleName("Tables and their columns")
        self.schema.setFrameShape(QFrame.Shape.NoFrame)
        self.editor = QPlainTextEdit(next(iter(EXAMPLES.values())), tabChangesFocus=True)
        self.editor.setAccessibleName("SQL")
        self.editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.examples, self.levels = QComboBox(placeholderText="Examples"), QComboBox()
        self.examples.setAccessibleName("Examples")
        self.examples.addItems(list(EXAMPLES))
        self.examples.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.examples.setMinimumContentsLength(10)
        self.examples.view().setMinimumWidth(self.examples.view().sizeHintForColumn(0) + 30)
        self.levels.setAccessibleName("Levels to query")
        self.levels.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.run_button, self.cancel_button = (
            button("Run", self.run, "primary"),
            button("Cancel", self._cancel),
        )
        self.status = OneLine(role="muted")
        self.table = SheetView("Query", self)
        self._lay_out()
        for keys in _KEYS:
            QShortcut(
                QKeySequence(keys), self, self.run, context=Qt.ShortcutContext.WidgetWithChildrenShortcut
            )
        self.schema.itemActivated.connect(self._insert_name)
        self.examples.textActivated.connect(self._run_example)
        self.table.chosen.connect(self._go_to)
        for said in self.table.said, self.table.exporter.failed:
            said.connect(self._say)
        library.changed.connect(self._follow_study)
        self._show(None)

    def _lay_out(self) -> None:
        export = QToolButton(autoRaise=True)
        export.setDefaultAction(self.table.export_action)
        controls = row(self.run_button, self.cancel_button, self.levels, self.examples, self.status, export)
        controls.setStretchFactor(self.status, 1)
        work = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        work.addWidget(panel(column(self.editor, controls, margin=8)))
        work.addWidget(self.table)
        work.setSizes([3000, 7000])
        sides = QSplitter()
        sides.addWidget(work)
        sides.addWidget(self.schema)
        sides.setSizes([8000, 2000])
        self.setLayout(column(sides))
        self.setFocusProxy(self.editor)

    def showEvent(self, _event: QShowEvent) -> None:
        for table in [] if self.schema.topLevelItemCount() else sql_tables():
            item = QTreeWidgetItem(self.schema, [table.name])
            item.setToolTip(0, tip(table.about))
            for declared in table.columns:
                QTreeWidgetItem(item, [declared.name]).setToolTip(
                    0, tip(f"{declared.type}. {declared.about}".replace("`", ""))
                )

    def run(self) -> None:
        if not (reading := self._reading):
            self._say("The study is still being analysed.")
            return
        self._stop()
        work = partial(_ask, self.editor.toPlainText(), reading, self.levels.currentData())
        self._job = self._library.work_on(reading, "Query", work, self._ended)
        self._show(None, "Running…")

    def shutdown(self) -> None:
        self.table.sorter.shutdown()
        self.table.exporter.shutdown()

    def _cancel(self) -> None:
        self._stop()
        self._show(None, "Cancelled.")

    def _stop(self) -> None:
        if self._job:
            self._job.progress.cancel()
        self._job = None

    def _ended(self, job: Job) -> None:
        if job is self._job:
            self._job, why = None, job.failure or "Cancelled."
            self._show(job.result, why[0].upper() + why[1:])

    def _show(self, answered: tuple[Answer, list[OpenRun]] | None, why_not: str = _HOW) -> None:
        self._answered = answered
        self.cancel_button.setEnabled(self._job is not None)
        if not answered:
            self.table.show_sheet(Sheet(why_empty=printable(why_not)))
            self._say("")
            return
        answer, runs = answered
        self.table.show_sheet(answer_sheet(answer))
        count = f"The first {len(answer.rows):,} rows" if answer.is_cut else plural(len(answer.rows), "row")
        leads = answer.rows and place_of(answer, 0, runs)
        self._say(f"{count}. Click one to see it in the timeline." if leads else f"{count}.")

    def _say(self, text: str) -> None:
        self.status.setText(printable(text))

    def _follow_study(self) -> None:
        study = self._library.current
        reading = study.reading if study and study.analysis else None
        if reading is not self._reading:
            self._reading = reading
            self._stop()
            self._show(None)
            self.levels.clear()
            self.levels.addItem("All levels")
            for load in sorted({run.load for run in reading.runs}) if reading else []:
                self.levels.addItem(f"Load {load}", load)

    def _insert_name(self, item: QTreeWidgetItem) -> None:
        self.editor.insertPlainText(item.text(0))
        self.editor.setFocus()

    def _run_example(self, question: str) -> None:
        self.editor.selectAll()
        self.editor.insertPlainText(EXAMPLES[question])  # Unlike setPlainText, Ctrl+Z undoes this.
        self.examples.setCurrentIndex(-1)
        self.run()

    def _go_to(self, at: int) -> None:
        assert self._answered
        if place := place_of(self._answered[0], at, self._answered[1]):
            run, selection = place
            self._library.visit(
                run.number, partial(self._library.focus.show_selection, run.number, selection)
            )
        else:
            self._say("To open the timeline, select run, and one of start_ns, time_ns, thread or request.")


def _ask(sql: str, reading: Reading, load: int | None, job: Job) -> tuple[Answer, list[OpenRun]]:
    assert reading.study
    runs = []
    for run in reading.runs:
        if load in (None, run.load):
            level = reading.levels.get(run.index)
            behaviour = level.behaviour if level else reading.study.behaviour(run, job.progress)
            runs.append(OpenRun.of(run, behaviour, reading.analysis, reading.options.split))
    job.progress.report("Running", 0)
    return ask(sql, runs, job.progress, MOST_ROWS), runs
