"""The comparison of two stretches, as rows for people and as JSON."""

from typing import Any

from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.comparison.stretches import StretchChange, StretchFigures
from bperf_gui.report.records import FIGURES, figure_of, resource_json, rounded
from bperf_gui.support.units import milliseconds, number

_MOST_PARTS = 6
# Of the longer mean latency. A smaller change is not worth a line.
_LEAST_CHANGE = 0.005


def figure_rows(change: StretchChange, has_arrivals: bool) -> list[tuple[str, str, str]]:
    """Each has a label, the figure before, and the figure after."""

    def cells(side: StretchFigures) -> list[str]:
        times = [milliseconds(side.latency.mean), milliseconds(side.latency.p95)] if side.latency else "––"
        return [
            *times,
            "–" if side.throughput is None else f"{number(side.throughput)}/s",
            number(side.requests),
        ]

    labels = [
        "Mean latency" if has_arrivals else "Mean response",
        "95th percentile",
        "Throughput",
        "Requests",
    ]
    return list(zip(labels, cells(change.before), cells(change.after), strict=True))


def main_moves(change: StretchChange) -> list[tuple[Resource, str, str, str]]:
    """Each has the time before, the time after, and their difference."""
    least = _LEAST_CHANGE * max(sum(side.time_ms.values()) for side in (change.before, change.after))
    return [
        (
            resource,
            milliseconds(old),
            milliseconds(new),
            ("+" if new > old else "−") + milliseconds(abs(new - old)),
        )
        for resource, (old, new) in list(change.moved_ms.items())[:_MOST_PARTS]
        if abs(new - old) > least
    ]


def stretches_json(change: StretchChange, has_arrivals: bool) -> dict[str, Any]:
    def side(figures: StretchFigures) -> dict[str, Any]:
        times = {figure: figure_of(figures.latency, figure) for figure in FIGURES}
        return {
            "requests": figures.requests,
            "throughput_per_s": rounded(figures.throughput),
            "latency_ms": times if has_arrivals else None,
            "response_ms": None if has_arrivals else times,
        }

    return {
        "before": side(change.before),
        "after": side(change.after),
        "time_ms": [
            resource_json(resource) | {"before": rounded(old), "after": rounded(new)}
            for resource, (old, new) in change.moved_ms.items()
        ],
    }
