"""The card of an incident."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Signal

from bperf_gui.gui.trends.cards import Card
from bperf_gui.gui.widgets.parts import button, prose, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.finding import Example, Verdict
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.report.overview.incidents import incident_remedy, incident_summary
from bperf_gui.support.units import printable


class IncidentCard(Card):
    example_wanted = Signal(object)

    def __init__(self, incident: Incident, run: Run, names_load: bool, theme: Theme) -> None:
        title = f"Incident at load {run.load}" if names_load else "Incident"
        self._summary = printable(incident_summary(incident, run))
        super().__init__(title, self._summary, Verdict.DETECTED, theme)
        self.incident, self._run = incident, run
        self.set_open(True)

    def _build(self) -> Iterator[None]:
        incident = self.incident
        self._add(prose(self._summary))
        self._add(prose(printable(f"Remedy: {incident_remedy(incident, self._run)}")))
        stretch = Example(self._run.index, None, incident.start_ns, incident.end_ns, ("requests", "threads"))
        self._add(
            row(
                button("Show a request", partial(self.example_wanted.emit, incident.example), "primary"),
                button("Select the stretch", partial(self.example_wanted.emit, stretch)),
                None,
            )
        )
        yield
