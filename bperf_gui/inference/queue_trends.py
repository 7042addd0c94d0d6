"""How the queues of a study change from level to level."""

import math

from bperf_gui.behaviour.execution import CPUS, Resource
from bperf_gui.behaviour.locks import WAITING_FOR_CPU
from bperf_gui.inference.indicator import Evidence
from bperf_gui.inference.levels import Run
from bperf_gui.inference.queues import Queue, Queues
from bperf_gui.inference.trends import response_growth

ID = "execution-serialization"

# In a wave of two at one lock, exactly half of the requests queue.
QUEUED_MAJORITY = 0.45
LOCKS = ("futex", "file-lock")
# A lock whose holders mostly wait for a CPU would be no bottleneck with more of them.
_CONVOY = 0.6
_PAGE_OFFSET = 3  # hexadecimal digits


def queues_of(run: Run) -> Queues:
    return run.measures[ID]


def _queue_on(run: Run, resource: Resource, rank: int) -> Queue | None:
    """A restarted program's locks move, keeping their offset in the page; failing that, go by rank."""
    queues = queues_of(run).on
    if resource in queues or resource.kind != "futex":
        return queues.get(resource)
    futexes = [one for one in queues if one.kind == "futex"]
    moved = [one for one in futexes if one.name[-_PAGE_OFFSET:] == resource.name[-_PAGE_OFFSET:]]
    return next((queues[one] for one in moved or futexes[rank:]), None)


class QueueTrends:
    """The figures by level that the verdict rests on."""

    def __init__(self, evidence: Evidence) -> None:
        self.levels, self.limits = evidence.levels, evidence.limits
        self.top = self.levels[-1]
        self.loads = [level.load for level in self.levels]
        self.stats = [stats for level in self.levels if (stats := level.response)]
        self.responses = [stats.mean for stats in self.stats]
        self.throughputs = [level.throughput for level in self.levels]
        each = [rate / max(load, 1) for rate, load in zip(self.throughputs, self.loads, strict=True)]
        self.efficiency = [rate / each[0] if each[0] else 1.0 for rate in each]
        # In a closed loop, each client comes round once in this time.
        self.cycles_ms = [1e3 / rate if rate else math.inf for rate in each]
        self.growth = response_growth(self.loads, [stats.sample for stats in self.stats])
        self.added_ms = self.responses[-1] - self.responses[0]
        self.saturated = self.top.mean(lambda run: run.cpu_use) >= self.limits.cpu_saturation

    def of(self, resource: Resource, figure: str) -> list[float]:
        rank = [one for one in queues_of(self.top.main).on if one.kind == resource.kind].index(resource)

        def value(run: Run) -> float:
            return getattr(_queue_on(run, resource, rank), figure, 0.0)

        return [level.mean(value) for level in self.levels]

    def added_waits(self) -> dict[Resource, float]:
        """Each resource's share of the added time, the largest first."""
        queues = queues_of(self.top.main).on
        waits = {one: self.of(one, "wait_ms") for one in queues}
        added = {one: by_level[-1] - by_level[0] for one, by_level in waits.items()}
        for one, queue in queues.items():
            # While a peer or a lock's holder waits for a CPU, those behind it really wait for the CPUs too.
            starved = queue.use.holder.get(WAITING_FOR_CPU, 0)
            if CPUS in added and (one.kind not in LOCKS or (self.saturated and starved > _CONVOY)):
                moved = min(max(added[one], 0), starved * waits[one][-1])
                added[one], added[CPUS] = added[one] - moved, added[CPUS] + moved
        shares = {one: time / self.added_ms for one, time in added.items()} if self.added_ms > 0 else {}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def lanes(self, resource: Resource) -> int:
        """Where its holds are out of sight, the wait at the lightest load stands for the time of service."""
        by_little = self.throughputs[-1] * self.of(resource, "wait_ms")[0] / 1e3
        return queues_of(self.top.main).on[resource].use.lanes or max(round(by_little), 1)

    def knee(self, queued: list[float], waits_ms: list[float], lanes: int) -> int:
        """The first level from which, for good, most requests queue and throughput falls behind."""
        # The lightest level may itself queue, which the waiting part of a client's cycle shows all the same.
        behind = [
            min(efficiency, 1 - wait / cycle) <= self.limits.falling_behind
            for efficiency, wait, cycle in zip(self.efficiency, waits_ms, self.cycles_ms, strict=True)
        ]
        past = [
            late and share >= QUEUED_MAJORITY and load > lanes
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
