"""What the tables and the Details panel share: they follow the focus while visible, and the theme."""

import itertools

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from bperf_gui.gui.model.background import Background
from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.tables.sheet import Sheet
from bperf_gui.gui.tables.view import SheetView
from bperf_gui.gui.widgets.parts import OneLine
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.support.units import percent, printable

NO_LEVEL = "No trace is open yet."


class Panel(QWidget):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.focus, self.theme = focus, theme
        self.worker = Background(self)
        self._stale = True
        focus.level_changed.connect(self._on_level)
        focus.selection_changed.connect(self.refresh)
        theme.changed.connect(self.recolour)

    @property
    def busy(self) -> bool:
        return any(job.busy for job in self.findChildren(Background))

    def shutdown(self) -> None:
        """Stops all background work, and waits for it."""
        for job in self.findChildren(Background):
            job.shutdown()

    def refresh(self) -> None:
        """Now, or when it next comes into view."""
        self._stale = not self.isVisible()
        if not self._stale:
            self.follow()

    def forget(self) -> None:
        """Drops the level that was shown."""
        raise NotImplementedError

    def follow(self) -> None:
        """Shows the focus as it is now."""
        raise NotImplementedError

    def recolour(self) -> None:
        """For what does not take its colours from the palette."""

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._stale:
            self._stale = False
            self.follow()

    def _on_level(self) -> None:
        self.worker.cancel()
        self.forget()


class TablePanel(Panel):
    """A table under a strip of controls, which ends with a status and the export button."""

    def __init__(self, name: str, focus: Focus, theme: Theme, parent: QWidget | None) -> None:
        super().__init__(focus, theme, parent)
        self.status = OneLine(role="muted")
        self.cancel_button = QToolButton(self, autoRaise=True)
        self.cancel_button.setText("Cancel")
        self.export_button = QToolButton(self, autoRaise=True)
        self.table = SheetView(name, self)
        self.export_button.setDefaultAction(self.table.export_action)
        self.cancel_button.hide()
        self.cancel_button.clicked.connect(self._cancel)
        self._long_jobs: list[Background] = []
        self.offer_to_cancel(self.table.exporter)
        self.table.said.connect(self.say)
        for job in self.worker, self.table.sorter:
            job.failed.connect(self.say)

        self.strip, self.body = QHBoxLayout(), QHBoxLayout()
        self.strip.setContentsMargins(6, 2, 4, 2)
        self.strip.setSpacing(6)
        self.strip.addWidget(self.status, 1)
        self.strip.addWidget(self.cancel_button)
        self.strip.addWidget(self.export_button)
        self.body.addWidget(self.table, 3)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(self.strip)
        layout.addLayout(self.body, 1)

    def lead_with(self, *controls: QWidget) -> None:
        for at, control in enumerate(controls):
            self.strip.insertWidget(at, control)
        order = [*controls, self.cancel_button, self.export_button, self.table]
        for first, second in itertools.pairwise(order):
            QWidget.setTabOrder(first, second)

    def offer_to_cancel(self, job: Background) -> None:
        """While it runs, the strip shows its progress and a Cancel button."""
        self._long_jobs.append(job)
        job.busy_changed.connect(self._on_busy)
        job.progressed.connect(self._on_progress)
        job.failed.connect(self.say)

    def say(self, text: str) -> None:
        self.status.setText(printable(text))

    def forget(self) -> None:
        self.table.show_sheet(Sheet(why_empty=NO_LEVEL))
        self.say("")

    def _on_busy(self) -> None:
        self.cancel_button.setVisible(any(job.busy for job in self._long_jobs))

    def _on_progress(self, doing: str, fraction: float) -> None:
        if any(job.busy for job in self._long_jobs):
            self.say(f"{doing}… {percent(fraction)}")

    def _cancel(self) -> None:
        for job in self._long_jobs:
            job.cancel()
        self.say("Cancelled.")
