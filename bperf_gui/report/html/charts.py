"""Plots as SVG, in the page's colours."""

import math
from collections.abc import Collection, Iterator, Sequence

from bperf_gui.inference.findings.plots import AnyPlot, Graph
from bperf_gui.report.html.markup import fill, legend, plain, stroke
from bperf_gui.report.plots.figure import (
    Area,
    Arrow,
    Box,
    Caption,
    Curve,
    Figure,
    GraphNode,
    Ink,
    Look,
    VerticalLine,
)
from bperf_gui.report.plots.graphs import rows_of
from bperf_gui.report.plots.layout import figure_of
from bperf_gui.support.units import number

_INK = Ink("var(--muted)", "var(--accent)", "var(--alarm)")
_HALF, _WHOLE, _HEIGHT, _GRAPH_ROW = 470, 960, 230, 135
_LETTER, _LINE = 6.3, 15
_MANY_POINTS = 40


def chart_html(plot: AnyPlot, lossy_loads: Collection[float], most_points: int, wide: bool) -> str:
    figure = figure_of(plot, _INK, lossy_loads)
    wide = wide or isinstance(plot, Graph)
    width = _WHOLE if wide else _HALF
    height = _GRAPH_ROW * rows_of(plot) if isinstance(plot, Graph) else _HEIGHT
    shapes = "".join(_Canvas(figure, width, height, most_points).elements())
    return (
        f'<figure class="{"wide" if wide else "half"}"><figcaption>{plain(plot.title)}</figcaption>'
        f'<div class="scroll"><svg viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{plain(plot.title)}">'
        f"{shapes}</svg></div>{legend(figure.keys)}</figure>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}" {more}>{plain(text, 200)}</text>'


def _path(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


class _Canvas:
    def __init__(self, figure: Figure, width: int, height: int, most_points: int) -> None:
        self._figure, self._most_points = figure, most_points
        self._top, self._bottom = (6, height - 38) if figure.framed else (0, height)
        self._y_ticks = figure.y.ticks(figure.y.low, figure.y.high, self._bottom - self._top, upright=True)
        margin = 26 + _LETTER * max((len(text) for _, text in self._y_ticks), default=0)
        self._left: float = margin if figure.framed else 0
        self._right: float = width - 12 if figure.framed else width

    def _x(self, value: float) -> float:
        axis = self._figure.x
        return self._left + (value - axis.low) / (axis.high - axis.low) * (self._right - self._left)

    def _y(self, value: float) -> float:
        axis = self._figure.y
        place = self._bottom - (value - axis.low) / (axis.high - axis.low) * (self._bottom - self._top)
        return min(max(place, self._top), self._bottom)

    def _places(self, xs: Sequence[float], ys: Sequence[float]) -> list[tuple[float, float]]:
        return [(self._x(x), self._y(y)) for x, y in self._finite(xs, ys)]

    def _finite(self, xs: Sequence[float], ys: Sequence[float]) -> list[tuple[float, float]]:
        points = [(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]
        return points[:: len(points) // self._most_points + 1]

    def elements(self) -> Iterator[str]:
        if self._figure.framed:
            yield from self._axes()
        labels = {box[:5]: self._figure.keys[part].text for part, _, box in self._named_boxes()}
        for shape in self._figure.shapes:
            match shape:
                case Curve():
                    yield from self._curve(shape)
                case Area(look, x, low, high):
                    outline = self._places(x, low) + self._places(x, high)[::-1]
                    yield f'<polygon points="{_path(outline)}" {fill(look)}/>'
                case VerticalLine(look, at) if math.isfinite(at):
                    yield f'<path d="M{self._x(at):.1f} {self._top}V{self._bottom}" {stroke(look)}/>'
                case Box():
                    yield from self._box(shape, labels.get(shape[:5], ""))
                case Caption(text, across, up) if len(text) * _LETTER < self._x(1) - self._x(0):
                    yield _text(self._x(across), self._y(up) - 9, text)
                case GraphNode():
                    yield from self._node(shape)
                case Arrow():
                    yield from self._arrow(shape)

    def _named_boxes(self) -> list[tuple[int, int, Box]]:
        """A histogram's one part has no key."""
        return list(self._figure.boxes) if self._figure.x.named else []

    def _axes(self) -> Iterator[str]:
        left, right, top, bottom, across = self._left, self._right, self._top, self._bottom, self._figure.x
        for tick, text in self._y_ticks:
            yield f'<path class="grid" d="M{left:.1f} {self._y(tick):.1f}H{right}"/>'
            yield _text(left - 6, self._y(tick), text, "end")
        for tick, text in across.ticks(across.low, across.high, right - left):
            yield _text(self._x(tick), bottom + 12, text)
        yield f'<path class="axis" d="M{left:.1f} {top}V{bottom}H{right}"/>'
        yield _text((left + right) / 2, bottom + 29, across.label)
        yield _text(-(top + bottom) / 2, 7, self._figure.y.label, more='transform="rotate(-90)"')

    def _curve(self, curve: Curve) -> Iterator[str]:
        look, points = curve.look, self._finite(curve.x, curve.y)
        places = self._places(curve.x, curve.y)
        if look.width:
            yield f'<polyline points="{_path(places)}" {stroke(look)}/>'
        if not look.corners:
            return
        if len(points) > _MANY_POINTS:
            dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in places)
            yield f'<path d="{dots}" style="stroke:{look.colour};stroke-width:4;stroke-linecap:round"/>'
            return
        for (x, y), (across, up) in zip(places, points, strict=True):
            tip = plain(f"{self._figure.x.label} {number(across)}: {number(up)} {self._figure.y.label}")
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.6" {fill(look)}><title>{tip}</title></circle>'

    def _box(self, box: Box, label: str) -> Iterator[str]:
        if not math.isfinite(box.left + box.right):
            return
        left, right, top, bottom = self._x(box.left), self._x(box.right), self._y(box.high), self._y(box.low)
        tip = f"{label}: " if label else ""
        yield (
            f'<rect x="{left:.1f}" y="{top:.1f}" width="{max(right - left - 0.7, 0.5):.1f}" '
            f'height="{bottom - top:.1f}" {fill(box.look)}><title>{plain(tip, 200)}'
            f"{number(box.high - box.low)} {plain(self._figure.y.label)}</title></rect>"
        )
        if box.text and bottom - top >= _LINE and len(box.text) * _LETTER + 4 <= right - left:
            red, green, blue = bytes.fromhex(box.look.colour[1:])
            ink = "#1b1f24" if 0.3 * red + 0.59 * green + 0.11 * blue > 127 else "#fff"
            yield _text((left + right) / 2, (top + bottom) / 2, box.text, more=f'style="fill:{ink}"')

    def _outline(self, node: GraphNode) -> tuple[float, float, float, float]:
        """Its middle, and half its width and height."""
        width = min(
            max(1.2 * len(node.lines[0]), *map(len, node.lines)) * _LETTER + 18,
            0.8 * node.room[0] * self._right,
        )
        height = len(node.lines) * _LINE + (20 if node.use is not None else 12)
        return self._x(node.middle[0]), self._y(node.middle[1]), max(width, 64) / 2, height / 2

    def _node(self, node: GraphNode) -> Iterator[str]:
        x, y, across, up = self._outline(node)
        yield (
            f'<rect x="{x - across:.1f}" y="{y - up:.1f}" width="{2 * across:.1f}" height="{2 * up:.1f}" '
            f'rx="5" style="fill:var(--wash);stroke:{node.look.colour};stroke-width:{node.look.width}">'
            f"<title>{plain('; '.join(node.lines), 600)}</title></rect>"
        )
        letters = int((2 * across - 6) / (0.9 * _LETTER))
        for at, line in enumerate(node.lines):
            shown = line if len(line) <= letters else f"{line[: letters - 1]}…"
            yield _text(x, y - up + 13 + at * _LINE, shown, more=f'class="{"line" if at else "name"}"')
        if node.use is not None:
            for share, colour in (1, "var(--rule)"), (min(node.use, 1), "var(--accent)"):
                length = share * (2 * across - 12)
                gauge = f"M{x - across + 6:.1f} {y + up - 7:.1f}h{length:.1f}"
                yield f'<path d="{gauge}" {stroke(Look(colour, 4))}/>'

    def _arrow(self, arrow: Arrow) -> Iterator[str]:
        source, target = self._outline(arrow.source), self._outline(arrow.target)
        start, end = complex(*source[:2]), complex(*target[:2])
        if arrow.source is arrow.target:
            corner = start + complex(source[2], -source[3])
            start, end, control = corner - 26, corner + 18j, corner + complex(45, -45)
        else:
            passes_a_column = (
                abs(arrow.source.middle[0] - arrow.target.middle[0]) > 1.5 * arrow.source.room[0]
            )
            bend = 2.6 * max(source[3], target[3]) if passes_a_column else 22 * arrow.has_return
            control = (start + end) / 2 - 1j * (end - start) / abs(end - start) * bend
        steps = (step / 80 for step in range(81))
        points = [
            point
            for point in ((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end for t in steps)
            if all(
                abs(point.real - x) > w + 1 or abs(point.imag - y) > h + 1 for x, y, w, h in (source, target)
            )
        ]
        if len(points) < 3:
            return
        tip, along = points[-1], (points[-1] - points[-2]) / abs(points[-1] - points[-2])
        shaft = [point for point in points if abs(point - tip) > 8] + [tip - 7 * along]
        head = tip, tip + along * complex(-9, 4.5), tip + along * complex(-9, -4.5)
        yield f'<polyline points="{_path([(at.real, at.imag) for at in shaft])}" {stroke(arrow.look)}/>'
        yield f'<polygon points="{_path([(at.real, at.imag) for at in head])}" {fill(arrow.look)}/>'
        way = (tip - points[0]) / abs(tip - points[0])
        beside = points[len(points) // 2] + complex(
            way.imag * (len(arrow.text) * _LETTER / 2 + 4), -way.real * 10
        )
        yield _text(beside.real, beside.imag, arrow.text)
