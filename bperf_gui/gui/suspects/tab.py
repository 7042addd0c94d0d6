"""The Suspects tab. It ranks a study's suspects when they are first looked at."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from bperf_gui.behaviour.projections.entities import FUNCTION
from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.model.loading import Reading
from bperf_gui.gui.suspects.view import SuspectsView
from bperf_gui.gui.widgets.messages import notice
from bperf_gui.gui.widgets.parts import column, panel
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.support.units import printable


class SuspectsTab(QWidget):
    symbols_wanted = Signal()

    def __init__(self, library: Library, theme: Theme) -> None:
        super().__init__()
        self._library = library
        self._reading: Reading | None = None
        self._job: Job | None = None
        self.view = SuspectsView(library.focus, theme)
        offer = "Choose symbols…", self.symbols_wanted.emit
        text = "Some functions show as addresses. The program's ELF file, or the output of nm, names them."
        self.unnamed = panel(column(notice(text, theme, offer, warning=False), margin=8))
        self.unnamed.hide()
        layout = column(self.unnamed, spacing=0)
        layout.addWidget(self.view, 1)
        self.setLayout(layout)
        library.changed.connect(self._refresh)

    def showEvent(self, _event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        study = self._library.current
        reading = study.reading if study and study.analysis else None
        if reading is self._reading:
            return
        if self._job:
            self._job.progress.cancel()
        self._job, self._reading = None, reading if self.isVisible() else None
        self._show()
        if study and (wanted := self._reading) and not wanted.suspects:
            self._job = self._library.work_on(
                wanted, f"Suspects of {study.name}", partial(_rank, wanted), self._ended
            )

    def _ended(self, job: Job) -> None:
        if job is not self._job:
            return
        self._job = None
        self._show()
        if job.error:
            self.view.message.setText(
                printable(job.failure or "Cancelled. Come back to this tab to rank them.")
            )

    def hideEvent(self, _event: object) -> None:
        if self._reading and not self._reading.suspects and not self._job:
            self._reading = None

    def _show(self) -> None:
        ranking = self._reading.suspects if self._reading else None
        self.view.set_suspects(ranking)
        suspects = ranking.suspects if ranking else []
        self.unnamed.setVisible(
            any(suspect.kind == FUNCTION and "0x" in suspect.name for suspect in suspects)
        )


def _rank(reading: Reading, job: Job) -> None:
    reading.rank_suspects(job.progress)
