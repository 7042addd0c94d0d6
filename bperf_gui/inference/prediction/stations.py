"""Which of a study's resources the model treats as queues, and how many each serves at once."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.queues import queues_of
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.steps import Pool, Steps
from bperf_gui.support.thresholds.fixed import ONE_PERIOD_FACTOR, SAMPLED_GAP_QUANTILE
from bperf_gui.support.thresholds.settable import Thresholds

_MOST_STATIONS = 24
_NEVER_STATIONS = ResourceKind.CPU, ResourceKind.QUOTA

UNMODELLED = {
    ResourceKind.MEMORY: "how much is read again with more memory or more load",
    ResourceKind.COLLECTOR: "how often and how long it would run with another heap or load",
    ResourceKind.LINK: "how TCP shares a link and slows down on it",
    ResourceKind.BACKLOG: "when clients that were turned away try again",
    ResourceKind.PIPE: "the work of its reader, which is on no request's path",
}
"""They are no queues that serve requests in turn. Each has what the model would need to know."""

HELD_WHILE_PARKED = ResourceKind.RUNTIME, ResourceKind.CONNECTIONS
"""A request holds them from the end of its first turn in the program to the start of its last."""


class Holding(Enum):
    """How a request's holds are found."""

    TURNS = auto()  # it has a thread of the pool
    HANDED_ON = auto()  # from the end of its wait to its wake-up of the next
    COMPUTING = auto()  # an interpreter's lock
    UNSEEN = auto()  # the time at the lightest load is the service, and the rest is the queue


class Station(NamedTuple):
    resource: Resource
    holding: Holding
    lanes: float
    """Infinite where nothing shows a limit."""
    at_least: int | None = None
    """Where it was never full: the lanes that were seen, of which there may be more."""
    turnaround_ms: float = 0.0
    """A lane stays taken for this long after a hold. Below 0, it is free before the hold seems to end."""
    is_dispatcher: bool = False
    is_loop: bool = False
    frees_thread: bool = False
    """A lock for which a goroutine parks, so that its thread goes on with another."""


def steps_of(run: Run) -> Steps:
    steps = queues_of(run).steps
    assert steps
    return steps


def find_pools(assessment: Assessment) -> list[Station]:
    seen: dict[tuple[str, bool], list[tuple[Run, Pool]]] = {}
    for run in (level.main for level in assessment.levels):
        for pool in steps_of(run).pools:
            seen.setdefault((pool.process, pool.is_dispatcher), []).append((run, pool))
    return [_pool(by_level, assessment) for by_level in seen.values()][:_MOST_STATIONS]


def _pool(by_level: list[tuple[Run, Pool]], assessment: Assessment) -> Station:
    (run, pool), limits = by_level[-1], assessment.limits
    resource, threads = (
        Resource(ResourceKind.THREAD, pool.process),
        max(at_level.threads for _, at_level in by_level),
    )
    station = Station(
        resource, Holding.TURNS, threads, None, pool.turnaround_ms, pool.is_dispatcher, pool.is_loop
    )
    codes = (queue.code for other, queue in assessment.queues.items() if other.process == pool.process)
    if any(code and code.in_goroutines for code in codes):
        # Go runs a thread on each CPU, though behind a lock only one may be seen at work.
        return station._replace(lanes=math.inf, turnaround_ms=0.0)
    waited = pool.queued_ms >= limits.least_wait_share * sum(run.time_ms.values())
    if not waited:
        station = station._replace(turnaround_ms=min(at_level.turnaround_ms for _, at_level in by_level))
    queue = assessment.queues.get(resource)
    if queue and queue.lanes and (waited or queue.helps) and assessment.is_full(resource):
        longest = max(
            at_level.queued_ms for at_level in steps_of(run).pools if at_level.process == pool.process
        )
        is_the_full_one = pool.queued_ms == longest and (queue.helps or not pool.by_connection)
        return station._replace(lanes=assessment.lanes(resource)) if is_the_full_one else station
    if pool.by_connection and not waited:
        return station._replace(lanes=math.inf, turnaround_ms=0.0)
    if threads < run.in_flight and (waited or pool.is_loop):
        return station
    # It was never full. Its size is known if it has stopped growing, or has spare threads.
    settled = threads > run.load or (len(by_level) > 1 and by_level[-2][1].threads >= pool.threads)
    return station._replace(lanes=threads if settled else math.inf, at_least=threads)


def find_queues(assessment: Assessment) -> tuple[list[Station], list[Station]]:
    """Beside the pools: those for which the wait clearly grows, and the locks that were only touched."""
    limits, clear, touched = assessment.limits, [], []
    for resource, queue in assessment.queues.items():
        is_pool = resource.kind == ResourceKind.THREAD and not resource.name
        if is_pool or resource.kind in (*_NEVER_STATIONS, *UNMODELLED):
            continue
        unloaded, *_, wait = assessment.of(resource, "wait_ms")
        grows = wait - unloaded >= limits.queued_share * assessment.latencies[-1]
        grows &= wait >= limits.response_growth * unloaded
        parks = resource.kind in LOCKS and bool(queue.code and queue.code.in_goroutines)
        if grows and queue.is_interpreter_lock:
            clear.append(Station(resource, Holding.COMPUTING, 1))
        elif grows:
            is_handed_on = resource.kind in LOCKS and queue.hold_ms
            holding = Holding.HANDED_ON if is_handed_on else Holding.UNSEEN
            clear.append(Station(resource, holding, assessment.lanes(resource), frees_thread=parks))
        elif resource.kind in LOCKS:
            touched.append(Station(resource, Holding.HANDED_ON, queue.lanes or 1, frees_thread=parks))
    return clear[:_MOST_STATIONS], touched[: len(ResourceKind)]


class Quota(NamedTuple):
    resource: Resource
    period_ms: float
    allowed_ms: float


def find_quota(top: Run, limits: Thresholds) -> Quota | None:
    """Throttled threads go on in the rhythm of the period."""
    resource = next((resource for resource in top.time_ms if resource.kind == ResourceKind.QUOTA), None)
    steps = steps_of(top)
    if resource not in steps.resources or top.time_ms[resource] < limits.least_wait_share * sum(
        top.time_ms.values()
    ):
        return None
    assert resource
    throttled = steps.segments["of"] == steps.resources.index(resource)
    waits = (steps.segments["end"] - steps.segments["start"])[throttled]
    ends = np.sort(steps.segment_end_ms[throttled])
    # Between the first ends of each period. A wait lasts for the rest of one, or for several.
    gaps = np.diff(ends[np.diff(ends, prepend=-math.inf) >= np.quantile(waits, 0.25) / 2])
    if not len(gaps):
        return None
    period = float(np.median(gaps[gaps <= ONE_PERIOD_FACTOR * np.quantile(gaps, SAMPLED_GAP_QUANTILE)]))
    running = top.time_ms.get(Resource(ResourceKind.RUNNING, resource.process), 0)
    return Quota(resource, period, running * top.throughput * period / 1e3) if running else None
