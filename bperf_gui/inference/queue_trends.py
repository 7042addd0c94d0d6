"""How the queues of a study change from level to level, and which of them is the limit."""

import math
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.code import same_code
from bperf_gui.inference.indicator import Evidence
from bperf_gui.inference.levels import Run
from bperf_gui.inference.queues import CPUS, Queue, Queues, as_queue
from bperf_gui.inference.trends import response_growth

ID = "execution-serialization"


class Limit(NamedTuple):
    """A resource with nothing full beneath it."""

    resource: Resource
    symptoms: list[Resource]
    """Those that are full only because their holders wait for it."""
    share: float
    """Of the added time, with the symptoms'."""


def queues_of(run: Run) -> Queues:
    return run.measures[ID]


class QueueTrends:
    """The figures by level that the verdict rests on."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.levels, self.limits = evidence, evidence.levels, evidence.limits
        self.top = self.levels[-1]
        self.queues = queues_of(self.top.main).on
        """At the heaviest load."""
        self.loads = [level.load for level in self.levels]
        self.stats = [stats for level in self.levels if (stats := level.latency)]
        self.latencies = [stats.mean for stats in self.stats]
        self.throughputs = [level.throughput for level in self.levels]
        each = [rate / max(load, 1) for rate, load in zip(self.throughputs, self.loads, strict=True)]
        self.efficiency = [rate / each[0] if each[0] else 1.0 for rate in each]
        # In a closed loop, each client sends one request in this time.
        self.cycles_ms = [1e3 / rate if rate else math.inf for rate in each]
        self.growth = response_growth(self.loads, [stats.sample for stats in self.stats])
        self.added_ms = self.latencies[-1] - self.latencies[0]
        self.saturated = self.top.mean(lambda run: run.cpu_use) >= self.limits.cpu_saturation

    def _queue_on(self, run: Run, resource: Resource) -> Queue | None:
        """A restarted program's locks move, and a light load may not show that a lock has one address."""
        queues = queues_of(run).on
        if resource in queues or resource.kind not in LOCKS:
            return queues.get(resource)

        def unmatched(these: dict[Resource, Queue], those: dict[Resource, Queue]) -> list[Resource]:
            return [
                one
                for one in these
                if one.kind in LOCKS and one.process == resource.process and one not in those
            ]

        ours, theirs = unmatched(self.queues, queues), unmatched(queues, self.queues)
        pairs = dict(
            same_code({one: self.queues[one].code for one in ours}, {one: queues[one].code for one in theirs})
        )
        rest = [one for one in ours if one not in pairs], [one for one in theirs if one not in pairs.values()]
        pairs |= zip(*rest, strict=False)
        return queues[pairs[resource]] if resource in pairs else None

    def of(self, resource: Resource, figure: str) -> list[float]:
        return [
            level.mean(lambda run: getattr(self._queue_on(run, resource), figure, 0.0))
            for level in self.levels
        ]

    def _queueing(self, resource: Resource) -> list[float]:
        """Where its holds are out of sight, the wait at the lightest load is its time of service."""
        waits = self.of(resource, "wait_ms")
        service = 0 if self.queues[resource].lanes or resource.kind == ResourceKind.QUOTA else waits[0]
        return [max(wait - service, 0) for wait in waits]

    def waits(self, limit: Limit) -> list[float]:
        """For it, and for its symptoms."""
        by_resource = (self._queueing(one) for one in (limit.resource, *limit.symptoms))
        return [sum(at_level) for at_level in zip(*by_resource, strict=True)]

    def hosts_of(self, resource: Resource) -> tuple[str, ...]:
        """Empty where one machine was traced."""
        if resource.kind == ResourceKind.CPU and resource.name:
            return (resource.name,)
        return queues_of(self.top.main).hosts.get(resource.process, ())

    def is_full(self, resource: Resource) -> bool:
        if resource == CPUS:
            return self.saturated
        if resource.kind == ResourceKind.CPU:
            return self.of(resource, "fullness")[-1] >= self.limits.cpu_saturation
        waits = self.of(resource, "wait_ms")
        if resource.kind == ResourceKind.QUOTA or self.queues[resource].hold_ms is None:
            # Its time of service is part of the wait, so only growth shows a queue.
            if waits[-1] < self.limits.response_growth * waits[0]:
                return False
            if resource.kind == ResourceKind.QUOTA:
                return True
        return self.queues[resource].fullness >= self.limits.resource_saturation

    def _beneath(self, resource: Resource) -> Resource | None:
        """The full resource for which its holders wait most, if that is enough to be why it is full."""
        if resource.kind == ResourceKind.RUNTIME or self.queues[resource].takes_all_cpus:
            # With a thread for each CPU, the run queue is inside the program.
            own = (CPUS._replace(name=host) for host in self.hosts_of(resource) or ("",))
            if full_cpus := next((cpus for cpus in own if cpus in self.queues and self.is_full(cpus)), None):
                return full_cpus
        waits: dict[Resource, float] = {}
        for doing, part in self.queues[resource].holder.items():
            waits[as_queue(doing)] = waits.get(as_queue(doing), 0) + part
        least = self.limits.lock_symptom_share if resource.kind in LOCKS else self.limits.pool_symptom_share
        full = [
            one for one, part in waits.items() if part >= least and one in self.queues and self.is_full(one)
        ]
        return max((one for one in full if one != resource), key=waits.__getitem__, default=None)

    def innermost(self, resource: Resource) -> Resource:
        chain = [resource]
        while (inner := self._beneath(chain[-1])) and inner not in chain:
            chain.append(inner)
        return chain[-1]

    def find_limits(self) -> list[Limit]:
        """The largest share of the added time first."""
        groups: dict[Resource, list[Resource]] = {}
        for resource in self.queues:
            groups.setdefault(self.innermost(resource), []).append(resource)
        limits = []
        for inner, group in groups.items():
            limit = Limit(inner, [one for one in group if one != inner], 0.0)
            waits = self.waits(limit)
            limits.append(
                limit._replace(share=(waits[-1] - waits[0]) / self.added_ms if self.added_ms > 0 else 0.0)
            )
        return sorted(limits, key=lambda limit: -limit.share)

    def lanes(self, resource: Resource) -> int:
        """Where its holds are out of sight, they are the throughput times the unloaded time of service."""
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

    def knee(self, queued: list[float], waits_ms: list[float], fullness: list[float], lanes: int) -> int:
        """The level from which on most requests queue and throughput can no longer follow."""
        limits = self.limits
        # The lightest level may already queue, so also use the share of a client's cycle spent waiting.
        behind = [
            min(efficiency, 1 - wait / cycle) <= limits.falling_behind
            or (full >= limits.resource_saturation and latency >= limits.response_growth * self.latencies[0])
            for efficiency, wait, cycle, full, latency in zip(
                self.efficiency, waits_ms, self.cycles_ms, fullness, self.latencies, strict=True
            )
        ]
        past = [
            late and share >= limits.queued_majority and load > lanes
            for late, share, load in zip(behind, queued, self.loads, strict=True)
        ]
        return next((load for at, load in enumerate(self.loads) if all(past[at:])), self.top.load)

    @property
    def in_service(self) -> list[float]:
        return [level.mean(lambda run: run.in_flight) for level in self.levels]

    @property
    def following(self) -> float:
        """The requests in service for each unit of load, heaviest level against lightest."""
        first, *_, last = (
            count / max(load, 1) for count, load in zip(self.in_service, self.loads, strict=True)
        )
        return last / (first or 1)
