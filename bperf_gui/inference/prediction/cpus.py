"""The model's CPUs, and the work on them that is on no request's path."""

from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.blame.checks import neighbours
from bperf_gui.inference.blame.queues import CPUS, queues_of
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.prediction.stations import steps_of
from bperf_gui.support.thresholds.settable import Thresholds


class Cpus(NamedTuple):
    resource: Resource
    """Of several hosts, those of the busiest. Computing on the others is a plain delay."""
    programs: frozenset[str] | None
    """Those that run on them; None for all."""
    lanes: int
    background: dict[int, float]
    """By measured load: how many are busy with work that does not follow it."""
    overhead_ms: float
    """For each request: CPU time off its path, such as the load generator's and the garbage collector's."""


def find_cpus(runs: Sequence[Run], limits: Thresholds) -> Cpus:
    top, queues = runs[-1], queues_of(runs[-1])
    hosts = [host_cpus for host_cpus in queues.on if host_cpus.kind == ResourceKind.CPU and host_cpus.name]
    resource = max(hosts, key=lambda host_cpus: queues.on[host_cpus].fullness, default=CPUS)
    programs = (
        frozenset(program for program, on in queues.hosts.items() if resource.name in on) if hosts else None
    )

    def used(run: Run) -> tuple[float, int]:
        """How busy the CPUs that the service ran on are, and how many they are."""
        queue = queues_of(run).on.get(resource)
        return (queue.fullness, queue.lanes or 1) if queue else (run.cpu_use or 0.0, run.cpus)

    def time_ms(run: Run, kind: ResourceKind) -> float:
        ours = (
            part
            for part in run.time_ms
            if part.kind == kind and (programs is None or part.process in programs)
        )
        return sum(run.time_ms[part] for part in ours)

    def off_path(run: Run) -> float:
        busy, count = used(run)
        return max(busy * count - time_ms(run, ResourceKind.RUNNING) * run.throughput / 1e3, 0)

    def our_own(run: Run) -> float:
        """Of that, what the service and its load generator do."""
        return max(off_path(run) - (0 if hosts else sum(neighbours(run).values())), 0)

    # A program that keeps a few CPUs busy and waits for them is confined to those.
    busy, count = used(top)
    waits = time_ms(top, ResourceKind.CPU) >= limits.queued_share * sum(top.time_ms.values())
    if not hosts and not (waits and busy >= limits.cpu_saturation):
        count = steps_of(top).machine_cpus
    # Each level has some work that does not follow the load, so each sets an upper bound.
    each, gained = min(our_own(run) / run.throughput for run in runs), top.throughput - runs[0].throughput
    if gained >= runs[0].throughput / 2:
        each = min(max((our_own(top) - our_own(runs[0])) / gained, 0), each)
    background = {run.load: off_path(run) - each * run.throughput for run in runs}
    return Cpus(resource, programs, max(count, 1), background, each * 1e3)
