"""The toolbar's choice of process and request rule."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox, QWidget

from bperf_gui.behaviour.requests.rules import RULE_WORDS
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.widgets.parts import label, row
from bperf_gui.study.manifest import Manifest
from bperf_gui.support.units import printable

_AUTOMATIC, _AS_STORED = "Let B-Perf choose", "As in study.toml"
_EVENTS = "events:"
_EVENTS_PATTERN = f"{_EVENTS}START,END"


class Chooser(QComboBox):
    """A choice starts an analysis, so only Enter or the open list makes one: no wheel, no arrow key."""

    chosen = Signal(object)

    def __init__(self, name: str, hint: str, characters: int) -> None:
        super().__init__()
        self.setEditable(True)
        self.setCompleter(None)  # type: ignore[arg-type]
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(characters)
        self.setMaxVisibleItems(16)
        self.setAccessibleName(name)
        self.setToolTip(hint)
        self._offered: tuple[dict[str, str | None], str] = {}, ""
        self.activated.connect(self._commit)

    def offer(self, values: dict[str, str | None], current: str) -> None:
        """`values` are by their texts. What the user is typing stays while nothing else changes."""
        if (values, current) != self._offered:
            self._offered = values, current
            self.clear()
            self.addItems(list(values))
            self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 2 * self.fontMetrics().height())
            self.revert()

    def revert(self) -> None:
        self.setCurrentIndex(self.findText(self._offered[1]))
        self.setEditText(self._offered[1])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._commit()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.showPopup()
        elif event.key() == Qt.Key.Key_Escape:
            self.revert()
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def _commit(self) -> None:
        (values, current), text = self._offered, self.currentText().strip()
        if text == _EVENTS_PATTERN and (edit := self.lineEdit()):
            edit.setSelection(len(_EVENTS), len(text))
        elif text != current:
            self.chosen.emit(values.get(text, text or None))


class Choosers(QWidget):
    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self.process = Chooser("Process", "The program under study. Choose one, or type a name or a PID.", 20)
        self.rule = Chooser(
            "Request rule",
            "Where a request begins and ends. Choose one, or type events:START,END[,FIELD].",
            20,
        )
        line = row(spacing=6)
        for text, chooser in ("&Process", self.process), ("&Requests", self.rule):
            name = label(text, "muted")
            name.setBuddy(chooser)
            line.addSpacing(6)
            line.addLayout(row(name, chooser, spacing=6))
        self.setLayout(line)
        self.process.chosen.connect(self._study)
        self.rule.chosen.connect(lambda rule: library.reanalyse(requests=rule))
        library.changed.connect(self._refresh)
        self._was_pending = False
        self._refresh()

    def _study(self, choice: str | None) -> None:
        """`choice` is a program's label, or else a name or a pid that the user has typed."""
        assert self._library.current
        named = self._library.current.reading.programs.get(choice or "", Named(choice))
        self._library.reanalyse(**named._asdict())

    def _refresh(self) -> None:
        study, analysis = self._library.current, self._library.analysis
        self.setEnabled(bool(analysis))
        processes = {printable(label): label for label in study.reading.programs} if study else {}
        rules = {words: rule for rule, words in RULE_WORDS.items()}
        rule = analysis.request_rule if analysis else ""
        stored = study.reading.study.layout.manifest if study and study.reading.study else Manifest()
        self.process.offer(
            {_AS_STORED if stored.process else _AUTOMATIC: None, **processes},
            printable(analysis.program or "") if analysis else "",
        )
        self.rule.offer(
            {_AS_STORED if stored.requests else _AUTOMATIC: None, **rules, _EVENTS_PATTERN: None},
            RULE_WORDS.get(rule, rule),
        )
        pending = bool(study and study.successor)
        if self._was_pending and not pending:
            self.process.revert()
            self.rule.revert()
        self._was_pending = pending
