"""An open trace: its state, and what is read from its files on demand: call stacks and events' fields."""

import bisect
import functools
from typing import Any

import numpy as np

from bperf_gui.formats.reader import Reader
from bperf_gui.formats.registry import open_reader
from bperf_gui.state.stacks.loading import load_stacks
from bperf_gui.state.stacks.model import Frame, Stacks
from bperf_gui.state.trace_state import TraceState
from bperf_gui.support.progress import Progress
from bperf_gui.tables.schema import MISSING


class Trace(TraceState):
    _stacks: Stacks | None = None
    _reader: Reader | None = None

    def close(self) -> None:
        with self._lock:
            if self._reader:
                self._reader.close()
            self._reader = None

    @property
    def stacks(self) -> Stacks:
        """They are read and named on first use."""
        return self.load_stacks(Progress()) if self._stacks is None else self._stacks

    def load_stacks(self, progress: Progress) -> Stacks:
        with self._lock:
            if self._stacks is None:
                opener = functools.partial(open_reader, self.source, self._cache, "auto", Progress())
                self._stacks = load_stacks(self, self._cache, self._key, opener, progress)
            return self._stacks

    def _open_reader(self) -> Reader:
        with self._lock:
            if self._reader is None:
                self._reader = open_reader(self.source, self._cache, self._reader_choice, Progress())
            return self._reader

    def event_fields(self, event: np.void) -> dict[str, Any]:
        """Every recorded field of a row of `events`, decoded from the trace's files."""
        fields = self._open_reader().fields(int(event["place"]), int(event["type"]))
        if self.format == "perf-data" and (frames := self._stack_of(event)):
            fields["stack"] = [f"{frame.name} ({frame.binary})" for frame in frames]
        return fields

    def _stack_of(self, event: np.void) -> list[Frame]:
        times = self.stack_events["time"]
        alike = range(bisect.bisect_left(times, event["time"]), bisect.bisect_right(times, event["time"]))
        own = [row for row in alike if self.stack_events["place"][row] == event["place"]]
        return self.stacks.stack(self.stacks.of_events[own[0]]) if own else []

    def event_time(self, event: np.void) -> int:
        """The time as recorded, which for user-space events may differ a little from the row's."""
        return int(event["time"]) + self.types[event["type"]].skew_ns

    def sightings(self, text: str, number: int | None, progress: Progress) -> np.ndarray | None:
        """Places within the only events that can hold this text or number; None where any event can."""
        search = getattr(self._open_reader(), "sightings", None)
        return (
            search(set(np.flatnonzero(self.type_counts).tolist()), text, number, progress) if search else None
        )

    def field_column(self, events: np.ndarray, field: str) -> np.ndarray:
        """One field of rows of `events`: an integer, a text's key, or MISSING where an event lacks it."""
        values = np.full(len(events), MISSING)
        for index in np.unique(events["type"]).tolist():
            if field in self.types[index].fields + self.types[index].context:
                chosen = events["type"] == index
                values[chosen] = self._open_reader().column(events["place"][chosen], index, field)
        return values
