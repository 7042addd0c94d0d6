"""Turns each kind of plot into a figure: its ranges, colours, shapes and legend."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

from bperf_gui.inference.findings.plots import AnyPlot, Graph, Histogram, Part, Plot, Series, StackedBars
from bperf_gui.report.palette import PATH_STATES, SERIES
from bperf_gui.report.plots.figure import (
    DOT,
    Area,
    Box,
    Caption,
    Curve,
    Dash,
    Figure,
    Ink,
    Key,
    Look,
    Shape,
    VerticalLine,
)
from bperf_gui.report.plots.graphs import graph_figure
from bperf_gui.report.plots.ticks import Axis, extent, tick_text
from bperf_gui.support.units import number, percent

_CORNERS = (DOT, 4, 3, 5, 6)
_DASHES: tuple[Dash, ...] = ("dashed", "dash-dot", "dotted")
_MOST_BAND_OVERSHOOT = 1.3
_BAR_WIDTH, _FEWEST_BAR_PLACES = 0.66, 3
_TINTS = (0.0, 0.45, -0.35, 0.7)


def figure_of(plot: AnyPlot, ink: Ink, lossy_loads: Collection[float] = ()) -> Figure:
    """`lossy_loads` are the levels at which events were lost."""
    if isinstance(plot, StackedBars):
        return _stacked_bars(plot, ink, lossy_loads)
    if isinstance(plot, Histogram):
        return _histogram(plot, ink)
    if isinstance(plot, Graph):
        return graph_figure(plot, ink)
    return _curves(plot, ink, lossy_loads)


def has_markers(series: Series) -> bool:
    return series.style in ("measured", "points")


def _curves(plot: Plot, ink: Ink, lossy_loads: Collection[float]) -> Figure:
    measured = {x for series in plot.series if has_markers(series) for x in series.x if math.isfinite(x)}
    ends = {round(end) for series in plot.series if math.isfinite(end := max(series.x, default=math.nan))}
    across = Axis(
        plot.x_label,
        *extent((series.x for series in plot.series), from_zero=False),
        "whole" if all(x % 1 == 0 for x in measured) else "linear",
        [(load, tick_text(load)) for load in sorted(measured | ends)] if plot.by_load else (),
    )
    low, high = extent((series.y for series in plot.series), from_zero=True)
    if plot.bands:
        # A wide band may be cut: it must not flatten what was measured.
        widest = extent((band.high for band in plot.bands), from_zero=True)[1]
        high = max(high, min(widest, _MOST_BAND_OVERSHOOT * high))
    looks, shade = list(_series_looks(plot.series, ink)), Look(ink.accent, opacity=0.17)
    keys = [Key(series.label, look) for series, look in zip(plot.series, looks, strict=True) if series.label]
    keys += [Key(band.label, shade) for band in plot.bands]
    lossy = {load: load for load in sorted(measured) if plot.by_load and load in lossy_loads}
    shapes, lossy_keys = _losses(lossy, ink)
    shapes += [Area(shade, band.x, band.low, band.high) for band in plot.bands]
    if plot.knee is not None:
        keys.append(Key(f"knee at {number(plot.knee)}", Look(ink.alarm, 1.4, "dotted")))
        shapes.append(VerticalLine(keys[-1].look, plot.knee))
    shapes += [Curve(look, series.x, series.y) for series, look in zip(plot.series, looks, strict=True)][::-1]
    return Figure(plot.title, across, Axis(plot.y_label, low, high), shapes, keys + lossy_keys)


def _series_looks(all_series: Sequence[Series], ink: Ink) -> Iterator[Look]:
    marked = zip(itertools.cycle(SERIES), itertools.cycle(_CORNERS))
    fitted: Iterator[Dash] = itertools.cycle(("solid", *_DASHES))
    dashes = itertools.cycle(_DASHES)
    for series in all_series:
        if has_markers(series):
            colour, corners = next(marked)
            width = 1.8 if series.style == "measured" else 0
            yield Look(_tinted(colour, 0.2 * ink.dark), width, corners=corners)
        else:
            yield Look(ink.muted, 1.1, next(fitted if series.style == "fit" else dashes))


def _losses(places: dict[float, float], ink: Ink) -> tuple[list[Shape], list[Key]]:
    """`places` are by load."""
    stripes: list[Shape] = [VerticalLine(Look(ink.alarm, 14, opacity=0.24), x) for x in places.values()]
    text = f"events lost at load {', '.join(map(number, places))}"
    return stripes, ([Key(text, Look(ink.alarm, opacity=0.24))] if places else [])


def _stacked_bars(plot: StackedBars, ink: Ink, lossy_loads: Collection[float]) -> Figure:
    count = len(plot.bars)
    sides = [(at - _BAR_WIDTH / 2, at + _BAR_WIDTH / 2) for at in range(count)]
    boxes, totals, keys = _stack(plot.parts, sides)
    shapes, lossy_keys = _losses({load: at for at, load in enumerate(plot.loads) if load in lossy_loads}, ink)
    shapes += [
        box._replace(text=percent((box.high - box.low) / totals[bar]) * (len(plot.parts) > 1))
        for _, bar, box in boxes
    ]
    shapes += [Caption(number(total), at, total) for at, total in enumerate(totals)]
    margin = 0.5 + max(_FEWEST_BAR_PLACES - count, 0) / 2
    across = Axis(plot.x_label, -margin, count - 1 + margin, named=list(enumerate(plot.bars)))
    up = Axis(plot.y_label, 0, 1.14 * max(totals, default=0) or 1)
    return Figure(plot.title, across, up, shapes, keys + lossy_keys, boxes)


def _histogram(plot: Histogram, ink: Ink) -> Figure:
    def place(value: float) -> float:
        return value if not plot.logarithmic else math.log10(value) if value > 0 else math.nan

    edges = [place(edge) for edge in plot.edges]
    boxes, totals, keys = _stack(plot.parts, list(itertools.pairwise(edges)))
    shapes: list[Shape] = [box for _, _, box in boxes]
    for mark, dash in zip(plot.marks, itertools.cycle(_DASHES)):
        keys.append(Key(mark.label, Look(ink.muted, 1.3, dash)))
        shapes.append(VerticalLine(keys[-1].look, place(mark.x)))
    reach = extent([edges, [place(mark.x) for mark in plot.marks]], from_zero=False)
    across = Axis(plot.x_label, *reach, "logarithmic" if plot.logarithmic else "linear")
    counts = all(total % 1 == 0 for total in totals)
    up = Axis(plot.y_label, 0, 1.08 * max(totals, default=0) or 1, "whole" if counts else "linear")
    return Figure(plot.title, across, up, shapes, [key for key in keys if key.text], boxes)


def _stack(
    parts: Sequence[Part], sides: Sequence[tuple[float, float]]
) -> tuple[list[tuple[int, int, Box]], list[float], list[Key]]:
    boxes, totals, looks = [], [0.0] * len(sides), list(_part_looks(parts))
    for index, (part, look) in enumerate(zip(parts, looks, strict=True)):
        for bar, value in enumerate(part.values):
            if 0 < value < math.inf:
                boxes.append((index, bar, Box(look, *sides[bar], totals[bar], totals[bar] + value)))
                totals[bar] += value
    return boxes, totals, [Key(part.label, look) for part, look in zip(parts, looks, strict=True)]


def _part_looks(parts: Sequence[Part]) -> Iterator[Look]:
    """Of the parts that share a colour, the largest has it as it is, and the others lighter or darker."""
    taken = {PATH_STATES.get(part.state or "") for part in parts}
    free = itertools.cycle([colour for colour in SERIES if colour not in taken] or SERIES)
    tints: dict[str, Iterator[float]] = {}
    colours = [PATH_STATES.get(part.state or "") or next(free) for part in parts]
    looks = {}
    for at in sorted(range(len(parts)), key=lambda at: -sum(parts[at].values)):
        tint = next(tints.setdefault(colours[at], itertools.cycle(_TINTS)))
        looks[at] = Look(_tinted(colours[at], tint))
    return (looks[at] for at in range(len(parts)))


def _tinted(colour: str, share: float) -> str:
    """Towards white, or with a negative share towards black."""
    goal = 255 if share > 0 else 0
    return (
        "#"
        + bytes(round(channel + abs(share) * (goal - channel)) for channel in bytes.fromhex(colour[1:])).hex()
    )
