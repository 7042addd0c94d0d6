"""Where the latency goes, as stacked bars."""

import dataclasses
from collections.abc import Sequence

from bperf_gui.behaviour.waits.groups import group_of
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.findings.plots import Part, StackedBars
from bperf_gui.inference.findings.wording import part_labels
from bperf_gui.inference.levels.level import Level

_PARTS_DRAWN, _VISIBLE_SHARE = 7, 0.02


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
