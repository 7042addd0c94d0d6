"""Calls that a request's thread has another thread make, and sleeps for: a future, or a cache's fetch."""

import numpy as np

from bperf_gui.behaviour.requests.serving import request_at
from bperf_gui.events.syscalls import IS_MUTEX
from bperf_gui.state.trace import Trace
from bperf_gui.tables.aliases import RoundTripRows
from bperf_gui.tables.arrays import Grouped, column_at, group_rows, record, rows_at
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State, Wait

_WAKE = record(start="i8", request="i8")


def attribute_delegated(
    trace: Trace, requests: np.ndarray, assignments: Grouped, trips: RoundTripRows
) -> None:
    """A thread that calls a back end and then wakes a request's thread has called for that request."""
    rows = np.flatnonzero(trips["request"] == NULL)
    if not len(rows):
        return
    calls_out = np.zeros(len(trace.threads) + 2, bool)
    calls_out[trips["thread"][rows]] = True
    spans = trace.spans.rows
    spans = rows_at(spans, np.flatnonzero((spans["wait"] == Wait.FUTEX) & calls_out[spans["waker"]]))
    waiters = request_at(assignments, spans["thread"], spans["end"] - 1)
    kept = (waiters != NULL) & (spans["state"] == State.BLOCKED)
    kept &= column_at(trace.calls.rows["detail"], spans["call"]) != IS_MUTEX
    kept &= request_at(assignments, spans["waker"], spans["end"] - 1) == NULL
    if not kept.any():
        return
    # In reverse time, the next is the latest.
    order = np.flatnonzero(kept)[np.argsort(-spans["end"][kept], kind="stable")]
    wakes = np.zeros(len(order), _WAKE)
    wakes["start"], wakes["request"] = -spans["end"][order], waiters[order]
    by_waker = group_rows(wakes, spans["waker"][order], len(trace.threads))
    woken = column_at(by_waker.rows["request"], by_waker.latest(trips["thread"][rows], -trips["end"][rows]))
    trips["request"][rows] = np.where(requests["start"][woken] <= trips["start"][rows], woken, NULL)
