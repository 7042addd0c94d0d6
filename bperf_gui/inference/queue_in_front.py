"""A full pool in a trace without arrivals: the queue forms before requests begin, out of sight."""

from dataclasses import replace
from typing import Any, NamedTuple

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.findings import Blame, Check
from bperf_gui.inference.indicator import plot_by_load
from bperf_gui.inference.queue_plots import shown_with
from bperf_gui.inference.queue_trends import QueueTrends, queues_of
from bperf_gui.support.units import percent


class UnseenQueue(NamedTuple):
    blame: Blame
    knee: int
    wait_ms: float
    checks: list[Check]
    shown: dict[str, Any]


def find_unseen_queue(trends: QueueTrends, behind: Check) -> UnseenQueue | None:
    limits, top = trends.limits, trends.top
    found_busy = [1 - level.mean(lambda run: queues_of(run).found_idle) for level in trends.levels]
    checks = [
        behind,
        Check.at_most(
            "Requests in service for each unit of load, against the lightest level",
            trends.following,
            limits.falling_behind,
            percent,
        ),
        Check.at_least(
            "Requests that were waiting when a worker came for them",
            found_busy[-1],
            limits.falling_behind,
            percent,
        ),
    ]
    if not all(check.met for check in checks):
        return None
    workers = queues_of(top.main).workers
    on_cpus = trends.saturated and workers >= top.main.cpus
    kind, name, lanes = (
        (ResourceKind.CPU, "the CPUs", top.main.cpus)
        if on_cpus
        else (ResourceKind.THREAD, "the pool of workers", workers)
    )
    in_front_ms = [
        cycle * max(1 - lanes / max(load, 1), 0)
        for cycle, load in zip(trends.cycles_ms, trends.loads, strict=True)
    ]
    knee = trends.knee(found_busy, in_front_ms, [0.0] * len(found_busy), lanes)
    unseen_ms = max(trends.cycles_ms[-1] - trends.cycles_ms[0] - trends.added_ms, 0)
    shown = shown_with(trends, knee, None)
    shown["plots"].insert(0, shown["plots"].pop(1))
    served = plot_by_load("Requests in service", "Requests", trends.levels, {"in service": trends.in_service})
    shown["plots"].insert(1, replace(served, knee=knee))
    shown["details"] |= {"unseen_wait_ms": unseen_ms}
    blame = Blame(kind, name, lanes, unseen_ms / (unseen_ms + trends.latencies[-1]), process=top.main.process)
    return UnseenQueue(blame, knee, unseen_ms, checks, shown)
