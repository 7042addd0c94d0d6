"""How each kind of resource is used in one run: when it has a queue, who holds it, and what they do."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.collectors import find_pauses
from bperf_gui.behaviour.waits.holds import Use, go_lock_use, holds_of, lock_use, pool_use, retried_lock_use
from bperf_gui.behaviour.waits.paths import joined, lengths, sums
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.state.losses import Windows
from bperf_gui.tables.aliases import ThreadNumbers
from bperf_gui.tables.arrays import among, rows_at
from bperf_gui.tables.requests import QUEUE_STAGES, Stage
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Wait

_SAMPLED_HOLDS = 500
_STAGE_OF = {
    ResourceKind.RUNTIME: Stage.PARKED,
    ResourceKind.LINK: Stage.SENDING,
    ResourceKind.BACKLOG: Stage.TURNED_AWAY,
}


class Transaction(NamedTuple):
    """A hold that lasts from one request of a client to its next."""

    client: str
    """Empty where it is not in the trace."""
    idle_share: float


def use_of(behaviour: Behaviour, resource: Resource, full_share: float) -> Use:
    service, trace = behaviour.service, behaviour.trace
    if resource.kind == ResourceKind.CONNECTIONS:
        pool = service.pools[service.resources.number(resource)]
        clients = len(np.unique(service.roots[service.round_trips.rows["request"][pool.trips]]))
        return Use(Windows.of(pool.waits), pool.holds, pool.size, float(lengths(pool.holds).sum() / clients))
    if lock := service.go_waits.lock(service.resources.number(resource)):
        return go_lock_use(trace.stacks.of_goroutines[lock.waits], lock.holds)
    if resource.kind == ResourceKind.THREAD and not resource.name:
        return pool_use(*_one_pool(behaviour, resource), full_share)
    rows = service.spans_on(resource, behaviour.account)
    waits = rows_at(trace.spans.rows, rows)
    if resource.kind == ResourceKind.FILE_LOCK and (waits["wait"] == Wait.SLEEP).any():
        return retried_lock_use(waits, service.retries, np.isin(service.retries.spans, rows))
    if resource.kind in LOCKS or resource.kind == ResourceKind.THREAD:
        own = len(service.requests) + np.arange(len(service.requests))
        holders = np.where(service.roots == NULL, own, service.roots), service.requests["descriptor"]
        return lock_use(trace, service.assignments, waits, holders)
    starts, ends = waits["start"], waits["end"]
    if resource.kind == ResourceKind.LINK and resource.name:
        trips = service.round_trips.rows
        trips = trips[
            service.resources.program_of[trips["thread"]]
            == service.resources.programs.index(resource.process)
        ]
        starts, ends = trips["start"], trips["arrived"]
    elif resource.kind == ResourceKind.COLLECTOR:
        program = service.resources.programs.index(resource.process)
        windows = [
            pauses.windows
            for pauses in find_pauses(trace)
            if service.resources.program_of[pauses.collector] == program
        ]
        starts, ends = map(np.concatenate, zip(*windows, strict=True)) if windows else (starts, ends)
    elif resource.kind in _STAGE_OF:
        stages = _stages_in(behaviour, resource, _STAGE_OF[resource.kind])
        starts, ends = np.append(starts, stages["start"]), np.append(ends, stages["end"])
    return Use(Windows.union(starts, ends), holds_of(starts[:0], ends[:0], starts[:0]), None, None)


def _stages_in(behaviour: Behaviour, resource: Resource, *kinds: int) -> np.ndarray:
    """Those of the behaviour's requests, in any tier, whose thread is of the resource's program."""
    service = behaviour.service
    stages = rows_at(service.stages.rows, np.flatnonzero(among(service.stages.rows["kind"], kinds)))
    there = service.resources.program_of[stages["thread"]] == service.resources.programs.index(
        resource.process
    )
    return rows_at(stages, np.flatnonzero(there & (behaviour.front_rows(stages["request"]) != NULL)))


def _one_pool(behaviour: Behaviour, resource: Resource) -> tuple[np.ndarray, np.ndarray]:
    """The stages of waiting and of being served, for those of a program's threads that are waited for most.

    Its helpers are another pool than its event loop, and a program that calls itself has one for each port.
    """
    service = behaviour.service
    waiting, served = (
        _stages_in(behaviour, resource, *QUEUE_STAGES),
        _stages_in(behaviour, resource, Stage.SERVED),
    )
    has_tiers = (service.requests["caller"] != NULL).any()
    if not len(waiting) or not (has_tiers or service.is_helper.any()):
        return waiting, served
    ports = (
        np.append(behaviour.trace.descriptors["local_port"], 0)[service.requests["descriptor"]] * has_tiers
    )
    awaited, serving = (
        2 * ports[stages["request"]].astype(np.int64) + service.is_helper[stages["thread"]]
        for stages in (waiting, served)
    )
    pool = np.bincount(awaited, lengths(waiting)).argmax()
    return waiting[awaited == pool], served[serving == pool]


def holder_of(behaviour: Behaviour, resource: Resource, use: Use) -> dict[Resource, float]:
    """What its holders spend their time on. Where no hold is seen, what the waiters' paths lead to."""
    service = behaviour.service
    if resource.kind == ResourceKind.CONNECTIONS:
        rows = service.pools[service.resources.number(resource)].trips
        trips = rows_at(service.round_trips.rows, rows[:: len(rows) // _SAMPLED_HOLDS + 1])
        segments = joined(list(service.walk_between(trips["request"], trips["start"], trips["end"]))).segments
        times = sums(segments["resource"], segments)
    elif lock := service.go_waits.lock(service.resources.number(resource)):
        holds = lock.holds[:: len(lock.holds) // _SAMPLED_HOLDS + 1]
        known = holds[holds["request"] != NULL]
        segments = joined(list(service.walk_between(known["request"], known["start"], known["end"]))).segments
        # What a goroutine does for no request is not followed.
        times = (
            sums(segments["resource"], segments) if 2 * lengths(known).sum() > lengths(holds).sum() else {}
        )
    elif len(use.holds):
        holds = use.holds[:: len(use.holds) // _SAMPLED_HOLDS + 1]
        segments = joined(list(service.thread_paths(holds["thread"], holds["start"], holds["end"]))).segments
        times = sums(segments["resource"], segments)
    else:
        segments = behaviour.sampled_paths.segments
        segments = segments[segments["resource"] == service.resources.number(resource)]
        times = sums(segments["behind"], segments)
    whole = sum(times.values())
    return {service.resources[number]: time / whole for number, time in times.items() if number != NULL}


def transaction_of(behaviour: Behaviour, holds: np.ndarray) -> Transaction | None:
    """None unless a lock's holder mostly has no request, and awaits its client's next."""
    service, messages = behaviour.service, behaviour.trace.messages
    if not len(holds) or np.isin(holds["thread"][0], behaviour.trace.stacks.of_goroutines["thread"]):
        return None
    holds = holds[:: len(holds) // _SAMPLED_HOLDS + 1]
    coverage = Coverage(service.assignments, holds["thread"], holds["start"], holds["end"])
    serving = coverage.total(np.ones(len(service.assignments.rows), bool)).sum()
    idle_share = float(1 - serving / max(lengths(holds).sum(), 1))
    last = service.request_at(holds["thread"], holds["end"])
    questions = service.requests["question"][last[last != NULL]]
    if idle_share < 0.5 or 2 * np.count_nonzero(questions != NULL) < len(holds):
        return None
    sources = messages["source"][questions[questions != NULL]]
    clients = service.resources.program_of[messages["thread"][sources[sources != NULL]]]
    return Transaction(
        service.resources.programs[np.bincount(clients).argmax()] if len(clients) else "", idle_share
    )


def helped_program(behaviour: Behaviour, holds: np.ndarray) -> str | None:
    """Where the holders are helpers: whose requests they work for. That is their own program, or a broker."""
    service = behaviour.service
    if not len(holds) or service.is_helper[holds["thread"]].mean() < 0.5:
        return None
    requests = service.request_at(holds["thread"], holds["start"])
    return service.resources.programs[
        np.bincount(service.program_of[requests[requests != NULL]], minlength=1).argmax()
    ]


def are_event_loops(behaviour: Behaviour, threads: ThreadNumbers) -> bool:
    """Whether they poll for work, and each has several connections open at once."""
    loops, requests = behaviour.service.loops, behaviour.service.requests
    if not len(threads) or loops.runs_loop[threads].mean() < 0.5:
        return False
    own = rows_at(requests, np.flatnonzero(requests["thread"] == np.bincount(threads).argmax()))
    opened = behaviour.trace.descriptors["opened"][own["descriptor"]]
    overlapping = (own["descriptor"][1:] != own["descriptor"][:-1]) & (opened[1:] < own["end"][:-1])
    return 2 * int(np.count_nonzero(overlapping)) > len(overlapping)
