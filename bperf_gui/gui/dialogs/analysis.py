"""Changes a study's loads and thresholds."""

import dataclasses
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from bperf_gui.gui.dialogs.base import Dialog
from bperf_gui.gui.model.library import Library, OpenStudy
from bperf_gui.gui.widgets.parts import OneLine, Page, button, column, label
from bperf_gui.study.naming import MAX_LOAD
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import printable

_KEEPING = "File > Save study.toml keeps them with the study."
_FIGURE_PX = 84


def _figure(name: str, text: str) -> QLineEdit:
    edit = QLineEdit(text)
    edit.setAccessibleName(name)
    edit.setFixedWidth(_FIGURE_PX)
    edit.setAlignment(Qt.AlignmentFlag.AlignRight)
    return edit


def _text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


class _StudyDialog(Dialog):
    def __init__(self, parent: QWidget, library: Library, study: OpenStudy, title: str) -> None:
        super().__init__(
            parent, printable(f"{title} of {study.name}"), "Analyse again" if study.analysis else "Open"
        )
        self._library, self._study = library, study
        self.edits: dict[str, QLineEdit] = {}
        self._page = Page()

    def _reanalyse(self, **changes: Any) -> None:
        if not self._study.analysis:
            self._library.open(self._study.paths, dataclasses.replace(self._study.reading.options, **changes))
        elif self._study in self._library.studies:
            self._library.show(self._study)
            self._library.reanalyse(**changes)

    def _refuse(self, name: str, why: str) -> BperfError:
        self._page.ensureWidgetVisible(self.edits[name])
        self.edits[name].setFocus()
        self.edits[name].selectAll()
        return BperfError(why)


class LoadsDialog(_StudyDialog):
    def __init__(self, parent: QWidget, library: Library, study: OpenStudy, traces: list[str]) -> None:
        super().__init__(parent, library, study, "Loads")
        known = {run.name: str(run.load) for run in study.reading.runs}
        grid = QGridLayout()
        grid.setColumnStretch(0, 1)
        grid.setContentsMargins(0, 0, 4, 0)
        for at, name in enumerate(traces):
            self.edits[name] = _figure(f"Load of {printable(name)}", known.get(name, ""))
            grid.addWidget(OneLine(printable(self._study.name if name == "." else name)), at, 0)
            grid.addWidget(self.edits[name], at, 1)
        self._page.fill(column(grid, None))
        hint = f"How many clients were at work in each trace. Equal loads are repeats. {_KEEPING}"
        self.lay_out(label(hint, "muted", wrap=True), self._page, width=420)
        self.resize(440, min(160 + 32 * len(traces), 600))
        self.edits[traces[0]].setFocus()
        self.edits[traces[0]].selectAll()

    def apply(self) -> None:
        self._reanalyse(loads=[self._load(name) for name in self.edits], split=False)

    def _load(self, name: str) -> int:
        text = self.edits[name].text().strip()
        if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= MAX_LOAD):
            raise self._refuse(name, f"The load of {name} must be a whole number from 1 up.")
        return int(text)


class ThresholdsDialog(_StudyDialog):
    def __init__(self, parent: QWidget, library: Library) -> None:
        assert library.current
        super().__init__(parent, library, library.current, "Thresholds")
        assert self._study.analysis
        grid = QGridLayout()
        grid.setHorizontalSpacing(14)
        grid.setColumnStretch(3, 1)
        grid.setContentsMargins(0, 0, 8, 0)
        for across, title in enumerate(("Threshold", "Value", "Default", "Why")):
            grid.addWidget(label(title, "section"), 0, across)
        for at, field in enumerate(dataclasses.fields(Thresholds), 1):
            value, usual = (
                getattr(limits, field.name) for limits in (self._study.analysis.thresholds, Thresholds())
            )
            self.edits[field.name] = _figure(field.name, _text(value))
            reason = label(field.metadata["reason"], wrap=True)
            reason.setAlignment(Qt.AlignmentFlag.AlignVCenter)
            cells = label(field.name, "strong"), self.edits[field.name], label(_text(usual), "muted"), reason
            for across, cell in enumerate(cells):
                grid.addWidget(cell, at, across)
        self._page.fill(column(grid, None))
        self.defaults_button = button("Restore &defaults", self._restore_defaults)
        hint = label(f"The verdicts rest on these. {_KEEPING}", "muted", wrap=True)
        self.lay_out(hint, self._page, width=640, extra=(self.defaults_button,))
        self.resize(900, 620)

    def apply(self) -> None:
        self._reanalyse(thresholds={name: self._value(name) for name in self.edits})

    def _value(self, name: str) -> float:
        text = self.edits[name].text().strip()
        try:
            value = float(text)
            Thresholds().changed({name: value}, "Not applied")
        except ValueError:
            raise self._refuse(
                name, f"{name} must be a number such as 4 or 0.5, not {text[:40]!r}."
            ) from None
        except BperfError as error:
            raise self._refuse(name, str(error)) from None
        return int(value) if value.is_integer() and value < MAX_LOAD else value

    def _restore_defaults(self) -> None:
        for name, edit in self.edits.items():
            edit.setText(_text(getattr(Thresholds(), name)))
