"""The tiers of a service at one load, and the levels that seem disturbed."""

from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.support.thresholds.settable import Thresholds


class Tier(NamedTuple):
    process: str
    callers: dict[str, float]
    """By program: how often it calls this one for each request of the service."""
    latency_ms: float
    """Of its own requests."""
    own_ms: float
    """For each request of the service: the time in this tier, and not in one behind it."""
    queue_ms: float
    """The part of that spent waiting for a thread, a lock, a CPU or a quota."""
    busy_threads: float
    """The mean number that serve a request."""
    threads: int


def tiers_of(run: Run) -> list[Tier]:
    """The program under study first."""
    not_queues = {ResourceKind.NETWORK, ResourceKind.LINK, ResourceKind.DISK, ResourceKind.RUNTIME}

    def tier(own: Run) -> Tier:
        parts = {resource: time for resource, time in run.time_ms.items() if resource.process == own.process}
        return Tier(
            own.process,
            {caller: count / max(run.requests, 1) for caller, count in own.callers.items()},
            own.latency.mean if own.latency else 0.0,
            sum(parts.values()),
            sum(
                time
                for resource, time in parts.items()
                if resource.is_queue and resource.kind not in not_queues
            ),
            own.busy_threads,
            own.threads,
        )

    return [tier(own) for own in (run, *run.tiers.values())] if run.requests else []


def disturbed_loads(levels: Sequence[Level], limits: Thresholds) -> dict[int, tuple[float, float]]:
    """Where a request takes far more CPU time than at any lighter load: those two, in milliseconds."""
    levels = [
        level
        for level in levels
        if level.requests >= limits.min_requests and "schedule" in level.main.recorded
    ]
    costs = [
        sum(time for resource, time in level.time_ms.items() if resource.kind == ResourceKind.RUNNING)
        for level in levels
    ]
    return {
        level.load: (cost, max(costs[:at]))
        for at, (level, cost) in enumerate(zip(levels, costs, strict=True))
        if at >= 2
        and cost >= limits.cpu_time_jump * max(costs[:at])
        and cost - max(costs[:at]) >= limits.cpu_time_matters * sum(levels[0].time_ms.values())
    }
