"""Which request each thread is serving, moment by moment.

An event loop has many requests under way. It serves the one whose connection it touched last.
"""

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import Grouped, group_rows, latest_row, record, rows_at
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State

ASSIGNMENT = record(start="i8", end="i8", thread="i4", request="i4")


def _assignments(
    starts: np.ndarray, ends: np.ndarray, threads: np.ndarray, requests: np.ndarray
) -> np.ndarray:
    assignments = np.zeros(len(starts), ASSIGNMENT)
    assignments["start"], assignments["end"], assignments["thread"], assignments["request"] = (
        starts,
        ends,
        threads,
        requests,
    )
    return assignments


def _by_thread(assignments: np.ndarray, trace: Trace) -> Grouped:
    ordered = rows_at(assignments, np.argsort(assignments["start"], kind="stable"))
    return group_rows(ordered, ordered["thread"], len(trace.threads))


def find_touches(trace: Trace, requests: np.ndarray) -> np.ndarray:
    """An assignment from each call on a request's descriptor to the request's end, by thread."""
    own = _assignments(requests["start"], requests["end"], requests["thread"], np.arange(len(requests)))
    by_descriptor = group_rows(own, requests["descriptor"], len(trace.descriptors))
    touches = np.empty(len(trace.calls.rows) if len(by_descriptor.rows) else 0, ASSIGNMENT)
    return touches[: _touch(trace.calls.rows, by_descriptor, touches)] if len(touches) else touches


@compiled
def _touch(calls: np.ndarray, by_descriptor: Grouped, touches: np.ndarray) -> int:
    count = 0
    for call in calls:
        if call.descriptor >= 0:
            found = latest_row(by_descriptor.rows, by_descriptor.offsets, call.descriptor, call.end)
            if found >= 0 and call.start <= by_descriptor.rows[found].end:
                request, touch = by_descriptor.rows[found], touches[count]
                touch.start, touch.end = max(call.start, request.start), request.end
                touch.thread, touch.request = call.thread, request.request
                count += 1
    return count


def find_handovers(trace: Trace, requests: np.ndarray, touches: np.ndarray) -> np.ndarray:
    """By request: when the thread that ends it took it on. That is its start, if the same thread began it."""
    handovers = requests["start"].copy()
    passed = np.flatnonzero((requests["starter"] != requests["thread"]) & (requests["thread"] >= 0))
    if not len(passed):
        return handovers
    first_touch = requests["end"].copy()
    by_ender = touches[touches["thread"] == requests["thread"][touches["request"]]]
    np.minimum.at(first_touch, by_ender["request"], by_ender["start"])
    threads, latest = requests["thread"][passed], first_touch[passed]
    # It was not born yet, or was busy with an earlier request, or lay idle until it was called.
    taken = np.maximum(handovers[passed], trace.threads["born"][threads])
    ends = _by_thread(
        _assignments(requests["end"], requests["end"], requests["thread"], handovers * 0), trace
    )
    earlier = ends.latest(threads, latest - 1)
    taken = np.where(earlier >= 0, np.maximum(taken, ends.rows["start"][earlier]), taken)
    if len(trace.spans.rows):
        spans = rows_at(trace.spans.rows, trace.spans.latest(threads, taken))
        idle = (spans["thread"] == threads) & (spans["state"] == State.BLOCKED) & (spans["end"] > taken)
        taken = np.where(idle, spans["end"], taken)
    handovers[passed] = np.clip(taken, handovers[passed], latest)
    return handovers


def find_assignments(trace: Trace, requests: np.ndarray, touches: np.ndarray) -> Grouped:
    """By thread: the stretches in which it serves one request."""
    numbers, passed = np.arange(len(requests)), requests["handover"] > requests["start"]
    begun = _assignments(requests["start"], requests["handover"], requests["starter"], numbers)[passed]
    taken = _assignments(requests["handover"], requests["end"], requests["thread"], numbers)
    marks = _by_thread(np.concatenate([begun, taken], dtype=ASSIGNMENT), trace)
    assignments = np.empty(len(marks.rows) + len(touches), ASSIGNMENT)
    assignments = assignments[: _merge(marks.rows, touches, requests, assignments)]
    return group_rows(assignments, assignments["thread"], len(trace.threads))


@compiled
def _merge(marks: np.ndarray, touches: np.ndarray, requests: np.ndarray, assignments: np.ndarray) -> int:
    count = mark = touch = 0
    while mark < len(marks) or touch < len(touches):
        if touch == len(touches) or (
            mark < len(marks)
            and (marks[mark].thread, marks[mark].start) <= (touches[touch].thread, touches[touch].start)
        ):
            new = marks[mark]
            mark += 1
        else:
            new = touches[touch]
            touch += 1
            request = requests[new.request]
            if new.thread == request.starter != request.thread and new.start < request.handover:
                new.end = request.handover
        if count and assignments[count - 1].thread == new.thread:
            last = assignments[count - 1]
            if last.request == new.request and last.end >= new.start:
                last.end = max(last.end, new.end)
                continue
            last.end = min(last.end, new.start)
        assignments[count] = new
        count += 1
    return count


def request_at(assignments: Grouped, threads: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each pair, the request that the thread is serving at that time, or NULL."""
    if not len(assignments.rows):
        return np.full(len(threads), NULL)
    found = assignments.latest(threads, times)
    return np.where(
        (found >= 0) & (times <= assignments.rows["end"][found]), assignments.rows["request"][found], NULL
    )
