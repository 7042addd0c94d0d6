"""Which request each thread is serving, moment by moment.

A thread serves the request whose connection or back end it touched last, until it waits for new work.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.event_loops import EventLoops
from bperf_gui.behaviour.requests.ownership import Ownership, request_on
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.aliases import AssignmentRows, CallRows, Instants, RequestRows, ThreadNumbers
from bperf_gui.tables.arrays import Grouped, group_rows, record, rows_at
from bperf_gui.tables.kinds import INPUT_OPS, Op
from bperf_gui.tables.requests import ASSIGNMENT, Opening
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import State

_MARK = record(start="i8", end="i8", thread="i4", request="i4")


class Touches(NamedTuple):
    """Each by call."""

    request: np.ndarray
    """The one whose connection or round trip the call is on, or NULL."""
    message: np.ndarray


def find_touches(trace: Trace, ownership: Ownership) -> Touches:
    touches = Touches(*np.full((2, len(trace.calls.rows) + 1), NULL, np.int32))
    touches.message[trace.messages["call"]] = np.arange(len(trace.messages))
    _touch(trace.calls.rows, ownership.by_descriptor, touches.request)
    touches.request[trace.messages["call"]] = ownership.owners
    touches.request[NULL] = NULL
    return touches


@compiled
def _touch(calls: CallRows, by_descriptor: Grouped, touched: np.ndarray) -> None:
    for index in range(len(calls) if len(by_descriptor.rows) else 0):
        call = calls[index]
        if not MISSING < call.result < 0:
            touched[index] = request_on(by_descriptor, call.descriptor, call.start, call.end)


def _marks(
    trace: Trace, starts: Instants, ends: Instants, threads: ThreadNumbers, requests: np.ndarray
) -> Grouped:
    marks = np.zeros(len(starts), _MARK)
    marks["start"], marks["end"], marks["thread"], marks["request"] = starts, ends, threads, requests
    ordered = rows_at(marks, np.argsort(starts, kind="stable"))
    return group_rows(ordered, ordered["thread"], len(trace.threads))


def find_handovers(trace: Trace, requests: RequestRows, touches: Touches) -> np.ndarray:
    """By request: when the thread that ends it took it on. That is its start, if the same thread began it."""
    handovers, calls = requests["start"].copy(), trace.calls.rows
    passed = np.flatnonzero((requests["starter"] != requests["thread"]) & (requests["thread"] >= 0))
    if not len(passed):
        return handovers
    first_touch, touched = requests["end"].copy(), np.flatnonzero(touches.request != NULL)
    by_ender = touched[calls["thread"][touched] == requests["thread"][touches.request[touched]]]
    np.minimum.at(first_touch, touches.request[by_ender], calls["start"][by_ender])
    threads, latest = requests["thread"][passed], np.maximum(first_touch, handovers)[passed]
    # The thread did not exist yet, or was busy with an earlier request, or slept until it was woken.
    taken = np.maximum(handovers[passed], trace.threads["born"][threads])
    ends = _marks(trace, requests["end"], requests["end"], requests["thread"], handovers * 0)
    earlier = ends.latest(threads, latest - 1)
    taken = np.where(earlier >= 0, np.maximum(taken, ends.rows["start"][earlier]), taken)
    if len(trace.spans.rows):
        spans = rows_at(trace.spans.rows, trace.spans.latest(threads, taken))
        idle = (spans["thread"] == threads) & (spans["state"] == State.BLOCKED) & (spans["end"] > taken)
        taken = np.where(idle, spans["end"], taken)
    handovers[passed] = np.clip(taken, handovers[passed], latest)
    return handovers


def find_assignments(trace: Trace, requests: RequestRows, touches: Touches, loops: EventLoops) -> Grouped:
    """By thread."""
    # An event loop takes a request up by touching it. Any other thread has it from the hand-over on.
    passed = np.flatnonzero(
        (requests["starter"] != requests["thread"]) & ~loops.runs_loop[requests["thread"]]
    )
    given_up = requests["end"].copy()
    given_up[passed] = requests["handover"][passed]
    marks = _marks(
        trace,
        np.append(requests["start"], requests["handover"][passed]),
        np.append(given_up, requests["end"][passed]),
        np.append(requests["starter"], requests["thread"][passed]),
        np.append(np.arange(len(requests)), passed),
    )
    rows = np.empty(len(marks.rows) + int(np.count_nonzero(touches.request != NULL)) + 1, ASSIGNMENT)
    rows = rows[: _assign(trace.calls, trace.messages, marks, touches, loops, requests, given_up, rows)]
    rows, offsets = group_rows(rows, rows["thread"], len(trace.threads))
    return Grouped(trace.workspace.kept(rows), offsets)


@compiled
def _begin(rows: np.ndarray, count: int, thread: int, request: int, start: int, end: int) -> int:
    """Gives the new count. The last row is extended if it is this request's, and else cut short."""
    if count and rows[count - 1].thread == thread:
        last = rows[count - 1]
        start = max(start, last.start)
        if last.request == request and last.end >= start:
            last.end = max(last.end, end)
            return count
        last.end = min(last.end, start)
    new = rows[count]
    new.start, new.end, new.thread, new.request = start, max(start, end), thread, request
    new.ready, new.opening = MISSING, Opening.NOTHING.value
    return count + 1


@compiled
def _note_opening(assignment: Record, message: Record, request: Record) -> None:
    own = message.descriptor == request.descriptor
    assignment.ready, assignment.opening = (
        message.wire,
        Opening.QUESTION.value if own else Opening.ANSWER.value,
    )


@compiled
def _assign(
    calls: Grouped,
    messages: np.ndarray,
    marks: Grouped,
    touches: Touches,
    loops: EventLoops,
    requests: RequestRows,
    given_up: np.ndarray,
    rows: np.ndarray,
) -> int:
    count = 0
    for thread in range(len(marks.offsets) - 1):
        first, next_mark, turn_start = count, marks.offsets[thread], MISSING
        for index in range(calls.offsets[thread], calls.offsets[thread + 1] + 1):
            past_last = index == calls.offsets[thread + 1]
            number = NULL if past_last else touches.request[index]
            if not past_last and number == NULL and not loops.idle[index]:
                continue
            while next_mark < marks.offsets[thread + 1]:
                mark = marks.rows[next_mark]
                if not past_last and mark.start > calls.rows[index].start:
                    break
                count, next_mark = (
                    _begin(rows, count, thread, mark.request, mark.start, mark.end),
                    next_mark + 1,
                )
            if past_last:
                break
            call = calls.rows[index]
            if loops.idle[index]:
                if count > first:
                    rows[count - 1].end = min(rows[count - 1].end, max(call.start, rows[count - 1].start))
                turn_start = call.end
            if number == NULL:
                continue
            request, start, before = requests[number], call.start, count
            reads = call.op in INPUT_OPS or call.op == Op.ACCEPT
            if loops.runs_loop[thread] and not reads:
                # A timer or a callback has been serving the request since the loop was last idle.
                free = max(turn_start, rows[count - 1].end if count > first else MISSING)
                start = min(start, free) if free != MISSING else start
            begun_here = thread == request.starter and call.start < given_up[number]
            end = given_up[number] if begun_here else request.end
            count = _begin(rows, count, thread, number, max(start, request.start), end)
            if count > before and reads and touches.message[index] != NULL:
                _note_opening(rows[count - 1], messages[touches.message[index]], request)
    return count


def request_at(assignments: Grouped, threads: ThreadNumbers, times: Instants) -> np.ndarray:
    """For each pair, the request that the thread is serving at that time, or NULL."""
    times = np.ascontiguousarray(times, np.int64)
    found = assignments.latest(threads, times)
    _to_requests(assignments.rows, times, found)
    return found


@compiled
def _to_requests(assignments: AssignmentRows, times: Instants, found: np.ndarray) -> None:
    for index in range(len(found)):
        serving = found[index] >= 0 and times[index] <= assignments[found[index]].end
        found[index] = assignments[found[index]].request if serving else NULL
