"""What one run shows of a program's queues: on which resources requests wait, and how many each serves."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.execution import (
    CONTENDED_KINDS,
    CPUS,
    EVENT_LOOP,
    WORKER,
    Resource,
    reached_in_flight,
    waited_for_work,
)
from bperf_gui.behaviour.locks import WAITING_FOR_CPU, LockUse, lock_use, unseen_lock_use
from bperf_gui.behaviour.waits.paths import PathState, mean_path
from bperf_gui.inference.findings import Example
from bperf_gui.inference.observation import MS, Observation, share
from bperf_gui.tables.arrays import rows_at

MANY_FUTEXES = Resource("futex", "(many addresses)")
"""Runtimes such as Java's and Go's park each thread on a futex of its own."""

_TRACK_THAT_SHOWS = {CPUS: "resources", EVENT_LOOP: "messages", WORKER: "requests"}
_RESOURCES_KEPT = 5
_POOL_IS_FULL = 0.2
_A_REAL_WORKER = 0.25


@dataclass(frozen=True)
class Queue:
    wait_ms: float
    """For each request."""
    queued: float
    """The share of the requests that wait long enough to count."""
    use: LockUse
    example: Example | None


@dataclass(frozen=True)
class Queues:
    on: dict[Resource, Queue]
    """The longest wait first."""
    workers: int
    """How many requests it works on at once when it is full."""
    found_idle: float
    """The share of the requests whose thread had been waiting for work."""
    example: Example | None


def measure_queues(seen: Observation) -> Queues:
    totals = {one: total for one, total in seen.contention.totals.items() if one.kind in CONTENDED_KINDS}
    members = {one: [one] for one in list(totals)[:_RESOURCES_KEPT]}
    futexes = [one for one in totals if one.kind == "futex"]
    if futexes and totals[futexes[0]] < seen.limits.resource_share * sum(totals[one] for one in futexes):
        members = {one: group for one, group in members.items() if one.kind != "futex"} | {
            MANY_FUTEXES: futexes
        }
    queues = {one: _queue(seen, one, group) for one, group in members.items()}
    everyone = np.ones(len(seen.requests), bool)
    return Queues(
        dict(sorted(queues.items(), key=lambda item: -item[1].wait_ms)),
        max(min(reached_in_flight(seen.requests, _POOL_IS_FULL), _busy_threads(seen)), 1),
        share(waited_for_work(seen.behaviour).sum(), len(seen.requests)),
        seen.typical(everyone, seen.responses, "requests", "threads", "path"),
    )


def _busy_threads(seen: Observation) -> int:
    """The threads that serve a fair part of the requests."""
    served = np.bincount(seen.requests["thread"] + 1)
    return int((served >= _A_REAL_WORKER * served.max(initial=1)).sum())


def _queue(seen: Observation, resource: Resource, group: list[Resource]) -> Queue:
    waits = seen.contention.by_request(*group)
    queued = (waits > 0) & (waits >= seen.limits.queued_share * seen.responses)
    # A lock's use is costly to work out, and matters only where it could be blamed.
    matters = waits.sum() >= 0.5 * seen.limits.resource_share * seen.responses.sum()
    address = int(resource.name, 16) if resource.kind == "futex" and resource != MANY_FUTEXES else None
    tracks = "path", _TRACK_THAT_SHOWS.get(resource, "waits"), "threads"
    return Queue(
        seen.per_request(waits.sum()) / MS,
        share(queued.sum(), len(waits)),
        _use(seen, resource, group, address) if matters else LockUse(None, None, {}),
        seen.typical(queued, waits, *tracks, lock=address) if matters else None,
    )


def _use(seen: Observation, resource: Resource, group: list[Resource], address: int | None) -> LockUse:
    if resource == CPUS:
        return LockUse(len(seen.residency), None, {})
    if resource == EVENT_LOOP:
        return LockUse(_busy_threads(seen), None, {})
    if resource == WORKER:
        serving = seen.requests.copy()
        serving["start"] = serving["handover"]
        serving = serving[np.argsort(serving["start"], kind="stable")]
        return LockUse(max(reached_in_flight(serving, _POOL_IS_FULL), 1), None, {})
    waits = seen.contention.spans_on(*group)
    if address is not None or resource.kind == "file-lock":
        return lock_use(seen.behaviour, waits, address)
    if resource.kind == "thread" and (use := unseen_lock_use(seen.behaviour, waits)):
        return use
    path = mean_path(seen.trace, rows_at(seen.trace.spans.rows, waits))
    return LockUse(None, None, {WAITING_FOR_CPU: share(path[:, PathState.PREEMPTED].sum(), path.sum())})
