"""Threads that work for a request without touching its connection: a loop's helpers, a broker's consumers.

Each is found by the way back. A helper reports to its event loop, which then goes on with the request. A
consumer sends its result to the broker, which then answers the request that waits there.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.event_loops import EventLoops
from bperf_gui.behaviour.requests.exchanges import message_order
from bperf_gui.behaviour.requests.serving import request_at
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.thresholds.fixed import LARGEST_REPORT_BYTES, RELAY_DELAY_SHARE, RELAYED_SHARE
from bperf_gui.tables.aliases import Instants, MessageRows, RequestRows, ThreadNumbers
from bperf_gui.tables.arrays import (
    Grouped,
    among,
    column_at,
    group_rows,
    joined_rows,
    latest_row,
    record,
    rows_at,
)
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import ASSIGNMENT, Opening, Role
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import FdKind, State, Wait

_REPORT = record(start="i8", earlier="i8", thread="i4", is_taken="?")
"""A helper tells an event loop that a task is done. `earlier` is the time of its previous report."""


class _Threads(NamedTuple):
    spans: Grouped
    calls: np.ndarray
    program_of: np.ndarray
    is_epoll: np.ndarray
    """By name of call."""


def with_helpers(
    trace: Trace,
    requests: np.ndarray,
    owners: np.ndarray,
    assignments: Grouped,
    loops: EventLoops,
    program_of: np.ndarray,
) -> Grouped:
    """The assignments, and those of the helpers. These come out in order for each thread."""
    found = joined_rows(
        _of_loops(trace, assignments, loops), _of_brokers(trace, requests, owners, assignments, program_of)
    )
    if not len(found):
        return assignments
    rows = joined_rows(assignments.rows, found)
    rows = rows_at(rows, np.argsort(rows["start"], kind="stable"))
    return group_rows(rows, rows["thread"], len(trace.threads))


def _earlier_of_thread(threads: ThreadNumbers, times: Instants) -> np.ndarray:
    order, earlier = np.lexsort((times, threads)), np.full(len(times), MISSING)
    again = threads[order[1:]] == threads[order[:-1]]
    earlier[order[1:][again]] = times[order[:-1][again]]
    return earlier


def _of_loops(trace: Trace, assignments: Grouped, loops: EventLoops) -> np.ndarray:
    calls, processes = trace.calls.rows, trace.threads["process"]
    has_loop = np.zeros(len(trace.processes), bool)
    has_loop[processes[(loops.runs_loop & ~loops.moves_tasks)[:-2]]] = True
    is_helper = has_loop[processes] & (np.diff(assignments.offsets) == 0) & ~loops.runs_loop[:-2]
    if not is_helper.any():
        return np.zeros(0, ASSIGNMENT)
    by_helper = np.repeat(is_helper, np.diff(trace.calls.offsets))
    writes = rows_at(calls, np.flatnonzero(by_helper & (trace.call_ops == Op.WRITE)))
    kinds = np.append(trace.descriptors["kind"], FdKind.FILE)[writes["descriptor"]]
    is_signal = among(kinds, (FdKind.UNKNOWN, FdKind.OTHER, FdKind.PIPE))
    writes = writes[is_signal & (writes["result"] > 0) & (writes["result"] <= LARGEST_REPORT_BYTES)]
    if not len(writes):
        return np.zeros(0, ASSIGNMENT)

    writes = writes[np.argsort(writes["start"], kind="stable")]
    reports = np.zeros(len(writes), _REPORT)
    reports["start"], reports["thread"] = writes["start"], writes["thread"]
    reports["earlier"] = _earlier_of_thread(writes["thread"], writes["end"])
    by_process = group_rows(reports, processes[reports["thread"]], len(trace.processes))
    turns = rows_at(assignments.rows, np.argsort(assignments.rows["start"], kind="stable"))
    found, left = np.zeros(len(reports), ASSIGNMENT), np.full(int(turns["request"].max()) + 1, MISSING)
    return found[: _match_reports(trace.spans, processes.copy(), loops, turns, by_process, left, found)]


@compiled
def _turn_began(spans: Grouped, loops: EventLoops, thread: int, time: int, floor: int) -> int:
    """When the loop last fell asleep for want of work, if that was after `floor`."""
    for at in range(latest_row(spans.rows, spans.offsets, thread, time), spans.offsets[thread] - 1, -1):
        span = spans.rows[at]
        if span.start <= floor:
            break
        if span.state == State.BLOCKED and span.call != NULL and loops.idle[span.call]:
            return span.start
    return floor


@compiled
def _take_up(spans: Grouped, loops: EventLoops, report: Record, parked: int, task: Record) -> None:
    """Finds a task's start: when the loop woke the helper, or else when it woke after its last task."""
    task.thread, task.end, task.opening = report.thread, report.start, Opening.TASK.value
    task.start, task.ready = max(parked, report.earlier), parked
    first = latest_row(spans.rows, spans.offsets, report.thread, task.start)
    is_idle = True
    for at in range(max(first, spans.offsets[report.thread]), spans.offsets[report.thread + 1]):
        span = spans.rows[at]
        if span.end > report.start:
            break
        if span.state == State.BLOCKED and span.end > task.start:
            is_idle &= span.wait == Wait.FUTEX
            is_called = span.wait == Wait.FUTEX and loops.runs_loop[span.waker]
            if is_idle or is_called:
                task.start, task.ready = span.end, span.end if is_called else task.ready


@compiled
def _match_reports(
    spans: Grouped,
    processes: np.ndarray,
    loops: EventLoops,
    turns: np.ndarray,
    reports: Grouped,
    left: np.ndarray,
    found: np.ndarray,
) -> int:
    """`left` is by request: when its last thread left it."""
    count = 0
    for turn in turns:
        parked, left[turn.request] = left[turn.request], turn.end
        if parked == MISSING or turn.opening != Opening.NOTHING or not loops.runs_loop[turn.thread]:
            continue
        process, since = processes[turn.thread], _turn_began(spans, loops, turn.thread, turn.start, parked)
        at = latest_row(reports.rows, reports.offsets, process, turn.start)
        while at >= reports.offsets[process] and reports.rows[at].start > since:
            if not reports.rows[at].is_taken:
                reports.rows[at].is_taken, found[count].request = True, turn.request
                _take_up(spans, loops, reports.rows[at], parked, found[count])
                count += 1
                break
            at -= 1
    return count


def _of_brokers(
    trace: Trace, requests: RequestRows, owners: np.ndarray, assignments: Grouped, program_of: np.ndarray
) -> np.ndarray:
    messages = trace.messages
    rows = np.flatnonzero((requests["role"] == Role.BEHIND) & (requests["answer"] != NULL))
    rows = rows[requests["question"][rows] != NULL]
    if not len(rows):
        return np.zeros(0, ASSIGNMENT)
    last_read = np.full(len(messages), NULL, np.int32)
    latest = np.full(len(trace.processes), NULL, np.int32)
    _list_reads(messages, message_order(trace), trace.threads["process"].copy(), latest, last_read)
    waiting, reads = rows_at(requests, rows), last_read[requests["answer"][rows]]
    asked, results = messages["source"][waiting["question"]], column_at(messages["source"], reads)
    clients, consumers = column_at(messages["thread"], asked), column_at(messages["thread"], results)
    done, answered = messages["start"][results], messages["start"][waiting["answer"]]

    is_relayed = (clients != NULL) & (consumers != NULL) & (program_of[clients] != program_of[consumers])
    is_relayed &= (owners[reads] != NULL) & (owners[reads] != rows) & (done > waiting["start"])
    is_relayed &= answered - messages["end"][reads] <= RELAY_DELAY_SHARE * (done - waiting["start"])
    is_relayed &= request_at(assignments, clients, messages["start"][asked]) != NULL
    is_relayed &= np.append(np.diff(assignments.offsets) == 0, [False, False])[consumers]
    # An answer may follow another program's message by chance. Only in a broker do most long waits end so.
    pairs = np.unique(
        program_of[waiting["thread"]] * len(program_of) + program_of[clients], return_inverse=True
    )[1]
    lengths = (waiting["end"] - waiting["start"]).astype(float)
    is_relayed &= (np.bincount(pairs, lengths * is_relayed) >= RELAYED_SHARE * np.bincount(pairs, lengths))[
        pairs
    ]

    tasks = np.zeros(np.count_nonzero(is_relayed), ASSIGNMENT)
    tasks["request"], tasks["thread"], tasks["end"] = (
        rows[is_relayed],
        consumers[is_relayed],
        done[is_relayed],
    )
    tasks["ready"] = _earlier_of_thread(tasks["thread"], tasks["end"])
    tasks["start"] = waiting["start"][is_relayed]
    is_epoll = np.array([name.startswith("epoll_") for name in trace.call_names])
    threads = _Threads(trace.spans, trace.calls.rows, program_of, is_epoll)
    if len(tasks):
        _begin_tasks(threads, program_of[waiting["thread"][is_relayed]], tasks)
    return tasks


@compiled
def _list_reads(
    messages: MessageRows, order: np.ndarray, processes: np.ndarray, latest: np.ndarray, last_read: np.ndarray
) -> None:
    for index in order:
        process = processes[messages[index].thread]
        last_read[index] = latest[process]
        if not messages[index].sent:
            latest[process] = index


@compiled
def _begin_tasks(threads: _Threads, brokers: np.ndarray, tasks: np.ndarray) -> None:
    """A task comes with its request's start, and in `ready` with when its thread's last one ended.

    It began after the longest sleep that the broker or a dispatcher ended, before the bulk of its work.
    """
    spans = threads.spans
    for index in range(len(tasks)):
        task = tasks[index]
        floor, task.ready = max(task.start, task.ready), MISSING
        longest_sleep = longest_work = 0
        woken = task.start = floor
        works_in_turns = False
        first = max(latest_row(spans.rows, spans.offsets, task.thread, floor), spans.offsets[task.thread])
        for at in range(first, spans.offsets[task.thread + 1]):
            span = spans.rows[at]
            if span.start >= task.end:
                break
            length, waker = min(span.end, task.end) - max(span.start, floor), threads.program_of[span.waker]
            is_called = span.waker >= 0 and waker in (brokers[index], threads.program_of[task.thread])
            if span.state == State.BLOCKED and is_called:
                if length > longest_sleep:
                    longest_sleep, woken = length, span.end
            elif length > longest_work:
                longest_work, task.start = length, min(woken, task.end)
                works_in_turns = span.call != NULL and threads.is_epoll[threads.calls[span.call].name]
        if works_in_turns:
            task.start, task.opening = task.end, Opening.RESULT.value
