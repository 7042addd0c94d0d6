"""Which request each goroutine serves, and with that each thread of a Go program.

A goroutine serves the request that it both reads and answers. Its events tell on which thread it runs, where
system calls alone would leave a request with the thread that read it.
"""

import numpy as np

from bperf_gui.behaviour.requests.ownership import takes_turns
from bperf_gui.behaviour.requests.round_trips import RoundTrips
from bperf_gui.state.trace import Trace
from bperf_gui.tables.aliases import Instants, RequestRows
from bperf_gui.tables.arrays import Grouped, among, column_at, group_rows, joined_rows, record, rows_at
from bperf_gui.tables.goroutine_kinds import Happening, Primitive
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import ASSIGNMENT, Opening
from bperf_gui.tables.schema import MISSING, NULL

_MARK = record(start="i8", row="i8")
# A thread makes these calls only in Go's scheduler, between two goroutines.
_SCHEDULING = Op.POLL, Op.FUTEX_WAIT, Op.SLEEP


def marks(times: Instants, rows: np.ndarray, keys: np.ndarray, groups: int) -> Grouped:
    """The rows of some table by key, for `last_marked`."""
    order, marked = np.argsort(times, kind="stable"), np.zeros(len(times), _MARK)
    marked["start"], marked["row"] = times[order], rows[order]
    return group_rows(marked, keys[order], groups)


def last_marked(marked: Grouped, keys: np.ndarray, times: Instants) -> np.ndarray:
    """For each pair, the key's last row by that time, or NULL."""
    return column_at(marked.rows["row"], marked.latest(keys, times))


def _earlier(keys: np.ndarray) -> np.ndarray:
    """By row: the one before it with the same key, or NULL."""
    order, earlier = np.argsort(keys, kind="stable"), np.full(len(keys), NULL)
    again = keys[order[1:]] == keys[order[:-1]]
    earlier[order[1:][again]] = order[:-1][again]
    return earlier


class Goroutines:
    """Of a trace that has their events."""

    def __init__(self, trace: Trace, requests: RequestRows, owners: np.ndarray) -> None:
        self._trace, self._requests = trace, requests
        self.events = events = trace.stacks.of_goroutines
        self.count = int(events["goroutine"].max()) + 1
        calls = trace.calls.latest(events["thread"], events["start"])
        calls[events["primitive"] != Primitive.DESCRIPTOR] = NULL
        of_call = np.full(len(trace.calls.rows) + 1, NULL)
        of_call[calls[::-1]] = np.arange(len(events))[::-1]
        of_call[NULL] = NULL
        self._of_message = of_call[trace.messages["call"]]
        """By message: the event at its call's return, or NULL."""
        actors = column_at(events["goroutine"], self._of_message)
        answerers = np.where(takes_turns(requests), column_at(actors, requests["answer"]), NULL)
        reads = ~trace.messages["sent"] & (actors != NULL) & (actors == column_at(answerers, owners))
        self._served = np.unique(owners[reads])
        self._by_goroutine = marks(
            requests["start"][self._served], self._served, answerers[self._served], self.count
        )
        self.request_of = self._serving(events["goroutine"], events["start"])
        """By event: the request that its goroutine serves, or NULL."""
        self.earlier = _earlier(events["goroutine"])
        """By event: its goroutine's last before it, or NULL."""
        self.runs = self._runs()
        """By event: the stretch up to it in which its goroutine is on the thread."""

    def last_request(self, goroutines: np.ndarray, times: Instants) -> np.ndarray:
        """It may have been answered by then."""
        return last_marked(self._by_goroutine, goroutines, times)

    def began(self, requests: np.ndarray) -> np.ndarray:
        return column_at(self._requests["start"], requests)

    def _serving(self, goroutines: np.ndarray, times: Instants) -> np.ndarray:
        requests = self.last_request(goroutines, times)
        return np.where(times <= column_at(self._requests["end"], requests), requests, NULL)

    def _runs(self) -> np.ndarray:
        """A goroutine leaves its thread right after an event, so the time before one is that goroutine's."""
        trace, events, calls = self._trace, self.events, self._trace.calls.rows
        runs, times = np.zeros(len(events), ASSIGNMENT), np.append(events["start"], trace.start_ns)
        runs["thread"], runs["request"], runs["end"] = events["thread"], self.request_of, events["start"]
        before = self.earlier
        is_woken = (before != NULL) & (events["waker"][before] != NULL)
        runs["ready"] = np.where(is_woken, events["end"][before], MISSING)
        idle = np.flatnonzero(among(trace.call_ops, _SCHEDULING))
        idled = marks(calls["end"][idle], calls["end"][idle], calls["thread"][idle], len(trace.threads))
        bounds = (
            times[before],
            times[_earlier(events["thread"])],
            runs["ready"],
            last_marked(idled, events["thread"], events["start"]),
        )
        runs["start"] = np.maximum.reduce(bounds)

        reads = np.flatnonzero(~trace.messages["sent"] & (self._of_message != NULL))
        messages, rows = rows_at(trace.messages, reads), self._of_message[reads]
        is_own = messages["descriptor"] == column_at(self._requests["descriptor"], self.request_of[rows])
        was_polled = ~is_woken[rows] & (events["happening"][before[rows]] == Happening.PARK)
        runs["opening"][rows[was_polled]] = np.where(is_own, Opening.QUESTION, Opening.ANSWER)[was_polled]
        runs["ready"][rows[was_polled]] = messages["wire"][was_polled]
        runs["start"] = np.minimum(np.maximum(runs["start"], runs["ready"]), runs["end"])
        # The probe and the tracer each take their own time of a call's return.
        sends = np.flatnonzero(trace.messages["sent"] & (self._of_message != NULL))
        rows = self._of_message[sends]
        runs["end"][rows] = np.maximum(runs["end"][rows], trace.messages["end"][sends])
        return runs

    def attribute(self, trips: RoundTrips) -> None:
        """A call is for the request whose goroutine sends it, or wakes the sender, as `http.Client` does."""
        events, rows = self.events, trips.rows
        sends = np.flatnonzero((trips.of_message != NULL) & self._trace.messages["sent"])
        sends = sends[self._of_message[sends] != NULL]
        sent, of_trip = self._of_message[sends], trips.of_message[sends]
        woken = np.flatnonzero(events["waker"] != NULL)
        wakers = marks(events["end"][woken], events["waker"][woken], events["goroutine"][woken], self.count)
        asked_by = column_at(
            self.request_of, last_marked(wakers, events["goroutine"][sent], events["start"][sent])
        )
        callers = np.where(self.request_of[sent] == NULL, asked_by, self.request_of[sent])
        is_sure = (column_at(self._requests["end"], callers) >= rows["end"][of_trip]) & ~rows["overlaps"][
            of_trip
        ]
        rows["request"][of_trip[is_sure]], rows["guessed"][of_trip[is_sure]] = callers[is_sure], False

    def assignments(self, guessed: Grouped) -> Grouped:
        """By thread. The requests whose goroutine is known get its runs in place of the guesses."""
        requests, trace = self._requests, self._trace
        runs = rows_at(self.runs, np.flatnonzero(self.request_of != NULL))
        runs = rows_at(runs, np.argsort(runs["thread"], kind="stable"))
        runs["start"] = np.maximum(runs["start"], requests["start"][runs["request"]])
        runs["end"] = np.minimum(runs["end"], requests["end"][runs["request"]])
        is_first = (np.diff(runs["thread"], prepend=NULL) != 0) | (
            np.diff(runs["request"], prepend=NULL) != 0
        )
        is_first[1:] |= (runs["start"][1:] > runs["end"][:-1]) | (runs["ready"][1:] != MISSING)
        merged = rows_at(runs, np.flatnonzero(is_first))
        merged["end"] = runs["end"][np.roll(is_first, -1)]

        kept = rows_at(guessed.rows, np.flatnonzero(~np.isin(guessed.rows["request"], self._served)))
        rows = joined_rows(kept, merged)
        rows = rows_at(rows, np.argsort(rows["start"], kind="stable"))
        rows, offsets = group_rows(rows, rows["thread"], len(trace.threads))
        cut = np.flatnonzero(rows["thread"][:-1] == rows["thread"][1:])
        rows["end"][cut] = np.minimum(rows["end"][cut], rows["start"][cut + 1])
        return Grouped(rows, offsets)
