"""The one place that says which resources are full, which are only symptoms, and which are to blame.

It takes a study's levels, or a single one. A trend adds what one level cannot tell: how much of a wait is a
queue, where the holds are out of sight.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.blame.loads import is_rate
from bperf_gui.inference.blame.queues import CPUS, InFront, Queue, as_queue, queues_of
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.measures.code import same_code
from bperf_gui.support.thresholds.fixed import STALL_SHARE
from bperf_gui.support.thresholds.settable import Thresholds

STALLS = frozenset({ResourceKind.QUOTA, ResourceKind.COLLECTOR, ResourceKind.BACKLOG, ResourceKind.PIPE})
"""They do no work for a request, so all of a wait for them is a queue."""


class Limit(NamedTuple):
    """A resource with nothing full beneath it."""

    resource: Resource
    symptoms: list[Resource]
    """Those that are full only because their holders wait for it."""
    waits_ms: list[float]
    """By level: the queueing for it and for its symptoms."""
    share: float
    """Of the time that the load adds; with one level, of the latency."""


def same_resource(resource: Resource, top: Run, run: Run) -> Resource | None:
    """What a resource of the heaviest run is in another.

    A restarted program's locks move, and a light load may not show that a lock has one address, nor that
    the requests which are parked in a runtime wait for its connections.
    """
    if resource.kind == ResourceKind.CONNECTIONS and resource not in run.time_ms:
        parked = Resource(ResourceKind.RUNTIME, resource.process)
        return parked if run.time_ms.get(parked, 0) > 2 * top.time_ms.get(parked, 0) else resource
    if resource in run.time_ms or resource.kind not in LOCKS:
        return resource

    def unmatched(these: Run, those: Run) -> list[Resource]:
        locks = (lock for lock in these.time_ms if lock.kind in LOCKS and lock.process == resource.process)
        return [lock for lock in locks if lock not in those.time_ms]

    ours, theirs = unmatched(top, run), unmatched(run, top)
    codes = [
        {lock: queues_of(of).on.get(lock, Queue(0, 0)).code for lock in locks}
        for of, locks in ((top, ours), (run, theirs))
    ]
    pairs = dict(same_code(*codes))
    rest = (
        [lock for lock in ours if lock not in pairs],
        [lock for lock in theirs if lock not in pairs.values()],
    )
    return (pairs | dict(zip(*rest, strict=False))).get(resource)


class Assessment:
    def __init__(self, levels: Sequence[Level], limits: Thresholds) -> None:
        """The levels have requests, unless none can be told apart in the heaviest."""
        self.levels, self.limits, self.top = list(levels), limits, levels[-1]
        self.queues = dict(queues_of(self.top.main).on)
        """At the heaviest load."""
        if not any(resource.kind == ResourceKind.CPU for resource in self.queues):
            self.queues[CPUS] = Queue(0, 0, self.top.main.cpu_use or 0.0, self.top.main.cpus or None)
        self.loads = [level.load for level in levels]
        self.throughputs = [level.throughput for level in levels]
        self.in_service = [level.mean(lambda run: run.in_flight) for level in levels]
        self.is_rate = is_rate([level.main for level in levels])
        self.has_requests = bool(self.top.requests)
        done = (
            self.throughputs if self.has_requests else [level.mean(_answered_bytes_per_s) for level in levels]
        )
        each = [rate / max(load, 1) for rate, load in zip(done, self.loads, strict=True)]
        self.efficiency = [rate / each[0] if each[0] else 1.0 for rate in each]
        # In a closed loop, each client sends one request in this time.
        self.cycles_ms = [1e3 / rate if rate else math.inf for rate in each]
        seen_ms = [level.latency.mean if level.latency else 0.0 for level in levels]
        self.missing_ms = [
            0.0
            if self.is_rate or not self.has_requests
            else max(cycle - self.cycles_ms[0] - seen + seen_ms[0], 0)
            for cycle, seen in zip(self.cycles_ms, seen_ms, strict=True)
        ]
        """By level: how much longer a client is away between two requests than at the lightest."""
        self.in_front = self._full_pool_in_front()
        self.unseen_ms = self.missing_ms if self.in_front else [0.0] * len(levels)
        """By level: the queueing for that pool, before requests begin."""
        if self.in_front:
            self.queues[self.in_front.resource] = self.in_front.queue
        self.latencies = [seen + unseen for seen, unseen in zip(seen_ms, self.unseen_ms, strict=True)]
        self.added_ms = self.latencies[-1] - (self.latencies[0] if len(levels) > 1 else 0)

    def _full_pool_in_front(self) -> InFront | None:
        """The requests in service stop following the load, and each is taken up as soon as another ends."""
        front, most = queues_of(self.top.main).in_front, self.limits.falling_behind
        first, last = (self.in_service[at] / max(self.loads[at], 1) for at in (0, -1))
        is_full = front and front.found_busy >= most and self.efficiency[-1] <= most and last <= most * first
        return front if is_full else None

    def of(self, resource: Resource, figure: str) -> list[float]:
        def in_run(run: Run) -> float:
            same = same_resource(resource, self.top.main, run)
            return getattr(same and queues_of(run).on.get(same), figure, 0.0)

        return [level.mean(in_run) for level in self.levels]

    def queueing_ms(self, resource: Resource) -> list[float]:
        """By level. Where its holds are out of sight, the wait at the lightest load is its service."""
        waits = self.of(resource, "wait_ms")
        if self.in_front and resource == self.in_front.resource:
            return [wait + unseen for wait, unseen in zip(waits, self.unseen_ms, strict=True)]
        has_service = (
            not self.queues[resource].lanes and resource.kind not in STALLS | LOCKS and len(waits) > 1
        )
        return [max(wait - waits[0] * has_service, 0) for wait in waits]

    def hosts_of(self, resource: Resource) -> tuple[str, ...]:
        """Empty where one machine was traced."""
        if resource.kind == ResourceKind.CPU and resource.name:
            return (resource.name,)
        return queues_of(self.top.main).hosts.get(resource.process, ())

    def use(self, resource: Resource) -> float | None:
        """The share of the time in which it is in use or has a queue. None where that says nothing."""
        queue = self.queues[resource]
        if resource == CPUS and self.has_requests:
            return self.top.mean(lambda run: run.cpu_use)
        is_seen = (
            queue.hold_ms is not None
            or resource.kind in (*STALLS, ResourceKind.CPU, ResourceKind.MEMORY)
            or not self.has_requests
        )
        return queue.fullness if is_seen else None

    def is_full(self, resource: Resource) -> bool | None:
        """None where one level cannot tell its queue from its time of service."""
        queue, use, limits = self.queues[resource], self.use(resource), self.limits
        if resource.kind == ResourceKind.CPU:
            return (use or 0) >= limits.cpu_saturation
        if resource.kind in STALLS:
            return queue.fullness >= STALL_SHARE or queue.wait_ms > limits.resource_share * self.latencies[-1]
        if use is not None:
            return use >= limits.resource_saturation
        if len(self.levels) == 1:
            return None
        waits = self.of(resource, "wait_ms")
        return waits[-1] >= limits.response_growth * waits[0] and queue.fullness >= limits.resource_saturation

    def _beneath(self, resource: Resource) -> Resource | None:
        """The full resource that this one's holders wait for most, if that is why this one is full."""
        if resource.kind == ResourceKind.RUNTIME or self.queues[resource].takes_all_cpus:
            # With a thread for each CPU, the run queue is inside the program.
            own = (CPUS._replace(name=host) for host in self.hosts_of(resource) or ("",))
            if full_cpus := next((cpus for cpus in own if cpus in self.queues and self.is_full(cpus)), None):
                return full_cpus
        waits: dict[Resource, float] = {}
        for doing, part in self.queues[resource].holder.items():
            waits[as_queue(doing)] = waits.get(as_queue(doing), 0) + part
        is_held_alone = resource.kind in LOCKS or resource.kind in STALLS
        least = self.limits.lock_symptom_share if is_held_alone else self.limits.pool_symptom_share
        full = (
            inner
            for inner, part in waits.items()
            if part >= least and inner in self.queues and self.is_full(inner)
        )
        return max((inner for inner in full if inner != resource), key=waits.__getitem__, default=None)

    def innermost(self, resource: Resource) -> Resource:
        chain = [resource]
        while (inner := self._beneath(chain[-1])) and inner not in chain:
            chain.append(inner)
        return chain[-1]

    def candidates(self) -> list[Limit]:
        """Each resource that is no symptom, the largest share first."""
        groups: dict[Resource, list[Resource]] = {}
        for resource in self.queues:
            groups.setdefault(self.innermost(resource), []).append(resource)
        found = []
        for inner, group in groups.items():
            waits = [sum(at_level) for at_level in zip(*map(self.queueing_ms, {inner, *group}), strict=True)]
            added = waits[-1] - (waits[0] if len(waits) > 1 else 0)
            share = added / self.added_ms if self.added_ms > 0 else 0.0
            found.append(Limit(inner, [outer for outer in group if outer != inner], waits, share))
        return sorted(found, key=lambda limit: -limit.share)

    def blamed(self) -> list[Limit]:
        """The candidates with a notable share. The CPUs must also be full, and with one level all must be."""
        candidates = self.candidates()
        if not self.has_requests:
            return [limit for limit in candidates if self.is_full(limit.resource)]

        def with_replicas(limit: Limit) -> float:
            return sum(
                other.share for other in candidates if self._are_replicas(limit.resource, other.resource)
            )

        return [
            limit
            for limit in candidates
            if with_replicas(limit) >= self.limits.resource_share
            and (
                self.is_full(limit.resource)
                or (len(self.levels) > 1 and limit.resource.kind != ResourceKind.CPU)
            )
        ]

    def _are_replicas(self, resource: Resource, other: Resource) -> bool:
        """Many containers of one program share the load, and each has a small part of the wait."""
        programs = self.top.main.programs
        if resource == other or not (resource.process in programs and other.process in programs):
            return resource == other
        is_namesake = programs[resource.process].name == programs[other.process].name
        return (
            is_namesake and other._replace(process=resource.process) == resource and bool(self.is_full(other))
        )

    def lanes(self, resource: Resource) -> int:
        """Where its holds are out of sight, they are the throughput times the unloaded time of service."""
        if resource.kind in (STALLS - {ResourceKind.QUOTA}) | {ResourceKind.LINK, ResourceKind.MEMORY}:
            return 1
        return self.queues[resource].lanes or max(
            round(self.throughputs[-1] * self.unloaded_ms(resource) / 1e3), 1
        )

    def unloaded_ms(self, resource: Resource) -> float:
        lightest = self.levels[0]
        if resource.kind == ResourceKind.QUOTA:
            return lightest.mean(
                lambda run: run.time_ms.get(Resource(ResourceKind.RUNNING, resource.process), 0.0)
            )
        if resource.kind != ResourceKind.RUNTIME:
            return self.of(resource, "wait_ms")[0]
        return lightest.mean(lambda run: run.off_cpu_ms(resource.process))

    def queued(self, limit: Limit) -> list[float]:
        """By level: the share of the requests that queue for it, or for a symptom."""
        by_resource = [self.of(resource, "queued") for resource in (limit.resource, *limit.symptoms)]
        if self.in_front and self.in_front.resource in (limit.resource, *limit.symptoms):
            by_resource.append([float(load > (self.in_front.queue.lanes or 1)) for load in self.loads])
        return [max(shares) for shares in zip(*by_resource, strict=True)]

    def knee(self, limit: Limit) -> int:
        """The level from which on it is full or most requests queue, and throughput can no longer follow."""
        limits, lanes = self.limits, self.lanes(limit.resource)
        fullness, queued = self.of(limit.resource, "fullness"), self.queued(limit)
        least = STALL_SHARE if limit.resource.kind in STALLS else limits.resource_saturation

        def is_past(at: int) -> bool:
            is_behind = self.efficiency[at] <= limits.falling_behind
            if not self.has_requests:
                return is_behind
            if self.top.main.whole and self.latencies[at] < limits.response_growth * self.latencies[0]:
                return False  # Other kinds fill it, and this one does not wait yet.
            is_full = fullness[at] >= least
            if self.is_rate:
                is_slow = self.latencies[at] >= limits.response_growth * self.latencies[0]
                return (is_behind or (is_full and is_slow)) and queued[at] >= limits.queued_majority
            # The lightest level may already queue, so also use the share of a client's cycle spent waiting.
            is_behind |= 1 - limit.waits_ms[at] / self.cycles_ms[at] <= limits.falling_behind
            return is_behind and self.loads[at] > lanes and (is_full or queued[at] >= limits.queued_majority)

        past = [is_past(at) for at in range(len(self.loads))]
        return next((load for at, load in enumerate(self.loads) if all(past[at:])), self.top.load)

    def program_of(self, resource: Resource) -> str:
        """For the CPUs, the tier that uses them most."""
        if resource.kind != ResourceKind.CPU:
            return resource.process
        times = self.top.main.whole.time_ms if self.top.main.whole else self.top.time_ms
        there = (part for part in times if not resource.name or resource.name in self.hosts_of(part))
        return next(
            (part.process for part in there if part.kind == ResourceKind.RUNNING), self.top.main.process
        )


def _answered_bytes_per_s(run: Run) -> float:
    return queues_of(run).answered_bytes_per_s


def assess(levels: Sequence[Level], limits: Thresholds) -> Assessment | None:
    """Of the levels that show enough. None where there is none."""
    whole = (
        Level(
            level.load,
            [
                run
                for run in level.runs
                if "schedule" in run.recorded and run.unknown_share <= limits.max_unknown_share
            ],
        )
        for level in levels
    )
    kept = [
        level
        for level in whole
        if level.runs and (level.requests >= limits.min_requests or level.main.is_inseparable)
    ]
    if kept and kept[-1].requests:
        kept = [level for level in kept if level.requests]
    return Assessment(kept, limits) if kept else None
