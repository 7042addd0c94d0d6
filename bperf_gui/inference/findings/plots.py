"""Plots as plain data. The window and the PDF draw them with the same code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Series(NamedTuple):
    label: str
    x: list[float]
    y: list[float]
    style: Literal["measured", "points", "fit", "reference"] = "measured"
    """Markers joined by a line; markers alone; a fitted line; a dashed line, such as a threshold."""
    requests: Sequence[tuple[int, int]] = ()
    """Where each point is a request: its run's index and its id."""


class Band(NamedTuple):
    label: str
    x: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    """With its unit."""
    series: list[Series]
    bands: list[Band] = field(default_factory=list)
    knee: float | None = None
    by_load: bool = True
    """Whether x is the load, so that a measured point stands for a level."""


class Part(NamedTuple):
    label: str
    values: list[float]
    """One for each bar or bin."""
    state: str | None = None
    """A thread state, as `bperf path` names it, whose colour the part takes. Otherwise it gets its own."""


@dataclass(frozen=True)
class StackedBars:
    """A whole and its parts, such as where the latency goes at each load. The first part is the lowest."""

    title: str
    x_label: str
    y_label: str
    bars: list[str]
    """The label under each bar."""
    parts: list[Part]
    loads: Sequence[float] = ()
    """Where each bar is a level: its load."""


class Mark(NamedTuple):
    label: str
    x: float


@dataclass(frozen=True)
class Histogram:
    """A distribution, such as the latency's. Several parts are stacked."""

    title: str
    x_label: str
    y_label: str
    edges: list[float]
    """One more than there are bins."""
    parts: list[Part]
    marks: list[Mark] = field(default_factory=list)
    """Vertical lines, such as the median."""
    logarithmic: bool = False
    """Whether the x axis is; then every edge is above zero."""


class Node(NamedTuple):
    label: str
    lines: Sequence[str] = ()
    """Its figures, under the label."""
    use: float | None = None
    """From 0 to 1, drawn as a gauge."""
    marked: bool = False


class Edge(NamedTuple):
    source: int
    target: int
    """Places among the nodes."""
    label: str
    weight: float = 1


class Graph(NamedTuple):
    """Who calls whom, or waits for whom. It is laid out from left to right, along its heaviest edges."""

    title: str
    nodes: list[Node]
    edges: list[Edge]
    edge_label: str
    """What an edge stands for; likewise the gauges and the marked nodes."""
    use_label: str = ""
    mark_label: str = ""


AnyPlot = Plot | StackedBars | Histogram | Graph
