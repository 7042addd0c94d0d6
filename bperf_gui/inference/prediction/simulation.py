"""A discrete-event simulation of requests that compute, wait, and take and release stations.

A station serves so many at once, first come first served. The CPUs are shared equally among all who compute.
One program may have a quota: so much CPU time in each period. Times are in milliseconds.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import record
from bperf_gui.tables.schema import NULL


class Action(IntEnum):
    DELAY = 0
    COMPUTE = 1
    COMPUTE_IN_QUOTA = 2
    TAKE = 3
    RELEASE = 4  # the lane is free after the instruction's time
    ANSWER = 5
    STOP = 6


INSTRUCTION = record(ms="f8", action="i4", station="i4")
_JOB = record(arrived="f8", answered="f8", pause="f8", next="i8", behind="i8")
_STATION = record(waited="f8", held="f8", free="i8", first="i8", last="i8")
_ENTRY = record(key="f8", job="i8")
_CLOCK = record(now="f8", cpu_wait="f8", quota_wait="f8", computed="f8", computed_in_quota="f8")
# A heap for the timers, and one for each kind of computing, by the work that will then have been done.
_TIMERS, _FREE, _IN_QUOTA = Action.DELAY.value, Action.COMPUTE.value, Action.COMPUTE_IN_QUOTA.value


class Machine(NamedTuple):
    cpus: float
    quota_ms: float = np.inf
    period_ms: float = np.inf
    overrun_ms: float = 0.0
    """So much may be used beyond the quota. It is taken from the next period's."""
    period_gone_ms: float = 0.0
    """When the test begins."""


class Workload(NamedTuple):
    scripts: np.ndarray
    """By request: its first instruction."""
    arrivals_ms: np.ndarray
    """Of the first requests, one for each client. The client of request `i` goes on with `i + len(these)`."""
    pauses_ms: np.ndarray
    """By request: the client's pause after it."""


class Outcome(NamedTuple):
    arrived: np.ndarray
    answered: np.ndarray
    """By request; NaN where it never is."""
    waited: np.ndarray
    held: np.ndarray
    """By station, over all requests; the CPUs and the quota come last."""


class _State(NamedTuple):
    code: np.ndarray
    jobs: np.ndarray
    stations: np.ndarray
    heaps: np.ndarray
    sizes: np.ndarray
    progress: np.ndarray
    """By heap: the time, or the CPU time that someone who always computed would have had."""
    clients: int


def simulate(code: np.ndarray, lanes: np.ndarray, machine: Machine, workload: Workload) -> Outcome:
    count, clients = len(workload.scripts), len(workload.arrivals_ms)
    jobs, stations, clock = np.zeros(count, _JOB), np.zeros(len(lanes), _STATION), np.zeros(1, _CLOCK)
    jobs["arrived"] = jobs["answered"] = np.nan
    jobs["arrived"][:clients], jobs["next"], jobs["pause"] = (
        workload.arrivals_ms,
        workload.scripts,
        workload.pauses_ms,
    )
    # A released lane stays taken during its turnaround, so one request can occupy several.
    stations["free"], stations["first"] = np.minimum(lanes, 4 * count), NULL
    heaps = np.empty((3, count + stations["free"].sum() + 1), _ENTRY)
    state = _State(code, jobs, stations, heaps, np.zeros(3, np.int64), np.zeros(3), clients)
    _run(state, Machine(*map(float, machine)), clock)
    return Outcome(
        jobs["arrived"],
        jobs["answered"],
        np.append(stations["waited"], [clock["cpu_wait"][0], clock["quota_wait"][0]]),
        np.append(stations["held"], [clock["computed"][0], clock["computed_in_quota"][0]]),
    )


@compiled
def _push(state: _State, which: int, after: float, job: int) -> None:
    heap, at, key = state.heaps[which], state.sizes[which], state.progress[which] + after
    state.sizes[which] += 1
    while at and heap[(at - 1) >> 1].key > key:
        heap[at].key, heap[at].job = heap[(at - 1) >> 1].key, heap[(at - 1) >> 1].job
        at = (at - 1) >> 1
    heap[at].key, heap[at].job = key, job


@compiled
def _pop(state: _State, which: int) -> int:
    heap, size = state.heaps[which], state.sizes[which] - 1
    first, key, job, at = heap[0].job, heap[size].key, heap[size].job, 0
    state.sizes[which] = size
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and heap[child + 1].key < heap[child].key:
            child += 1
        if heap[child].key >= key:
            break
        heap[at].key, heap[at].job = heap[child].key, heap[child].job
        at = child
    heap[at].key, heap[at].job = key, job
    return first


@compiled
def _free_lane(state: _State, number: int) -> None:
    station, now = state.stations[number], state.progress[_TIMERS]
    if station.first == NULL:
        station.free += 1
        station.held += now
    else:
        station.waited += now
        _push(state, _TIMERS, 0.0, station.first)
        station.first = state.jobs[station.first].behind


@compiled
def _go_on(state: _State, number: int) -> None:
    """Follows a request's script until it has to wait."""
    job, now = state.jobs[number], state.progress[_TIMERS]
    while state.code[job.next].action != Action.STOP:
        instruction = state.code[job.next]
        job.next += 1
        if instruction.action == Action.TAKE:
            station = state.stations[instruction.station]
            if station.free:
                station.free -= 1
                station.held -= now
                continue
            if station.first == NULL:
                station.first = number
            else:
                state.jobs[station.last].behind = number
            station.last, job.behind = number, NULL
            station.waited -= now
            return
        timer, after, woken = _TIMERS, instruction.ms, number
        if instruction.action == Action.RELEASE:
            woken = -1 - instruction.station
        elif instruction.action == Action.ANSWER:
            job.answered, after, woken = now, job.pause, number + state.clients
            if woken >= len(state.jobs):
                continue
            state.jobs[woken].arrived = now + after
        else:
            timer = instruction.action
        _push(state, timer, after, woken)
        if woken == number:
            return


@compiled
def _run(state: _State, machine: Machine, clocks: np.ndarray) -> None:
    clock, sizes, progress = clocks[0], state.sizes, state.progress
    for client in range(state.clients):
        _push(state, _TIMERS, state.jobs[client].arrived, client)
    left, refill = machine.quota_ms + machine.overrun_ms, machine.period_ms - machine.period_gone_ms
    while sizes[_TIMERS] or sizes[_FREE] or sizes[_IN_QUOTA]:
        allowed = sizes[_IN_QUOTA] if left > 0 else 0
        computing = sizes[_FREE] + allowed
        speed = min(1.0, machine.cpus / computing) if computing else 1.0
        step, which = refill - progress[_TIMERS], NULL
        for heap in range(3):
            if sizes[heap] and (heap != _IN_QUOTA or allowed):
                until = (state.heaps[heap, 0].key - progress[heap]) / (1.0 if heap == _TIMERS else speed)
                if until < step:
                    step, which = max(until, 0.0), heap
        runs_out = allowed > 0 and left < step * speed * allowed
        if runs_out:
            step = left / (speed * allowed)
        progress[_TIMERS] += step
        progress[_FREE] += step * speed
        progress[_IN_QUOTA] += step * speed if allowed else 0.0
        left -= step * speed * allowed
        clock.computed += step * speed * computing
        clock.computed_in_quota += step * speed * allowed
        clock.cpu_wait += step * (1 - speed) * computing
        clock.quota_wait += step * (sizes[_IN_QUOTA] - allowed)
        if runs_out:
            left = 0.0
        elif which == NULL:
            left, refill = machine.quota_ms + min(left, machine.overrun_ms), refill + machine.period_ms
        else:
            job = _pop(state, which)
            if job < 0:
                _free_lane(state, -1 - job)
            else:
                _go_on(state, job)
