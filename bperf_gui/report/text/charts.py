"""A chart in characters."""

import math
from collections.abc import Sequence

from bperf_gui.inference.findings.plots import AnyPlot, Part, Plot, StackedBars
from bperf_gui.support.units import milliseconds, number, percent, printable

_SHADES, _REST = "█▒▓░", "·"
_RISING = " ▁▂▃▄▅▆▇█"
_WIDTH, _ROWS = 56, 3
_LEAST_PART = 0.02


def chart_lines(plot: AnyPlot | None) -> list[str]:
    """Its title comes first. Empty where characters cannot show it."""
    if isinstance(plot, StackedBars):
        lines = _bars(plot)
    elif isinstance(plot, Plot) and plot.series:
        series = plot.series[0]
        points = [(x, y) for x, y in zip(series.x, series.y, strict=True) if math.isfinite(x + y) and y >= 0]
        lines = _by_load(plot, points) if plot.by_load else _course(plot, points)
    else:
        return []
    return [printable(line.rstrip()) for line in (plot.title, *lines)] if lines else []


def _figure(value: float, unit: str) -> str:
    if unit == "%":
        return percent(value / 100)
    return milliseconds(value) if unit.startswith("ms") else number(value)


def _by_load(plot: Plot, points: Sequence[tuple[float, float]]) -> list[str]:
    """Where the last of several times is a part of the first, it is shown within that."""
    loads, wholes = [load for load, _ in points], [value for _, value in points]
    first, *others = (
        series for series in plot.series if series is plot.series[0] or series.style == "measured"
    )
    label = first.label if plot.y_label in ("ms", "%") else f"{plot.y_label}, {first.label}"
    parts = [Part(label.removesuffix(", measured"), wholes)]
    if others and plot.y_label == "ms" and others[-1].x == loads:
        rest = [whole - part for whole, part in zip(wholes, others[-1].y, strict=True)]
        if all(value >= 0 for value in rest):
            parts = [Part(others[-1].label, others[-1].y), Part("", rest, "unknown")]
    return _bars(StackedBars("", "Load", plot.y_label, list(map(number, loads)), parts, loads))


def _bars(plot: StackedBars) -> list[str]:
    totals = [sum(part.values[at] for part in plot.parts) for at in range(len(plot.bars))]
    if not (longest := max(totals, default=0)) > 0:
        return []
    named = [part for part in plot.parts if part.state != "unknown" or len(plot.parts) == 1]
    named = [
        part
        for part in sorted(named, key=lambda part: -max(part.values))[: len(_SHADES)]
        if max(part.values) >= _LEAST_PART * longest
    ]
    if plot.loads:
        named.sort(key=lambda part: -part.values[-1])
    shown = list(zip(_SHADES, named, strict=False))
    if rest := [part.values for part in plot.parts if part not in named]:
        shown.append((_REST, Part("everything else", [sum(column) for column in zip(*rest, strict=True)])))
    labels = [f"load {bar}" if plot.loads else bar for bar in plot.bars]
    lines = []
    for at, label in enumerate(labels):
        bar, reached = "", 0.0
        for shade, part in shown:
            reached += part.values[at]
            bar += shade * (round(reached / longest * _WIDTH) - len(bar))
        lines.append(f"{label:<{max(map(len, labels))}}  {bar or '▏'} {_figure(totals[at], plot.y_label)}")
    for shade, part in shown:
        last = part.values[-1]
        figures = f": {_figure(last, plot.y_label)} ({percent(last / (totals[-1] or 1))})"
        at_load = f" at {labels[-1]}" if shade == _SHADES[0] and labels[1:] else ""
        lines.append(f"{shade} {part.label}" + (figures + at_load if plot.loads and shown[1:] else ""))
    return lines


def _course(plot: Plot, points: Sequence[tuple[float, float]]) -> list[str]:
    """Each column is as high as its highest point."""
    if not points or not (top := max(y for _, y in points)) > 0:
        return []
    first, last = min(points)[0], max(points)[0]
    steps, heights = len(_RISING) - 1, [0] * _WIDTH
    for x, y in points:
        column = min(int((x - first) / (last - first or 1) * _WIDTH), _WIDTH - 1)
        heights[column] = max(heights[column], round(y / top * steps * _ROWS), 1)
    if plot.series[0].style != "points":  # A line goes on between its points.
        for column in range(1, _WIDTH):
            heights[column] = heights[column] or heights[column - 1]
    rows = [
        "".join(_RISING[min(max(height - row * steps, 0), steps)] for height in heights)
        for row in reversed(range(_ROWS))
    ]
    unit = "" if plot.y_label == "ms" else f" {plot.y_label}"
    rows[0] += f" {_figure(top, plot.y_label)}{unit}"
    start, end = number(round(first, 2)), number(round(last, 2))
    return [*rows, f"{start}{plot.x_label:^{max(_WIDTH - len(start) - len(end), 0)}}{end}"]
