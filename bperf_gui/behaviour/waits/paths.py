"""Critical paths: whom a thread's progress really hung on, at each moment.

The walk goes backwards. At a wait that another thread ended, it follows that thread back to the time at
which the wait began, treating its waits likewise, and then returns.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import Grouped, latest_row, record
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause, State, Wait


class PathState(IntEnum):
    RUNNING = 0
    PREEMPTED = 1
    INTERRUPTED = 2
    TIMER = 3
    NETWORK = 4
    BLOCK_DEVICE = 5
    BLOCKED = 6  # the cause is not in the trace
    UNKNOWN = 7  # events were lost

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


SEGMENT = record(start="i8", end="i8", span="i8", thread="i4", state="u1")
"""`span` is a row of the trace's spans, or -1."""

_FRAME = record(floor="i8", thread="i4")
# Paths overlap, so all of them together can be quadratic in the trace. This keeps the total linear.
_STEPS_FOR_EACH_INTERVAL = 4
_STEPS_IN_ANY_CASE = 4_000_000


class _Walk(NamedTuple):
    spans: Grouped
    interrupts: Grouped
    threads: np.ndarray
    stack: np.ndarray
    segments: np.ndarray  # filled from the path's end, as far as there is room
    totals: np.ndarray  # by whether the thread is another one, and by state
    cursor: np.ndarray


def _walker(trace: Trace, room: int) -> _Walk:
    stack = np.empty(len(trace.threads) + 1, _FRAME)
    totals = np.zeros((2, len(PathState)), np.int64)
    cursor = np.zeros(1, record(time="i8", steps="i8", thread="i4"))
    return _Walk(trace.spans, trace.interrupts, trace.threads, stack, np.empty(room, SEGMENT), totals, cursor)


def _walk_all(walk: _Walk, threads: np.ndarray, starts: np.ndarray, ends: np.ndarray, budget: int) -> int:
    return _walk_many(walk, threads.astype(np.int64), starts.astype(np.int64), ends.astype(np.int64), budget)


def critical_path(trace: Trace, thread: int, start_ns: int, end_ns: int) -> np.ndarray:
    """SEGMENTs in order, with no gap and no overlap from start to end."""
    room = 4096
    while True:
        walk = _walker(trace, room)
        _walk_all(walk, np.array([thread]), np.array([start_ns]), np.array([end_ns]), 1)
        if (steps := int(walk.cursor["steps"][0])) <= room:
            return walk.segments[:steps][::-1].copy()
        room = steps


def thread_path(trace: Trace, tid: int, start_ns: int | None, end_ns: int | None) -> np.ndarray:
    """The critical path of the thread with this id. An end that is left open is that of its life."""
    thread = trace.find_thread(tid, start_ns, end_ns)
    born, died = trace.lifetime(thread)
    return critical_path(
        trace, thread, born if start_ns is None else start_ns, died if end_ns is None else end_ns
    )


def mean_path(trace: Trace, requests: np.ndarray) -> np.ndarray:
    """Nanoseconds for each request, by [own thread, other threads] and by state.

    Where the paths are very long in all, it is the mean of a fair sample.
    """
    steps = _STEPS_FOR_EACH_INTERVAL * (len(trace.spans.rows) + len(trace.interrupts.rows))
    # In order of time the walks share the processor's cache, so that is tried first.
    for order in slice(None), np.random.default_rng(0).permutation(len(requests)):
        walk = _walker(trace, 0)
        threads, starts, ends = (requests[name][order] for name in ("thread", "start", "end"))
        if (walked := _walk_all(walk, threads, starts, ends, _STEPS_IN_ANY_CASE + steps)) == len(requests):
            break
    return walk.totals / max(walked, 1)


def breakdown(segments: np.ndarray) -> list[tuple[int, PathState, int]]:
    """(thread, state, nanoseconds) of a path, the longest first."""
    keys, groups = np.unique(
        segments["thread"].astype(np.int64) * 16 + segments["state"], return_inverse=True
    )
    totals = np.zeros(len(keys), np.int64)
    np.add.at(totals, groups, segments["end"] - segments["start"])
    return [(int(keys[at] >> 4), PathState(keys[at] & 15), int(totals[at])) for at in np.argsort(-totals)]


@compiled
def _step_back(walk: _Walk, start: int, thread: int, state: int, span: int) -> None:
    cursor = walk.cursor[0]
    if start >= cursor.time:
        return
    walk.totals[np.int64(thread != cursor.thread), state] += cursor.time - start
    if cursor.steps < len(walk.segments):
        segment = walk.segments[cursor.steps]
        segment.start, segment.end, segment.thread = start, cursor.time, thread
        segment.state, segment.span = state, span
    cursor.steps += 1
    cursor.time = start


@compiled
def _run_back(walk: _Walk, start: int, index: int) -> None:
    span = walk.spans.rows[index]
    at = latest_row(walk.interrupts.rows, walk.interrupts.offsets, span.cpu, walk.cursor[0].time - 1)
    while at >= walk.interrupts.offsets[span.cpu] and walk.interrupts.rows[at].end > start:
        interrupt = walk.interrupts.rows[at]
        _step_back(walk, interrupt.end, span.thread, PathState.RUNNING, index)
        _step_back(walk, max(interrupt.start, start), span.thread, PathState.INTERRUPTED, index)
        at -= 1
    _step_back(walk, start, span.thread, PathState.RUNNING, index)


@compiled
def _state_of_wait(span: Record) -> int:
    if span.state != State.BLOCKED:
        return PathState.PREEMPTED.value if span.state == State.PREEMPTED else PathState.UNKNOWN.value
    if span.cause == Cause.TIMER or (span.cause == Cause.NONE and span.wait == Wait.SLEEP):
        return PathState.TIMER.value
    if span.cause == Cause.NETWORK:
        return PathState.NETWORK.value
    return PathState.BLOCK_DEVICE.value if span.cause == Cause.DISK else PathState.BLOCKED.value


@compiled
def _walk_one(walk: _Walk, start: int) -> None:
    cursor, depth = walk.cursor[0], 0
    walk.stack[0].thread, walk.stack[0].floor = cursor.thread, start
    while cursor.time > start:
        while walk.stack[depth].floor >= cursor.time:
            depth -= 1
        frame = walk.stack[depth]
        thread = frame.thread
        if thread < 0:
            _step_back(walk, frame.floor, thread, PathState.UNKNOWN, NULL)
            continue
        born = walk.threads[thread].born
        if cursor.time <= born and walk.threads[thread].parent != NULL:
            frame.thread = walk.threads[thread].parent
            continue
        index = latest_row(walk.spans.rows, walk.spans.offsets, thread, cursor.time - 1)
        if index < 0 or walk.spans.rows[index].end < cursor.time:
            known = walk.spans.rows[index].end if index >= 0 else born if born < cursor.time else frame.floor
            _step_back(walk, max(known, frame.floor), thread, PathState.UNKNOWN, NULL)
            continue
        span = walk.spans.rows[index]
        begin = max(span.start, frame.floor)
        if span.state == State.RUNNING:
            _run_back(walk, begin, index)
        # A full stack means a cycle, which only spoiled or coarse times can make.
        elif span.state != State.BLOCKED or span.waker < 0 or depth + 1 == len(walk.stack):
            _step_back(walk, begin, thread, _state_of_wait(span), index)
        else:
            _step_back(walk, max(begin, span.end - span.flight), thread, PathState.NETWORK, index)
            depth += 1
            walk.stack[depth].thread, walk.stack[depth].floor = span.waker, begin


@compiled
def _walk_many(walk: _Walk, threads: np.ndarray, starts: np.ndarray, ends: np.ndarray, budget: int) -> int:
    walked = 0
    while walked < len(threads) and walk.cursor[0].steps < budget:
        walk.cursor[0].time, walk.cursor[0].thread = ends[walked], threads[walked]
        _walk_one(walk, starts[walked])
        walked += 1
    return walked
