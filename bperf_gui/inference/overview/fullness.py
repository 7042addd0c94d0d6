"""How full each resource is at one load. That needs no trend, so one trace can tell."""

from collections.abc import Collection
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.levels import Run
from bperf_gui.inference.queue_trends import queues_of
from bperf_gui.inference.queue_words import holder_shares
from bperf_gui.inference.queues import CPUS, Queue, as_queue
from bperf_gui.support.thresholds.settable import Thresholds


class Fullness(NamedTuple):
    resource: Resource
    wait_ms: float
    """For each request."""
    share: float
    """Of the latency."""
    use: float | None
    """The share of the time in which it is in use or has a queue. None where its holds are out of sight."""
    is_full: bool | None
    """None where one load cannot tell its queue from its time of service."""
    queue: Queue
    is_symptom: bool = False
    """Its holders wait for something else that is full, so that more of it would gain nothing."""
    caused_share: float = 0.0
    """Of the latency: the waits for its symptoms."""

    @property
    def holder(self) -> tuple[str, float] | None:
        """What its holders mostly do, and for which share of the time."""
        return next(iter(holder_shares(self.resource, self.queue).items()), None)


def fullness_of(run: Run, limits: Thresholds, blamed: Collection[Resource | None] = ()) -> list[Fullness]:
    """The CPUs, and what requests wait for; the longest wait first. A trend has shown `blamed` to be full."""
    if not run.requests or "schedule" not in run.recorded:
        return []
    latency, found = sum(run.time_ms.values()) or 1, []
    queues = queues_of(run).on
    if not any(resource.kind == ResourceKind.CPU for resource in queues):
        queues = queues | {CPUS: Queue(0, 0)}
    for resource, queue in queues.items():
        use: float | None
        if resource.kind == ResourceKind.CPU:
            use, least = queue.fullness if resource.name else run.cpu_use, limits.cpu_saturation
        elif queue.wait_ms < limits.least_wait_share * latency:
            continue
        else:
            is_seen = queue.hold_ms is not None or resource.kind == ResourceKind.QUOTA
            use, least = queue.fullness if is_seen else None, limits.resource_saturation
        is_full = resource in blamed or (None if use is None else use >= least)
        found.append(Fullness(resource, queue.wait_ms, queue.wait_ms / latency, use, is_full, queue))
    full = {one.resource for one in found if one.is_full}
    causes = {one.resource: _cause(one, full - {one.resource}, limits) for one in found if one.is_full}

    def weighed(one: Fullness) -> Fullness:
        caused = sum(other.share for other in found if causes.get(other.resource) == one.resource)
        # One that is always in use and seldom waited for may just have as many lanes as the load needs.
        is_minor = one.share + caused < limits.resource_share and one.resource.kind != ResourceKind.CPU
        doubted = one.is_full and is_minor and one.resource not in blamed
        return one._replace(
            is_full=None if doubted else one.is_full,
            is_symptom=causes.get(one.resource) is not None,
            caused_share=caused,
        )

    return [weighed(one) for one in found]


def _cause(one: Fullness, others: set[Resource], limits: Thresholds) -> Resource | None:
    """The full resource for which its holders wait, if that is enough to be why it is full."""
    least = limits.lock_symptom_share if one.resource.kind in LOCKS else limits.pool_symptom_share
    waits = {
        other: sum(part for doing, part in one.queue.holder.items() if other in (doing, as_queue(doing)))
        for other in others
    }
    return max((other for other in waits if waits[other] >= least), key=waits.__getitem__, default=None)
