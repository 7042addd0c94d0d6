"""The tiers of a service at one load, and where the latency goes at each load."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.behaviour.waits.groups import group_of
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.plots import Part, StackedBars
from bperf_gui.inference.findings.wording import part_labels
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds

_PARTS_DRAWN, _VISIBLE_SHARE = 7, 0.02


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


def time_chart(levels: Sequence[Level]) -> StackedBars | None:
    """The parts that matter at any load, each as a share of its level, and the rest together."""
    levels = [level for level in levels if level.requests]
    if not levels:
        return None
    loads = [level.load for level in levels]
    bars = time_bars(
        "Where the time goes", "Load", list(map(str, loads)), [level.time_ms for level in levels]
    )
    return dataclasses.replace(bars, loads=loads)


def time_bars(
    title: str, x_label: str, bars: list[str], by_bar: Sequence[dict[Resource, float]]
) -> StackedBars:
    weight: dict[Resource, float] = {}
    for times in by_bar:
        for resource, time in times.items():
            weight[resource] = max(weight.get(resource, 0), time / (sum(times.values()) or 1))
    visible = [resource for resource in weight if weight[resource] >= _VISIBLE_SHARE]
    drawn = sorted(visible, key=lambda resource: -weight[resource])[:_PARTS_DRAWN]
    # What does not grow lies at the bottom, so that what does stands out above it.
    drawn.sort(key=lambda resource: by_bar[-1].get(resource, 0) - by_bar[0].get(resource, 0))
    parts = [
        Part(label, [times.get(resource, 0.0) for times in by_bar], group_of(resource).look.label)
        for resource, label in zip(drawn, part_labels(drawn), strict=True)
    ]
    rest = [sum(time for resource, time in times.items() if resource not in drawn) for times in by_bar]
    parts = [Part("everything else", rest, "unknown")] * any(rest) + parts
    return StackedBars(title, x_label, "ms for each request", bars, parts)


def disturbed_levels(levels: Sequence[Level], limits: Thresholds) -> list[str]:
    """A warning for each."""
    return [
        f"Load {load}: a request takes {milliseconds(cost)} of CPU time, against at most "
        f"{milliseconds(usual)} at lighter loads. Unless the program does more work under load, "
        "the machine was disturbed; record that level again."
        for load, (cost, usual) in disturbed_loads(levels, limits).items()
    ]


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
