"""A plot as axes and shapes, in the data's own coordinates. It needs no Qt."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from bperf_gui.report.plots.ticks import Axis

Dash = Literal["solid", "dashed", "dash-dot", "dotted"]


class Ink(NamedTuple):
    """The colours that depend on what is drawn on."""

    muted: str
    accent: str
    alarm: str
    dark: bool = False


DOT = 1


class Look(NamedTuple):
    """Markers and dashes tell the series apart as well as colours do. With neither, it fills an area."""

    colour: str
    width: float = 0
    dash: Dash = "solid"
    corners: int = 0
    """Of its marker; DOT for a round one."""
    opacity: float = 1


class Key(NamedTuple):
    text: str
    look: Look


class Curve(NamedTuple):
    look: Look
    x: Sequence[float]
    y: Sequence[float]


class Area(NamedTuple):
    look: Look
    x: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]


class VerticalLine(NamedTuple):
    """A line from the bottom to the top."""

    look: Look
    x: float


class Box(NamedTuple):
    look: Look
    left: float
    right: float
    low: float
    high: float
    text: str = ""
    """Written on it, where there is room."""


class Caption(NamedTuple):
    """Stands above a place."""

    text: str
    x: float
    y: float


class GraphNode(NamedTuple):
    """A graph's node."""

    look: Look
    middle: tuple[float, float]
    room: tuple[float, float]
    """The width and height of its cell."""
    lines: Sequence[str]
    use: float | None


class Arrow(NamedTuple):
    look: Look
    source: GraphNode
    target: GraphNode
    text: str
    has_return: bool


Shape = Curve | Area | VerticalLine | Box | Caption | GraphNode | Arrow


class Figure(NamedTuple):
    title: str
    x: Axis
    y: Axis
    shapes: list[Shape]
    """Later ones cover earlier ones."""
    keys: list[Key]
    boxes: Sequence[tuple[int, int, Box]] = ()
    """Of bars: the part, the bar, and where that is drawn."""
    framed: bool = True
    """Whether its axes are drawn."""
