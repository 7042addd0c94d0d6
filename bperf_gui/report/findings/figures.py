"""Plots and tables of a figure at each load."""

from collections.abc import Mapping, Sequence
from typing import Any

from bperf_gui.inference.evidence import ByLevel
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.trends import Line
from bperf_gui.report.document import Table
from bperf_gui.support.units import number


def plot_by_load(
    title: str,
    y_label: str,
    levels: Sequence[Level],
    series: Mapping[str, Sequence[float]],
    threshold: float | None = None,
) -> Plot:
    loads = [float(level.load) for level in levels]
    drawn = [Series(label, loads, list(values)) for label, values in series.items()]
    if threshold is not None:
        drawn.append(Series("threshold", [loads[0], loads[-1]], [threshold] * 2, "reference"))
    return Plot(title, "Load", y_label, drawn)


def trend_by_load(title: str, y_label: str, facts: ByLevel[Any], unit: str) -> tuple[Plot, list[str]]:
    """With a fitted line and a sentence on it, where there is one."""
    plot, line = plot_by_load(title, y_label, facts.levels, {"measured": facts.trend}), facts.line
    return (line.drawn_on(plot), [f"Each unit of load adds {slope_of(line, unit)}."]) if line else (plot, [])


def table_by_load(levels: Sequence[Level], columns: Mapping[str, Sequence[str]]) -> Table:
    loads = [f"{level.load}{' !' if level.has_gaps else ''}" for level in levels]
    return Table(["Load", *columns], [list(row) for row in zip(loads, *columns.values(), strict=True)])


def against_latency(title: str, levels: Sequence[Level], label: str, times_ms: Sequence[float]) -> Plot:
    latencies = [level.latency.mean if level.latency else 0.0 for level in levels]
    return plot_by_load(title, "ms", levels, {"latency": latencies, label: times_ms})


def slope_of(line: Line, unit: str) -> str:
    interval = line.slope_interval
    margin = f" (95% interval {number(interval[0])} to {number(interval[1])})" if interval else ""
    return f"{number(line.slope)} {unit}{margin}"
