"""Each request's own figures: its serving thread's states, its allocations and its sends."""

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.requests.serving import request_at
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import RequestRows
from bperf_gui.tables.arrays import Grouped, among
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State, Wait


def add_figures(trace: Trace, requests: np.ndarray, assignments: Grouped, on_lock: np.ndarray) -> None:
    """`on_lock` is by span."""
    if len(requests):
        _add_states(trace, requests, on_lock)
        _add_memory(trace, requests, assignments)
        _add_messages(trace, requests, assignments)


def tally(rows: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """For each of `count` requests: how often it is among `rows`, or the sum of its weights."""
    totals = np.zeros(count, np.int64)
    amounts = np.ascontiguousarray(() if weights is None else weights, np.int64)
    _add_up(np.ascontiguousarray(rows, np.int64), amounts, totals)
    return totals


@compiled
def _add_up(rows: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    for index in range(len(rows)):
        if 0 <= rows[index] < len(totals):
            totals[rows[index]] += weights[index] if len(weights) else 1


def _add_states(trace: Trace, requests: RequestRows, on_lock: np.ndarray) -> None:
    spans = trace.spans
    passed = np.flatnonzero(requests["handover"] > requests["start"])
    before_handover = Coverage(spans, *(requests[name][passed] for name in ("starter", "start", "handover")))
    after_handover = Coverage(spans, requests["thread"], requests["handover"], requests["end"])

    def time_in(chosen: np.ndarray) -> np.ndarray:
        times = after_handover.total(chosen)
        times[passed] += before_handover.total(chosen)
        return times

    states = spans.rows["state"].copy()
    requests["unknown"] = requests["end"] - requests["start"]
    for state in State.RUNNING, State.PREEMPTED, State.BLOCKED:
        requests[state.name.lower()] = time_in(states == state)
        requests["unknown"] -= requests[state.name.lower()]
    if trace.records(Op.FUTEX_WAIT, Op.FILE_LOCK, Op.SEMAPHORE) and trace.records(Kind.SWITCH):
        # A join is a wait on a futex too.
        on_futex = among(spans.rows["wait"], (Wait.FUTEX, Wait.SEMAPHORE, Wait.JOIN))
        requests["lock_wait"] = time_in((on_lock | on_futex) & (states == State.BLOCKED))
    else:
        requests["lock_wait"] = NULL


def _spoiled(trace: Trace, requests: np.ndarray, user_space: bool) -> np.ndarray:
    """By request: whether events of that kind may be missing from it."""
    gaps = Windows.of_losses(trace.losses, user_space)
    return gaps.known_until(requests["start"], requests["end"]) < requests["end"]


def _add_memory(trace: Trace, requests: RequestRows, assignments: Grouped) -> None:
    # Only a process that had the malloc wrapper loaded logs anything.
    logs = np.zeros(len(trace.processes) + 1, bool)
    logs[trace.process_of(trace.heap_events["thread"])] = True
    logs[NULL] = False
    seen = logs[trace.process_of(requests["thread"])] & ~_spoiled(trace, requests, user_space=True)
    owners = request_at(assignments, trace.blocks["thread"], trace.blocks["start"])
    requests["allocations"] = np.where(seen, tally(owners, len(requests)), NULL)
    requests["bytes_allocated"] = np.where(seen, tally(owners, len(requests), trace.blocks["size"]), NULL)


def _add_messages(trace: Trace, requests: RequestRows, assignments: Grouped) -> None:
    messages, sends = trace.messages, np.flatnonzero(trace.messages["sent"])
    seen = trace.records(Op.SEND, Op.WRITE, Kind.SOCKET_SEND) & ~_spoiled(trace, requests, user_space=False)
    senders, sizes = (
        request_at(assignments, messages["thread"][sends], messages["start"][sends]),
        messages["size"][sends],
    )
    requests["sends"] = np.where(seen, tally(senders, len(requests)), NULL)
    sized = seen & (tally(senders, len(requests), sizes < 0) == 0)
    requests["bytes_sent"] = np.where(sized, tally(senders, len(requests), sizes), NULL)
