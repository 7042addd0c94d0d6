"""Tells the threads that run an event loop, and the calls in which a thread waits for new work.

An event loop is known by the poll that comes just before it reads a request or accepts a connection. The
same poll, on the same epoll descriptor, is idle time wherever else it comes. A poll on another descriptor is
a wait for the request in hand, as PostgreSQL's for a lock is.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.ownership import takes_turns
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import MOVED_SHARE
from bperf_gui.tables.aliases import CallRows, RequestRows
from bperf_gui.tables.arrays import among
from bperf_gui.tables.kinds import OUTPUT_OPS, Op
from bperf_gui.tables.schema import NULL


class EventLoops(NamedTuple):
    idle: np.ndarray
    """By call: in it, the thread has no request."""
    runs_loop: np.ndarray
    """By thread, with places for IDLE and NULL."""
    moves_tasks: np.ndarray
    """Likewise: its runtime moves a request from thread to thread, as Go's does."""


def find_event_loops(trace: Trace, requests: RequestRows) -> EventLoops:
    calls, processes = trace.calls.rows, trace.threads["process"]
    ops, asked = trace.call_ops, requests["question"] != NULL
    idle = ops == Op.ACCEPT
    takes_work = idle.copy()
    takes_work[trace.messages["call"][requests["question"][asked]]] = True
    # On a shared connection no read is any one request's.
    is_shared = np.zeros(len(trace.descriptors) + 1, bool)
    is_shared[requests["descriptor"][~takes_turns(requests)]] = True
    if is_shared.any():
        takes_work[
            trace.messages["call"][is_shared[trace.messages["descriptor"]] & ~trace.messages["sent"]]
        ] = True
    polls = np.flatnonzero(ops == Op.POLL)
    runs_loop, moves_tasks = np.zeros((2, len(trace.threads) + 2), bool)
    if not len(polls) or not len(requests):
        return EventLoops(idle, runs_loop, moves_tasks)
    leads_to_work = np.zeros(len(calls), bool)
    _mark_polls(calls, ops, takes_work, leads_to_work)
    threads = calls["thread"][polls]
    signatures = (calls["subject"][polls] * len(trace.call_names) + calls["name"][polls]) * len(processes)
    signatures += processes[threads]
    for_work = np.isin(signatures, np.unique(signatures[leads_to_work[polls]]))
    idle[polls[for_work]] = runs_loop[threads[for_work]] = True

    answered = requests["answer"] != NULL
    readers, writers = (trace.messages["thread"][requests[end][answered]] for end in ("question", "answer"))
    readers = np.where(asked[answered], readers, requests["starter"][answered])
    moved = (readers != writers) & runs_loop[readers] & runs_loop[writers]
    counts = [np.bincount(processes[readers], weights, len(trace.processes)) for weights in (moved, None)]
    moves_tasks[:-2] = (counts[0] > MOVED_SHARE * counts[1])[processes]
    if moves_tasks.any():
        # Such a runtime's threads sleep on futexes only when they have no task to run.
        idle |= moves_tasks[calls["thread"]] & among(ops, (Op.FUTEX_WAIT, Op.SLEEP))
    return EventLoops(idle, runs_loop | moves_tasks, moves_tasks)


@compiled
def _mark_polls(calls: CallRows, ops: np.ndarray, takes_work: np.ndarray, leads_to_work: np.ndarray) -> None:
    poll = NULL
    for index in range(len(calls)):
        call, op = calls[index], ops[index]
        if op == Op.POLL:
            poll = index
        elif takes_work[index] and poll != NULL and calls[poll].thread == call.thread and call.result >= 0:
            leads_to_work[poll] = True
        elif op in OUTPUT_OPS or op == Op.SLEEP:
            poll = NULL
