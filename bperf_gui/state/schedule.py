"""Turns switches and wake-ups into spans: for each thread, and for each CPU's idle task."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.model import Leaving
from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.state.interrupts import CAUSE, SENT, WAKER
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import Appender, Room, Workspace, grown, record
from bperf_gui.tables.kinds import WAKE_EVENTS, Kind
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import SPAN, Cause, State

_MOST_SPANS_IN_AN_EVENT = 8

_THREAD = record(since="i8", cpu="i2", state="u1", leaving="u1", seen="?", wake_pending="?")
_CPU = record(since="i8", last_event="i8", thread="i4", inferred="?")


class Schedule(NamedTuple):
    threads: np.ndarray
    cpus: np.ndarray
    spans: Room
    totals: np.ndarray


class ScheduleTracker:
    def __init__(self, workspace: Workspace) -> None:
        self._spans = Appender(workspace, SPAN)
        self._threads = np.zeros(0, _THREAD)
        self._cpus = np.zeros(MAX_CPUS, _CPU)
        self._cpus["thread"], self._cpus["since"], self._cpus["last_event"] = NULL, MISSING, MISSING
        self._totals = np.zeros(1, record(first_event="i8", mismatches="i8", wakes="?"))
        self._totals["first_event"] = MISSING

    @property
    def mismatches(self) -> int:
        """Switches that contradict the one before, though no loss was reported."""
        return int(self._totals["mismatches"][0])

    @property
    def cpus(self) -> list[int]:
        return np.flatnonzero(self._cpus["last_event"] != MISSING).tolist()

    def prepare(self, events: int, threads: int, new_threads: int) -> Schedule:
        self._threads = grown(self._threads, threads, new_threads)
        room = self._spans.room(_MOST_SPANS_IN_AN_EVENT * events)
        return Schedule(self._threads, self._cpus, room, self._totals)

    def finish(self, threads: int, end_ns: int) -> np.ndarray:
        """All spans. Those of one thread, and the running ones of one CPU, are in order."""
        room = self._spans.room(threads + MAX_CPUS)
        _close_all(Schedule(self._threads[:threads], self._cpus, room, self._totals), end_ns)
        spans = self._spans.finish()
        presumed = np.flatnonzero(spans["inferred"] & (spans["state"] == State.PREEMPTED))
        spans["inferred"][presumed] = False
        if not self._totals["wakes"][0]:
            spans["state"][presumed] = State.UNKNOWN
        return spans


@compiled
def _emit(schedule: Schedule, thread: int, state: int, start: int, end: int) -> Record:
    """A new span. An empty one is filled in all the same, and then overwritten."""
    span = schedule.spans.rows[schedule.spans.used[0]]
    schedule.spans.used[0] += end > start
    span.start, span.end, span.thread, span.state = start, end, thread, state
    span.waker = span.call = NULL
    span.cpu, span.cause, span.flight = -1, Cause.NONE.value, 0
    span.uninterruptible = span.inferred = False
    return span


@compiled
def _stop_waiting(schedule: Schedule, index: int, time: int) -> Record:
    """Ends the span of a thread that is on no CPU."""
    thread = schedule.threads[index]
    start = thread.since if thread.seen else schedule.totals[0].first_event
    span = _emit(schedule, index, thread.state, start, time)
    span.uninterruptible = thread.state == State.BLOCKED and thread.leaving == Leaving.UNINTERRUPTIBLE
    thread.since, thread.seen, thread.wake_pending = max(start, time), True, False
    thread.leaving = Leaving.RUNNABLE.value
    return span


@compiled
def _vacate(schedule: Schedule, number: int, time: int, inferred: bool) -> None:
    """Takes the running thread off a CPU, and leaves both unknown."""
    cpu = schedule.cpus[number]
    if cpu.thread != NULL:
        span = _emit(schedule, cpu.thread, State.RUNNING.value, cpu.since, time)
        span.cpu, span.inferred = number, cpu.inferred or inferred
    if cpu.thread >= 0:
        thread = schedule.threads[cpu.thread]
        thread.state, thread.since = State.UNKNOWN.value, max(time, cpu.since)
    cpu.thread = NULL


@compiled
def _occupy(schedule: Schedule, number: int, index: int, time: int, inferred: bool) -> None:
    if index >= 0:
        thread = schedule.threads[index]
        if thread.state == State.RUNNING:  # it left its last CPU unseen
            elsewhere = schedule.cpus[thread.cpu]
            _vacate(schedule, thread.cpu, elsewhere.last_event, True)
            elsewhere.since = MISSING
        # A thread first seen without a wake-up was runnable all along, if wake-ups are recorded.
        presumed = not (thread.seen or inferred)
        if thread.wake_pending or presumed:
            thread.state = State.PREEMPTED.value
        _stop_waiting(schedule, index, time).inferred = presumed
        thread.state, thread.cpu, time = State.RUNNING.value, number, thread.since
    cpu = schedule.cpus[number]
    cpu.thread, cpu.since, cpu.inferred = index, time, inferred


@compiled
def _switch(schedule: Schedule, row: Record) -> None:
    number, previous = row.cpu, row.slot[ev.PREV]
    cpu = schedule.cpus[number]
    if cpu.thread != previous:
        since = cpu.since  # the CPU had no known thread, so this one has run since the CPU's first event
        if cpu.thread != NULL:
            schedule.totals[0].mismatches += 1
            _vacate(schedule, number, cpu.since, True)
            since = row.time
            if previous >= 0 and schedule.threads[previous].state != State.RUNNING:
                schedule.threads[previous].state = State.UNKNOWN.value
        _occupy(schedule, number, previous, since, True)
    _vacate(schedule, number, row.time, False)
    if previous >= 0:
        thread = schedule.threads[previous]
        thread.leaving = row.slot[ev.LEAVING]
        runnable = thread.leaving == Leaving.RUNNABLE
        thread.state = State.PREEMPTED.value if runnable else State.BLOCKED.value
    _occupy(schedule, number, row.slot[ev.NEXT], row.time, False)


@compiled
def _wake(schedule: Schedule, row: Record, kind: int) -> None:
    thread = schedule.threads[row.slot[ev.TARGET]]
    if thread.state == State.RUNNING:
        # sched_waking can come just before the switch-out that it undoes, and no second one follows.
        thread.wake_pending = kind == Kind.WAKING
        return
    if thread.state == State.PREEMPTED:
        return
    if not thread.seen:
        thread.state = State.BLOCKED.value
    if not (thread.wake_pending and kind == Kind.WAKEUP):
        span = _stop_waiting(schedule, row.slot[ev.TARGET], row.time)
        if span.state == State.BLOCKED:
            span.cause, span.flight = row.slot[CAUSE], row.time - row.slot[SENT]
            span.waker = row.slot[WAKER] if row.slot[WAKER] != span.thread else NULL
    thread.state, thread.wake_pending = State.PREEMPTED.value, False


@compiled
def track_schedule(schedule: Schedule, row: Record, kind: int) -> None:
    if schedule.totals[0].first_event == MISSING:
        schedule.totals[0].first_event = row.time
    if row.cpu < 0:
        return
    cpu = schedule.cpus[row.cpu]
    if row.flags & ev.AFTER_GAP or cpu.since == MISSING:
        _vacate(schedule, row.cpu, cpu.last_event, True)
        cpu.since = row.time
    if kind == Kind.SWITCH:
        _switch(schedule, row)
    elif kind in WAKE_EVENTS and row.slot[ev.TARGET] >= 0:
        schedule.totals[0].wakes = True
        _wake(schedule, row, kind)
    elif kind == Kind.BIRTH and row.slot[ev.TARGET] >= 0:
        child = schedule.threads[row.slot[ev.TARGET]]
        if not child.seen:
            child.state, child.since, child.seen = State.PREEMPTED.value, row.time, True
    cpu.last_event = row.time


@compiled
def _close_all(schedule: Schedule, end: int) -> None:
    for number in range(len(schedule.cpus)):
        _vacate(schedule, number, end, True)
    for index in range(len(schedule.threads)):
        thread = schedule.threads[index]
        if thread.seen and thread.leaving != Leaving.DEAD:
            _stop_waiting(schedule, index, end)
