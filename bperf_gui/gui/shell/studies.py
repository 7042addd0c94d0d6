"""The Studies dock: every open study with its levels."""

from typing import NamedTuple

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QContextMenuEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from bperf_gui.gui.model.describe import lost_words
from bperf_gui.gui.model.library import Library, OpenStudy
from bperf_gui.gui.widgets.parts import tip
from bperf_gui.gui.widgets.style import VERDICT_TONES, icon
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.inference.levels.level import Run
from bperf_gui.report.findings.topics import headline_of
from bperf_gui.support.units import milliseconds, plural, printable


class _Row(NamedTuple):
    text: str
    figure: str
    hint: str
    mark: tuple[str, str] | None
    """An icon, and the name of its colour."""


class StudiesTree(QTreeWidget):
    menu_wanted = Signal(QPoint)

    def __init__(self, library: Library, theme: Theme) -> None:
        super().__init__()
        self.setObjectName("studies")
        self.setAccessibleName("Studies")
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setIndentation(16)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self._library, self._theme = library, theme
        self._items: dict[tuple[OpenStudy, int | None], QTreeWidgetItem] = {}
        self._rows: dict[tuple[OpenStudy, int | None], _Row] = {}
        self._current_study: OpenStudy | None = None
        self._choosing = False
        self.currentItemChanged.connect(self._chosen)
        library.changed.connect(self._refresh)
        library.focus.level_changed.connect(self._follow_level)
        theme.changed.connect(self._recolour)

    def item(self, study: OpenStudy, run: int | None = None) -> QTreeWidgetItem:
        return self._items[study, run]

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(event.globalPos())

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        for (study, run), known in list(self._items.items()):
            if known is item:
                self._choosing = True
                try:
                    self._library.show(study)
                    if run is not None:
                        self._library.visit(run)
                finally:
                    self._choosing = False

    def _refresh(self) -> None:
        rows: dict[tuple[OpenStudy, int | None], _Row] = {}
        for study in self._library.studies:
            runs = study.reading.runs
            rows[study, None] = _study_row(study)
            rows |= {(study, run.index): _run_row(run, runs) for run in runs}
        with QSignalBlocker(self):
            for key in reversed([key for key in self._items if key not in rows]):
                item = self._items.pop(key)
                (item.parent() or self.invisibleRootItem()).removeChild(item)
            for key, row in rows.items():
                if key not in self._items:
                    self._insert(*key)
                if row != self._rows.get(key):
                    self._describe(self._items[key], row)
        self._rows = dict(rows)
        self._items = {key: self._items[key] for key in rows}
        if self._library.current is not self._current_study:
            self._current_study = self._library.current
            if self._current_study:
                self.item(self._current_study).setExpanded(True)
        self._follow_level()

    def _insert(self, study: OpenStudy, run: int | None) -> None:
        item = QTreeWidgetItem()
        if run is None:
            self.addTopLevelItem(item)
            font = self.font()
            font.setBold(True)
            item.setFont(0, font)
            item.setFirstColumnSpanned(True)
        else:
            before = sum(owner is study and other is not None and other < run for owner, other in self._items)
            self.item(study).insertChild(before, item)
        self._items[study, run] = item

    def _describe(self, item: QTreeWidgetItem, row: _Row) -> None:
        colours = self._theme.colours
        for column, text in enumerate((row.text, row.figure)):
            item.setText(column, printable(text))
            item.setToolTip(column, tip(row.hint))
        item.setForeground(1, QColor(colours.muted))
        item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        mark = icon(row.mark[0], getattr(colours, row.mark[1])) if row.mark else None
        item.setData(0, Qt.ItemDataRole.DecorationRole, mark)

    def _recolour(self) -> None:
        for key, row in self._rows.items():
            self._describe(self._items[key], row)

    def _follow_level(self) -> None:
        study, level = self._library.current, self._library.focus.level
        if self._choosing or not study or (study, None) not in self._items:
            return
        awaited = study.reading.wanted_run
        run = level.run.index if level and (awaited is None or awaited in study.reading.levels) else awaited
        item = self._items.get((study, run)) if self.item(study).isExpanded() else None
        with QSignalBlocker(self):
            self.setCurrentItem(item or self.item(study))


def _study_row(study: OpenStudy) -> _Row:
    where = "\n".join(printable(str(path)) for path in study.paths[:4])
    if not (analysis := study.analysis):
        return _Row(study.name, "", f"Being read\n{where}", ("waiting", "muted"))
    # "Nothing detected" needs the verdict on serialization, and that needs several levels.
    found = [headline_of(analysis, finding) for finding in analysis.detected] + [
        "An incident" for _ in analysis.incidents[:1]
    ]
    verdict = Verdict.DETECTED if found else analysis.finding("execution-serialization").verdict
    nothing = (
        "No antipattern detected"
        if verdict == Verdict.NOT_DETECTED
        else "Too little was recorded for a verdict"
    )
    said = "\n".join(found) or nothing
    return _Row(study.name, "", f"{said}\n{where}", (verdict.value, VERDICT_TONES[verdict]))


def level_name(run: Run, runs: list[Run]) -> str:
    repeats = [other.index for other in runs if other.load == run.load]
    return f"load {run.load}" + (f", run {repeats.index(run.index) + 1}" if len(repeats) > 1 else "")


def _run_row(run: Run, runs: list[Run]) -> _Row:
    latency = run.latency
    mean = milliseconds(latency.mean) if latency else ""
    lines = [run.name, f"{plural(run.requests, 'request')}, {plural(run.events, 'event')}"]
    lines += [f"Mean latency {mean}"] if latency else []
    if run.has_gaps:
        lines.append(lost_words(run))
    return _Row(
        level_name(run, runs), f"{mean} ", "\n".join(lines), ("notice", "alarm") if run.has_gaps else None
    )
