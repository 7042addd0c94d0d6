"""Totals over a range of time: the CPU that each thread used, and the latency of system calls."""

from typing import NamedTuple

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.tables.aliases import CallRows
from bperf_gui.tables.state import HAS_ENTRY, HAS_EXIT, IN_RING, IS_PIECE, WHOLE, State


class CallTotals(NamedTuple):
    name: str
    calls: int
    min_ns: int
    max_ns: int
    total_ns: int


def time_on_cpu(trace: Trace, start_ns: int, end_ns: int) -> np.ndarray:
    """By thread: the time from each switch-in to its switch-out that lies in the range."""
    spans = trace.spans.rows
    inside = (np.minimum(spans["end"], end_ns) - np.maximum(spans["start"], start_ns)).clip(0)
    inside *= (spans["state"] == State.RUNNING) & ~spans["inferred"]
    return np.diff(np.append(0, np.cumsum(inside))[trace.spans.offsets])


def _with_pieces_joined(calls: CallRows) -> np.ndarray:
    """The first piece of a call that io_uring's operations divide stands for all of it."""
    flags = calls["flags"]
    edges = np.flatnonzero((flags & IS_PIECE > 0) & (flags & WHOLE > 0))
    if not len(edges):
        return calls
    firsts, lasts, calls = edges[:-1], edges[1:], calls.copy()
    paired = (flags[firsts] & HAS_ENTRY > 0) & (flags[lasts] & HAS_EXIT > 0)
    paired &= calls["thread"][firsts] == calls["thread"][lasts]
    calls["end"][firsts[paired]], calls["flags"][firsts[paired]] = calls["end"][lasts[paired]], WHOLE
    return calls


def call_totals(
    trace: Trace, start_ns: int, end_ns: int, threads: np.ndarray | None = None
) -> list[CallTotals]:
    """Of the calls whose entry and exit both lie in the range, the longest in total first.

    `threads` says, by thread, whose calls count.
    """
    calls = _with_pieces_joined(trace.calls.rows)
    whole = (
        (calls["flags"] & (WHOLE | IN_RING) == WHOLE)
        & (calls["start"] >= start_ns)
        & (calls["end"] <= end_ns)
    )
    if threads is not None:
        whole &= threads[calls["thread"]]
    names, durations = calls["name"][whole].astype(np.intp), (calls["end"] - calls["start"])[whole]
    counts = np.bincount(names)
    shortest = np.full(len(counts), np.iinfo(np.int64).max)
    longest, totals = np.zeros((2, len(counts)), np.int64)
    for function, figures in (np.minimum, shortest), (np.maximum, longest), (np.add, totals):
        function.at(figures, names, durations)
    found = [
        CallTotals(trace.call_names[n], int(counts[n]), int(shortest[n]), int(longest[n]), int(totals[n]))
        for n in np.flatnonzero(counts)
    ]
    return sorted(found, key=lambda call: -call.total_ns)
